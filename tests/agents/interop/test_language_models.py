import io
import json
import pickle
import re
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from alchemy_agents import AgentError, TextAgent, evaluate, make_agent, read_records
from alchemy_agents.core.journal import OutageError
from alchemy_agents.interop.llm import LanguageModel
from alchemy_agents.studies.tournament import tournament
from alchemy_env import InputError, make_game
from support import alchemy, small_env

KEY = "sk-test-0123456789abcdef"


def first_move(prompt):
    return re.search(r"\[.*?\]", prompt.split("Legal moves")[1])[0]


def lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def completion(content, finish_reason="stop", refusal=None):
    message = {"role": "assistant", "content": content, "refusal": refusal}
    return 200, {"object": "chat.completion", "choices": [{"message": message, "finish_reason": finish_reason}]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request | {"authorization": self.headers["Authorization"]})
        if answer := self.server.answer(request["messages"][-1]["content"]):
            self.send_response(answer[0])
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(json.dumps(answer[1]).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.answer = [], lambda prompt: completion(f"I choose {first_move(prompt)}")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield server
        server.shutdown()


def test_invalid_replies_are_counted_apart_from_losses_and_transcribed(tmp_path):
    clumsy = TextAgent(lambda prompt: first_move(prompt) if "Your last reply was invalid" in prompt else "hm", "clumsy")
    result = evaluate("duel", [clumsy, "greedy"], 2, record=tmp_path / "a.jsonl")
    transcripts = lines(tmp_path / "a.transcript.jsonl")
    asked = sum(len(game["exchanges"]) for game in transcripts)
    row = result.summary().iloc[0]
    assert (row["win_rate"], row["forfeits"], row["invalid_replies"]) == (0, 0, asked / 2)
    assert [game["seed"] for game in transcripts] == [record.seed for record in read_records(tmp_path / "a.jsonl")]

    mute = TextAgent(lambda prompt: None)
    result = evaluate("opus", [mute, "greedy", "greedy"], 3, cards="market", record=tmp_path / "b.jsonl")
    assert result.summary()[["forfeits", "invalid_replies"]].values.tolist() == [[3, 6], [0, 0], [0, 0]]
    assert result.mean_returns == (-1, 0.5, 0.5)
    assert [record.forfeit for record in read_records(tmp_path / "b.jsonl")] == [0, 1, 2]


def test_a_message_passes_between_agents_and_reasoning_does_not():
    heard = []

    def giver(prompt):
        card = re.search(r"\(you\): productions.*Hand: (?:\d )?(\w+)", prompt)[1]
        return f"My secret. [offer {card} for nothing: a gift]" if "turn: 2" in prompt else first_move(prompt)

    listener = TextAgent(lambda prompt: heard.append(prompt) or first_move(prompt))
    evaluate("opus", [TextAgent(giver), listener], 2, cards="market", max_rounds=1)
    assert sum('says, in their own words: "a gift"' in prompt for prompt in heard) == 2
    assert not any("secret" in prompt for prompt in heard)


def test_a_function_that_fails_is_named():
    with pytest.raises(AgentError, match=r"'counting'.*must be a string"):
        evaluate("duel", [TextAgent(len, "counting"), "random"], 2)


def test_a_model_is_asked_concurrently_and_its_key_is_stored_nowhere(server, tmp_path):
    together = threading.Barrier(2, timeout=60)

    def answer(prompt):
        together.wait()
        return completion(f"With {KEY}: {first_move(prompt)}")

    server.answer = answer
    flags = "--games", 4, "--option", "max_turns=1", "--record", tmp_path / "games.jsonl", "--out", tmp_path / "out"
    assert alchemy("evaluate", "duel", "llm:Org/Model:7B", "random", *flags) == 0
    assert {(each["model"], each["authorization"]) for each in server.requests} == {("Org/Model:7B", f"Bearer {KEY}")}
    assert sum(len(game["exchanges"]) for game in lines(tmp_path / "games.transcript.jsonl")) == len(server.requests)
    assert not any(KEY in file.read_text("utf-8") for file in tmp_path.rglob("*.*"))
    assert KEY.encode() not in pickle.dumps(make_agent("llm:m", make_game("duel")))


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        (lambda prompt: completion(None), "it is empty"),
        (lambda prompt: completion(None, refusal="No."), "refusal"),
        (lambda prompt: completion(first_move(prompt), "content_filter"), "refusal"),
        (lambda prompt: completion(first_move(prompt), "length"), "cut off"),
    ],
)
def test_empty_refused_and_cut_off_replies_are_invalid(server, answer, problem):
    server.answer = answer
    result = evaluate("duel", [LanguageModel("m", max_tokens=5), "random"], 2)
    assert result.summary().loc[0, ["forfeits", "invalid_replies"]].tolist() == [2, 4]
    assert problem in server.requests[-1]["messages"][-1]["content"].split("\n")[0]
    assert server.requests[-1]["max_tokens"] == 5


