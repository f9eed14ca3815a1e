"""The server's side of the browser app: what it refuses, what it keeps, and what it never tells."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from fastapi.testclient import TestClient

from alchemy_agents import evaluate, read_records
from alchemy_agents.evaluation.evaluators import SearchEvaluator
from alchemy_app.play.session import HUMAN, Session
from alchemy_app.web import shelf
from alchemy_app.web.app import create_app
from alchemy_app.web.frames import film
from alchemy_app.web.library import Library
from alchemy_app.web.shelf import MAX_UPLOAD_BYTES
from alchemy_app.web.tables import Table
from alchemy_env import duel_v0, make_game
from alchemy_env.formats.files import as_toml
from browsing import running
from support import TEA, TESTS, alchemy


def connect(runs, **lists):
    return TestClient(create_app(Library(runs, **lists)), base_url="http://127.0.0.1:8765")


@pytest.fixture
def client(tmp_path):
    return connect(tmp_path)


def start(client, game="duel_v0", seats=(HUMAN, "greedy"), **more):
    """The table's address and its first state."""
    table = "/api/tables/" + client.post("/api/tables", json={"game": game, "seats": list(seats), **more}).json()["id"]
    return table, client.get(table).json()["state"]


def change(client, table, state, what, **body):
    return client.post(f"{table}/{what}", json={"revision": state["revision"], **body}).json()


def first_move(client, table, state):
    return change(client, table, state, "move", actions=[state["moves"][0][0]])


def saved(runs):
    (file,) = (runs / "games").iterdir()
    return file


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "[::1]:9000", "Origin": "http://[::1]:9000"}, 200),
        ({"Host": "hub.invalid", "Origin": "https://hub.invalid"}, 200),
        ({"Origin": "https://hub.invalid:8443"}, 200),
        ({"Host": "hub.invalid", "Origin": "https://elsewhere.invalid"}, 403),
        ({"Host": "[::1"}, 403),
        ({"Host": "elsewhere.invalid:8765"}, 403),
        ({"Host": "127.0.0.1.elsewhere.invalid"}, 403),
        ({"Origin": "http://elsewhere.invalid"}, 403),
        ({"Origin": "http://127.0.0.1:9000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_only_its_own_pages_are_answered(tmp_path, headers, status):
    client = TestClient(create_app(Library(tmp_path), None, ["https://Hub.invalid/"]), base_url="http://127.0.0.1:8765")
    body = {"game": "duel_v0", "seats": [HUMAN, "random"]}
    assert client.post("/api/tables", json=body, headers=headers).status_code == status
    assert (tmp_path / "games").exists() == (status == 200)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"seats": [HUMAN, "os:getcwd"]}, "unknown agent"),
        ({"seats": [HUMAN, str(TESTS / "data/format1/run")]}, "unknown agent"),
        ({"seats": [HUMAN, "llm:any"]}, "unknown agent"),
        ({"seats": [HUMAN, HUMAN]}, "at most one is a person"),
        ({"game": "opus_v0", "cards": str(TEA)}, "unknown card set"),
        ({"game": "opus_v0", "options": {"cards": str(TEA)}}, "unknown option"),
        ({"game": "opus_v0", "options": {"num_players": 99}}, "unknown num_players"),
        ({"seed": 1}, "'seed' is wrong"),
    ],
)
def test_the_browser_picks_only_from_the_lists(client, body, words):
    response = client.post("/api/tables", json={"game": "duel_v0", "seats": [HUMAN, "random"]} | body)
    assert response.status_code == 400
    assert words in response.json()["error"]


def test_a_saved_game_cannot_name_code_to_load(client, tmp_path):
    table, _ = start(client)
    saved(tmp_path).write_text(saved(tmp_path).read_text().replace("greedy-v0", "random:seed"))
    assert "not on this server's list" in client.get(table).json()["error"]


