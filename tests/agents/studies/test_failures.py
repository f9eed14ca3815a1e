"""Studies whose tasks fail, whose files are damaged, or whose agents are not the ones they began with."""

import importlib
import json
import os
import sys
import threading
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from alchemy_agents import Agent, studies
from alchemy_agents.core import kit
from alchemy_agents.studies import tournament
from alchemy_agents.studies.workers import StudyError, explain, run_tasks
from alchemy_env import InputError, make_game
from support import alchemy

DUEL = make_game("duel")
play = partial(tournament, "duel", games=2, out="study", workers=0)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class First(Agent):
    def choose(self, request):
        return request.positions.legal[request.rows].argmax(axis=1)


class Last(Agent):
    def choose(self, request):
        return request.positions.legal[request.rows].cumsum(axis=1).argmax(axis=1)


@pytest.mark.parametrize("name", ["tournament", "sweep"])
def test_importing_a_studys_module_leaves_its_function_in_the_package(name):
    module = importlib.import_module(f"alchemy_agents.studies.{name}")
    assert getattr(studies, name) is getattr(module, name)


def test_a_policy_that_exits_in_a_worker_is_named_and_the_rest_are_rated(capsys):
    Path("quitter.py").write_text("import sys\ndef quits(decisions): sys.exit(0)")
    entrants = "quitter:quits", "random", "greedy"
    assert alchemy("tournament", "duel", *entrants, "--games", 2, "--workers", 1, "--out", "study") == 1
    shown = capsys.readouterr()
    assert all(part in shown.err.splitlines()[-1] for part in ("agent 'quitter:quits'", "quitter.py, line 2"))
    assert all(title in shown.out for title in ("Ratings", "Failed", "quitter:quits vs greedy-v0"))
    assert pd.read_csv("study/ratings.csv")["agent"].tolist() == ["greedy-v0", "random-v0"]
    assert len(json.loads(Path("study/results.json").read_text())["failures"]) == 2


def test_the_same_call_tries_a_failed_match_again():
    def needs_a_file(decisions):
        Path("data").read_text()
        return decisions.action_mask.argmax(axis=1)

    with pytest.raises(StudyError, match="FileNotFoundError") as stop:
        play([needs_a_file, "random"])
    assert (stop.value.partial, list(stop.value.failures)) == (None, ["needs_a_file vs random-v0"])
    Path("data").touch()
    assert len(play([needs_a_file, "random"]).ratings) == 2
    assert not Path("study/failures.csv").exists()
    whole = Path("study/results.json").read_text()
    Path("data").unlink()
    with pytest.raises(StudyError), pytest.warns(UserWarning, match="played again"):
        play([needs_a_file, "random"])
    assert (Path("study/results.json").read_text(), Path("study/failures.csv").exists()) == (whole, True)


def test_tasks_are_drawn_as_there_is_room_and_run_on_one_thread(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "8")
    drawn, failures = [], {}
    first_environment = partial(Path("/proc/self/environ").read_text) if sys.platform == "linux" else str
    work = {"threads": first_environment, "exits": sys.exit, "unsendable": threading.Lock, "last": partial(abs, -1)}
    outcomes = run_tasks((drawn.append(name) or (name, task) for name, task in work.items()), 1, failures=failures)
    _, variables = next(outcomes)
    assert drawn == ["threads"]
    assert sys.platform != "linux" or "OPENBLAS_NUM_THREADS=1" in variables.split("\0")
    assert (dict(outcomes), list(failures)) == ({"last": 1}, ["exits", "unsendable"])
    assert os.environ["OPENBLAS_NUM_THREADS"] == "8"


def test_rays_errors_are_told_apart():
    errors = pytest.importorskip("ray.exceptions")
    expected = {
        "ran out of memory": errors.OutOfMemoryError("low"),
        "cancelled": errors.TaskCancelledError(),
        "lost": errors.ObjectLostError("ab", b"", ""),
        "died": errors.WorkerCrashedError(),
        "ImportError: no alchemy": errors.RayTaskError("call", "", ImportError("no alchemy"), "", 1, "127.0.0.1"),
    }
    assert [cause for cause, error in expected.items() if cause not in str(explain("0-1", error))] == []


def test_any_name_works(capsys, monkeypatch):
    names = ["low", "high", "agent", "elo", "a_b", "a_b #2", "a_b"]
    monkeypatch.setitem(kit.kit_for("duel").agents, "named", lambda name, *rest: First(name[6:], *rest))
    flags = "--games", 2, "--workers", 0, "--out", "study", "--option", "max_turns=2"
    assert alchemy("tournament", "duel", *(f"named:{name}" for name in names), *flags) == 0
    labels = [*names[:-1], "a_b #3"]
    assert list(json.loads(Path("study/results.json").read_text())["win_matrix"][0]) == ["agent_", *labels]
    assert " ".join(labels) in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    "damage",
    [lambda _: "", lambda text: text[:-99], lambda _: '{"format": 1}', lambda text: text.replace("-1.0", "1.0")],
)
def test_a_damaged_match_is_played_again(damage):
    ratings, path = play(["greedy", "random"]).ratings, Path("study/matches/0-1.json")
    path.write_text(damage(path.read_text()))
    with pytest.warns(UserWarning, match=r"0-1\.json is damaged"):
        assert play(["greedy", "random"]).ratings.equals(ratings)


def test_a_damaged_manifest_is_named():
    play(["greedy", "random"])
    Path("study/tournament.json").write_text("{")
    with pytest.raises(InputError, match=r"tournament\.json: cannot read"):
        play(["greedy", "random"])


@pytest.mark.filterwarnings("ignore:.*played again")
@pytest.mark.parametrize("out", ["study", None])
def test_a_folder_goes_on_with_the_version_that_a_bare_name_meant(out, monkeypatch):
    def versions(newest):
        return lambda name, *rest: First(name if "-v" in name else f"{name}-v{newest}", *rest)

    monkeypatch.setitem(kit.kit_for("duel").agents, "bot", versions(0))
    begun = play(["bot", "random"], out=out)
    monkeypatch.setitem(kit.kit_for("duel").agents, "bot", versions(1))
    with pytest.warns(UserWarning, match=r"goes on with bot-v0 \(not bot-v1\)"):
        again = play(["bot", "random"], out=out)
    assert (again.folder, again.ratings.equals(begun.ratings)) == (begun.folder, True)
    with pytest.raises(InputError, match="other agents"):
        play(["bot-v1", "random"], out=begun.folder)


def test_a_tournament_past_the_limit_is_refused():
    with pytest.raises(InputError, match="536,878,650 tables; the limit is 100,000"):
        tournament("opus", ["random"] * 50, num_players=8)
