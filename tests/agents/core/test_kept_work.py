"""Finished games are on disk, and a write that fails leaves what was there."""

import errno
import json
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from alchemy_agents import AgentError, TextAgent, evaluate, read_records
from alchemy_agents.core import records
from alchemy_agents.core.agent import OutageError
from alchemy_agents.core.storage import superseding, working_in, write_text
from alchemy_env import InputError

PAIR = ["greedy", "random"]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@contextmanager
def files_up_to(size):
    resource = pytest.importorskip("resource")
    handler, limits = signal.signal(signal.SIGXFSZ, signal.SIG_IGN), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_each_game_is_in_the_file_as_it_finishes_and_outlasts_an_interrupt():
    seen = []

    def look(done, _total):
        seen.append(done)
        assert len(Path("games.jsonl").read_text().splitlines()) == done
        if done >= 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        evaluate("duel", PAIR, 100, record="games.jsonl", on_progress=look)
    assert 10 <= len(read_records("games.jsonl")) == seen[-1] < 100


def test_a_finished_file_is_in_the_order_of_the_result():
    Path("games.jsonl").touch()  # an empty file holds nothing to lose
    games = evaluate("duel", PAIR, 40, record="games.jsonl").games
    kept = [(record.seed, record.agents.index("greedy-v0")) for record in read_records("games.jsonl")]
    assert kept == list(zip(games["seed"], games["seat_0"], strict=True))
    assert records.nth_record("games.jsonl", 40).seed == kept[-1][0]
    with pytest.raises(InputError, match="from 1 to 40"):
        records.nth_record("games.jsonl", 41)
    with pytest.raises(InputError, match="name a new file"):
        evaluate("duel", PAIR, 2, record="games.jsonl")


def test_a_policy_that_fails_late_leaves_the_finished_games():
    def tires(decisions):
        if Path("games.jsonl").exists() and len(Path("games.jsonl").read_text().splitlines()) > 25:
            sys.exit()
        return decisions.action_mask.argmax(axis=1)

    with pytest.raises(AgentError, match=r"finished games are in games\.jsonl") as stop:
        evaluate("duel", ["greedy", tires], 40, record="games.jsonl")
    games = stop.value.result.games
    assert set(games.groupby("deal").size()) == {2}
    assert set(games["seed"]) <= {record.seed for record in read_records("games.jsonl")}


def talker(stops_after):
    """It plays the first listed move, until its service is out."""
    asked = count()

    def reply(prompt):
        if next(asked) >= stops_after:
            raise OutageError("no service")
        return re.search(r"\[[^\]]*\]", prompt.split("Legal moves:")[-1])[0]

    reply.version = 1
    return TextAgent(reply)


def test_a_stopped_match_is_not_replaced_by_a_shorter_one():
    match = partial(evaluate, "duel", max_turns=2, record="games.jsonl")
    with pytest.raises(AgentError, match="no service"):
        match([talker(100), "greedy"], 400)
    paid_for = Path("games.jsonl").read_text().splitlines()
    with pytest.raises(InputError, match=f"holds {len(paid_for)} games"):
        match([talker(100), "greedy"], 2)

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        match([talker(100), "greedy"], 400, on_progress=interrupt)
    assert Path("games.jsonl").read_text().splitlines() == paid_for
    match([talker(1000), "greedy"], 48)
    assert set(paid_for) < set(Path("games.jsonl").read_text().splitlines())
    assert sorted(path.name for path in Path().glob("*.jsonl")) == ["games.jsonl", "games.transcript.jsonl"]


def test_a_file_that_is_written_anew_with_other_lines_is_kept():
    Path("games.csv").write_text("a\nb\n")
    with superseding(Path("games.csv")):
        Path("games.csv").write_text("a\nc\nd\n")
    assert [path.read_text() for path in sorted(Path().iterdir())] == ["a\nb\n", "a\nc\nd\n"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("tail", ["", "\r\n", "\0" * 500])
def test_the_whole_lines_before_a_cut_are_read(tail, encoding):
    evaluate("duel", PAIR, 4, record="games.jsonl")
    text = Path("games.jsonl").read_text()
    Path("cut.jsonl").write_text(text[:-30] + tail, encoding, newline="")
    with pytest.warns(UserWarning, match=r"cut\.jsonl, line 4: .*cut off"):
        kept = read_records("cut.jsonl")
    assert [list(record.actions) for record in kept] == [json.loads(line)["actions"] for line in text.splitlines()[:3]]


@pytest.mark.parametrize("text", ['{"format":1,"ga', "", "\x89PNG\r\n\x1a\n\0\0"])
def test_a_file_without_a_whole_line_is_refused(text):
    Path("games.jsonl").write_text(text, "latin-1")
    with pytest.raises(InputError, match=r"games\.jsonl"):
        read_records("games.jsonl")


def test_an_endless_line_is_refused(monkeypatch):
    monkeypatch.setattr(records, "MAX_RECORD_LENGTH", 1000)
    Path("games.jsonl").write_text("[" + "1," * 1000)
    with pytest.raises(InputError, match="limit of 1,000"):
        read_records("games.jsonl")


def test_a_full_disk_names_the_file_and_keeps_what_was_written():
    evaluate("duel", PAIR, 2, record="first.jsonl")  # so that nothing is left to compile
    write_text(Path("notes.txt"), "good")
    with files_up_to(4000):
        with pytest.raises(InputError, match=r"cannot write notes\.txt: File too large"):
            write_text(Path("notes.txt"), "x" * 5000)
        with pytest.raises(InputError, match=r"cannot write games\.jsonl: File too large"):
            evaluate("duel", PAIR, 100, record="games.jsonl")
    assert Path("notes.txt").read_text() == "good"
    assert sorted(path.name for path in Path().iterdir()) == ["first.jsonl", "games.jsonl", "notes.txt"]
    with pytest.warns(UserWarning, match="cut off"):
        assert len(read_records("games.jsonl")) > 3


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_on_a_disk_without_locks_the_file_that_a_dead_node_left_is_named(code, monkeypatch):
    def without_locks(*_):
        raise OSError(code, "no locks here")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", without_locks)
    with monkeypatch.context() as on_the_node:
        on_the_node.setattr("socket.gethostname", lambda: "node-7")
        with working_in(Path("running")):
            shutil.copytree("running", "left")
    with pytest.raises(InputError, match=r"delete left.\.lock-file"), working_in(Path("left")):
        pass
    Path("left/.lock-file").unlink()
    with working_in(Path("left")):
        assert Path("left/.lock-file").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="terminating a process there sends no signal")
def test_a_terminal_game_is_saved_when_the_process_is_told_to_end():
    command = [sys.executable, "-u", "-m", "alchemy_agents", "play", "duel", "--opponent", "random", "--seat", "1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if line.lstrip().startswith("1."))
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert read_records(next(Path("runs/games").iterdir()))[0].actions