@pytest.mark.parametrize(
    ("answer", "tries"),
    [((503, {}), 3), ((401, {"error": f"bad key {KEY}"}), 1), ((200, {"choices": []}), 1), ((200, "a page"), 1)],
)
def test_the_client_retries_and_then_there_is_an_outage(server, answer, tries):
    server.answer, env = lambda prompt: answer, small_env("duel")
    with pytest.raises(OutageError, match=r"llm:m got no answer from 127\.0\.0\.1") as caught:
        make_agent("llm:m", env).act(env)
    assert len(server.requests) == tries
    assert KEY not in "".join(traceback.format_exception(caught.value))


def test_a_silent_server_times_out(server):
    released, env = threading.Event(), small_env("duel")
    server.answer = lambda prompt: released.wait(60) and None
    with pytest.raises(OutageError, match="timed out"):
        make_agent(LanguageModel("m", timeout=0.05, max_retries=0), env).act(env)
    released.set()


def test_an_outage_keeps_the_finished_games_and_is_no_loss(server, tmp_path):
    working, file = server.answer, tmp_path / "games.jsonl"
    server.answer = lambda prompt: working(prompt) if len(server.requests) <= 36 else (500, {})
    with pytest.raises(OutageError, match="finished games are in") as caught:
        evaluate("duel", ["llm:m", "random"], 64, record=file, max_turns=1)
    assert len(read_records(file)) == len(lines(tmp_path / "games.transcript.jsonl")) >= 16
    assert (len(caught.value.result.games), caught.value.result.mean_returns) == (16, (0, 0))


@pytest.mark.parametrize("url", ["", "localhost:8080", "http://127.0.0.1:port/v1"])
def test_there_is_no_default_host(url, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    with pytest.raises(InputError, match="OPENAI_BASE_URL"):
        make_agent("llm:m", make_game("duel"))


def test_a_tournament_counts_forfeits(server, tmp_path):
    agents = ["llm:m", TextAgent(lambda prompt: "no", "mute"), "random"]
    ratings = tournament("duel", agents, 2, out=tmp_path, workers=0, max_turns=2).ratings.set_index("agent")
    assert ratings["forfeits"].to_dict() == {"llm:m": 0, "mute": 4, "random-v0": 0}
    assert ratings.index[-1] == "mute"


def test_the_terminal_plays_a_text_agent_by_its_import_name(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mute_model.py").write_text("from alchemy_agents import TextAgent\nagent = TextAgent(lambda _: 'no')")
    monkeypatch.setattr("sys.stdin", io.StringIO("1\n" * 8))
    assert alchemy("play", "duel", "--opponent", "mute_model:agent", "--seed", 0) == 0
    assert "forfeit" in capsys.readouterr().out
    (transcript,) = tmp_path.rglob("*.transcript.jsonl")
    assert [each["reply"] for each in lines(transcript)[0]["exchanges"]] == ["no", "no"]


@pytest.mark.parametrize(
    ("game", "options"),
    [("duel", {"max_turns": 6}), *(("opus", {"cards": "market", "offers": kind}) for kind in ("bundles", "pairs"))],
)
def test_a_model_that_learns_the_export_by_heart_replays_the_games(game, options, tmp_path):
    played, again, out = tmp_path / "played.jsonl", tmp_path / "again.jsonl", tmp_path / "chat.jsonl"
    options = options | ({"max_rounds": 6} if game == "opus" else {})
    evaluate(game, ["greedy", "greedy"], 2, record=played, **options)
    played.write_text(played.read_text().splitlines()[0])
    assert alchemy("export", played, "--agent", "greedy", "--out", out) == 0
    chats = [[message["content"] for message in line["messages"]] for line in lines(out)]
    learned = {f"{rules}\n\n{observation}": reply for rules, observation, reply in chats}
    assert game == "duel" or any(reply.startswith("[offer") for reply in learned.values())
    evaluate(game, [TextAgent(learned.get)] * 2, 2, record=again, **options)
    assert read_records(again)[0].actions == read_records(played)[0].actions


def test_export_picks_moves_and_refuses_clearly(tmp_path, capsys):
    games = tmp_path / "games.jsonl"
    evaluate("duel", ["greedy", "random"], 2, record=games)
    for name, flags in {"won": ["--winners"], "greedy": ["--agent", "greedy-v0"], "all": []}.items():
        assert alchemy("export", games, "--out", tmp_path / name, *flags) == 0
    assert lines(tmp_path / "won") == lines(tmp_path / "greedy")
    assert len(lines(tmp_path / "won")) < len(lines(tmp_path / "all"))
    for flags, problem in (
        (["--out", games], "exists"),
        (["--out", tmp_path / "x", "--agent", "ppo"], "unknown agent"),
        (["--out", tmp_path / "x", "--agent", "random", "--winners"], "no such moves"),
    ):
        assert alchemy("export", games, *flags) == 2
        assert problem in capsys.readouterr().err
    assert not (tmp_path / "x").exists()