def test_a_run_is_listed_for_its_game_and_survives_a_move_of_the_folder(tmp_path):
    shutil.copytree(TESTS / "data/format1/run", tmp_path / "old/mine")
    client, run = connect(tmp_path / "old"), str(tmp_path / "old/mine")
    offered = {game["id"]: game["card_sets"][0]["agents"] for game in client.get("/api/lobby").json()["games"]}
    assert run in offered["duel_v0"]
    assert run not in offered["opus_v0"]
    table, state = start(client, seats=[run, HUMAN])
    client = connect((tmp_path / "old").rename(tmp_path / "new"))
    assert len(change(client, table, state, "advance", moves=1)["story"]) == 1
    (thought,) = client.get(f"{table}/thoughts").json()
    assert thought["moves"][0][0] == thought["played"]
    assert -1 <= thought["value"] <= 1


@pytest.mark.parametrize("name", ["x", "y/x"])
def test_a_game_goes_on_with_its_own_run_among_namesakes(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    for each in ("x", "y/x"):
        shutil.copytree(TESTS / "data/format1/run", f"runs/{each}")
    game, run = make_game("duel"), str(Path("runs", name))
    table, state = start(connect(Path("runs")), seats=[run, HUMAN])
    change(connect(tmp_path / "runs"), table, state, "advance", moves=1)
    assert read_records(saved(tmp_path / "runs"))[0].agents == (run, HUMAN)
    monkeypatch.chdir(tmp_path / "runs")
    assert Library(tmp_path / "runs").saved_agent(run, game) == str(tmp_path / run)
    shutil.copytree(tmp_path / "runs", tmp_path / "moved")
    assert Library(tmp_path / "moved").saved_agent(run, game) == str(tmp_path / "moved" / name)
    shutil.rmtree(name)
    assert "not on this server's list" in connect(tmp_path / "runs").get(table).json()["error"]


def test_an_opponent_that_cannot_play_names_the_setting_to_change(tmp_path):
    (cards := tmp_path / "mine.toml").write_text(as_toml(duel_v0.random_cards(0)))
    body = {"game": "duel_v0", "cards": str(cards), "seats": [HUMAN, "engine"]}
    assert "set “Cards” to Default, or" in connect(tmp_path, cards=[str(cards)]).post("/api/tables", json=body).text


def test_a_card_file_can_be_offered(tmp_path):
    table, state = start(connect(tmp_path, cards=[str(TEA)]), "opus_v0", cards=str(TEA))
    assert connect(tmp_path, cards=[str(TEA)]).get(table).json()["state"] == state
    assert "other cards" in connect(tmp_path).get(table).json()["error"]


def test_one_state_gives_one_move(client, tmp_path):
    table, state = start(client)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: first_move(client, table, state), range(4)))
    assert sum("stale" in answer for answer in answers) == 3
    assert len(read_records(saved(tmp_path))[0].actions) == 1
    # The position comes back with an undo, but a late copy of the move must still not be made.
    assert change(client, table, answers[0], "undo")["scene"] == state["scene"]
    assert first_move(client, table, state)["stale"]


def test_two_servers_on_one_folder_see_each_others_moves(client, tmp_path):
    table, state = start(client)
    later = first_move(connect(tmp_path), table, state)
    assert first_move(client, table, state) == later | {"stale": True}


def test_a_move_that_cannot_be_saved_is_not_made(client, tmp_path, monkeypatch):
    def full_disk(_descriptor):
        raise OSError(28, "No space left on device")

    table, state = start(client)
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full_disk)
        assert "No space left" in first_move(client, table, state)["error"]
    assert client.get(table).json()["state"] == state


@pytest.mark.parametrize("rival", ["greedy", "mcts:20"])
def test_nothing_that_a_player_is_sent_depends_on_hidden_cards_or_the_seed(tmp_path, rival):
    game, sent, hands = make_game("opus", cards="market", num_players=3), [], []
    original = Session(game, [rival, HUMAN, rival], 5)
    list(original.advance())
    for seed in (1, 2):
        session = Session(game, original.seats, seed)
        session.env.reset(seed=seed, options={"snapshot": original.env.determinize("player_1", seed)})
        session.story = original.story
        table = Table(session, tmp_path / "none.jsonl")
        sent.append(json.dumps([table.state(), table.thoughts(), session.hint()]))
        hands.append(session.env.snapshot()["hands"])
    assert hands[0] != hands[1]
    assert sent[0] == sent[1]


def test_a_game_with_hidden_cards_cannot_be_reviewed_while_it_is_played(client):
    record = start(client, "opus_v0")[0].replace("tables", "records") + "/1"
    answers = [client.get(record + part) for part in ("", "/verdicts", "/page")]
    answers.append(client.post(record + "/play", json={"seats": ["greedy", HUMAN], "moves": 0}))
    assert all("still being played" in answer.json()["error"] for answer in answers)


def test_a_rivals_failure_does_not_show_its_hand(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clumsy.py").write_text("def policy(decisions): return [0]\n")
    client = connect(tmp_path, agents=["clumsy:policy"])
    table, state = start(client, "opus_v0", ["clumsy:policy", HUMAN], cards="market", options={"num_players": 2})
    while "refused" not in state:
        state = change(client, table, state, "advance", moves=5)
    assert "give hand" in caplog.text
    assert "give hand" not in json.dumps(state)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "not a record of a game"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not a record of a game"),
        (b"[" * 100_000, "not a record of a game"),
        (b'{"format": 1}', "not a record of a game"),
        ((TESTS / "data/format1/duel.jsonl").read_bytes().replace(b"\n", b"\n{\n", 1), "^line 2: .* is not JSON$"),
        (b" " * (MAX_UPLOAD_BYTES + 1), "limit of 4 MiB"),
    ],
    ids=["empty", "picture", "nested", "incomplete", "damaged", "large"],
)
def test_a_bad_upload_is_explained_and_not_kept(client, tmp_path, content, words):
    assert re.search(words, client.post("/api/uploads", content=content).json()["error"])
    assert not list(tmp_path.glob("uploads/*"))


def test_an_upload_can_be_reviewed_and_played_on(client, tmp_path):
    text = (TESTS / "data/format1/duel.jsonl").read_text()
    record = "/api/records/" + client.post("/api/uploads", content=text.encode("utf-8-sig")).json()["id"]
    assert client.get(f"{record}/2").json()["games"] == 2
    assert "from 1 to 2" in client.get(f"{record}/3").json()["error"]
    client.post(f"{record}/2/play", json={"seats": ["greedy", HUMAN], "moves": 5})
    assert list(read_records(saved(tmp_path))[0].actions) == json.loads(text.splitlines()[1])["actions"][:5]


def test_uploads_keep_their_names_and_never_replace_one_another(client, tmp_path):
    first, second = (TESTS / "data/format1/duel.jsonl").read_bytes().splitlines()
    for name, content in [("a.jsonl", first), ("a.JSON", second), ("a.jsonl", first), ("../.b<", first), ("", first)]:
        client.post("/api/uploads", params={"name": name}, content=content)
    kept = {file.name: file.read_bytes() for file in tmp_path.glob("uploads/*")}
    assert kept == {"a.jsonl": first, "a-2.jsonl": second, "b_.jsonl": first, "upload.jsonl": first}


def test_a_game_is_removed_with_its_bookmarks_but_a_runs_records_are_not(client, tmp_path):
    shutil.copy(TESTS / "data/format1/duel.jsonl", tmp_path)
    table, state = start(client, "opus_v0")
    change(client, table, state, "aim", target="azoth", keep=[])
    assert len(list(tmp_path.glob("games/*"))) == 2
    answers = [client.post(f"/api/files/{each['id']}/remove") for each in client.get("/api/lobby").json()["files"]]
    assert [answer.status_code for answer in answers] == [200, 400]
    assert [file.name for file in tmp_path.rglob("*.json*")] == ["duel.jsonl"]
    assert "no such game" in client.get(table).json()["error"]


def test_the_start_page_reads_only_the_files_that_it_shows(client, tmp_path):
    start(client)
    os.utime(running_game := saved(tmp_path), (0, 0))
    finished = (TESTS / "data/format1/duel.jsonl").read_text().splitlines()[0]
    for number in range(1, 300):
        (file := tmp_path / "games" / f"{number}.jsonl").write_text(finished)
        os.utime(file, (number, number))
    before = shelf.summary.cache_info().misses
    names = [each["name"] for each in client.get("/api/lobby?most=2").json()["files"]]
    assert names == [f"games/{running_game.name}", "games/299.jsonl", "games/298.jsonl"]
    assert shelf.summary.cache_info().misses - before == 3


def test_a_review_stops_when_its_page_is_left(tmp_path, monkeypatch):
    evaluate("duel", ["random"] * 2, 2, record=tmp_path / "games.jsonl", max_turns=40)
    judged, has_begun, has_left = [], threading.Event(), threading.Event()
    by_search = SearchEvaluator.verdicts

    def held_up(evaluator, record):
        has_begun.set()
        has_left.wait()
        for verdict in by_search(evaluator, record):
            judged.append(verdict)
            yield verdict

    monkeypatch.setattr(SearchEvaluator, "verdicts", held_up)
    library = Library(tmp_path)
    with running(create_app(library)) as port:
        path = f"/api/records/{library.shelf.key_of(tmp_path / 'games.jsonl')}/1/verdicts"
        with socket.create_connection(("127.0.0.1", port)) as page:
            page.sendall(f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode())
            has_begun.wait()
        has_left.set()
    assert 0 < len(judged) < len(read_records(tmp_path / "games.jsonl")[0].actions) / 2


@pytest.mark.skipif(os.name != "posix", reason="it needs POSIX signals")
def test_serve_asks_for_its_token_and_stops_while_an_agent_thinks(tmp_path):
    (tmp_path / "slow.py").write_text("import time\ndef policy(_):\n print('thinking', flush=True); time.sleep(999)\n")
    command = [sys.executable, "-m", "alchemy_agents", "serve", "--port", "0", "--no-open", "--agent", "slow:policy"]
    options = {"cwd": tmp_path, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}

    def hear_ctrl_c():  # a background job inherits a SIGINT that is ignored
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    def let_it_think():
        with suppress(httpx.TransportError):
            change(client, table, state, "advance", moves=1)

    with subprocess.Popen(command, preexec_fn=hear_ctrl_c, **options) as server:
        try:
            root, token = re.search(r"(http://\S+)/\?token=(\w+)", server.stdout.readline()).groups()
            with httpx.Client(base_url=root, trust_env=False, timeout=None) as client:
                assert client.get("/api/lobby").status_code == client.get("/api/lobby?token=é").status_code == 401
                client.get("/", params={"token": token})
                table, state = start(client, seats=["slow:policy", HUMAN])
                (page := threading.Thread(target=let_it_think)).start()
                assert "thinking\n" in iter(server.stdout.readline, "")
                server.send_signal(signal.SIGINT)
                assert (server.wait(60), server.stdout.read()) == (130, "")
                page.join()
        finally:
            server.kill()
    assert read_records(saved(tmp_path / "runs"))[0].actions == ()


def test_a_film_has_a_frame_for_each_whole_move(tmp_path):
    evaluate("opus", ["random"] * 2, 2, record=tmp_path / "games.jsonl", max_rounds=5)
    record = read_records(tmp_path / "games.jsonl")[0]
    whole = [action for action in record.actions if record.game.moves[action].kind not in ("give", "ask")]
    shown = film(record)
    assert len(record.actions) > len(whole) == len(shown["frames"]) - 1
    assert [move["action"] for move in shown["moves"]] == whole


def test_serve_names_a_port_that_is_taken(tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert alchemy("serve", "--no-open", "--runs", tmp_path, "--port", taken.getsockname()[1]) == 2
    assert "choose another with --port" in capsys.readouterr().err
