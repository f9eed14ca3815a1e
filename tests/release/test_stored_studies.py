"""The studies in `tests/data/format2` were written by the second release. They must never be regenerated."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from alchemy_agents.studies import sweep, tournament
from alchemy_agents.studies.compare import compare
from alchemy_env import InputError

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(DATA / "format2", tmp_path / "stored"))


def released(file):
    return json.loads((DATA / "format2" / file).read_text())


@pytest.mark.filterwarnings("ignore:.*goes on with")
def test_a_tournament_plays_only_its_missing_match():
    Path("tournament/matches/1-2.json").unlink()
    progress = []
    agents, where = ["random", "greedy", "ppo"], {"out": "tournament", "workers": 0}
    found = tournament("duel", agents, 4, **where, on_progress=lambda *done: progress.append(done))
    assert progress == [(3, 3)]
    before = pd.DataFrame(released("tournament/results.json")["matches"])
    assert found.matches[["agent", "win_rate"]].equals(before[["agent", "win_rate"]].astype({"win_rate": float}))


def test_a_users_matches_are_played_again_and_the_released_ones_are_kept():
    def policy(decisions):
        return decisions.action_mask.argmax(axis=1)

    manifest = released("tournament/tournament.json")
    manifest["agents"][0], manifest["weights or code"][0] = "policy", "a checksum of its source"
    Path("tournament/tournament.json").write_text(json.dumps(manifest))
    with pytest.warns(UserWarning, match="played again"):
        tournament("duel", [policy, "greedy", "ppo-v1"], 4, out="tournament", workers=0)
    kept = [json.loads(file.read_text()) for file in sorted(Path("tournament/matches/earlier").iterdir())]
    assert kept == [released(f"tournament/matches/0-{index}.json") for index in (1, 2)]


def test_a_comparison_rates_its_stored_matches_as_it_would_new_ones():
    Path("comparison/matches/3-2.json").unlink()
    progress = []
    again = compare(["run"], games=4, out="comparison", workers=0, on_progress=lambda *done: progress.append(done))
    assert progress == [(6, 6)]
    assert again.ratings.equals(compare(["run"], games=4, out="fresh", workers=0).ratings)


def test_a_sweep_is_migrated_once_and_then_notices_what_is_dropped():
    shutil.rmtree("sweep/setting0-seed1")
    checkpoint = Path("sweep/setting0-seed0/checkpoint.pt").read_bytes()
    for _ in range(2):
        runs = sweep("duel", {}, [0, 1], config="sweep.toml", out="sweep", workers=0).runs
        assert (runs["seed"].tolist(), json.loads(Path("sweep/sweep.json").read_text())["format"]) == ([0, 1], 3)
    assert Path("sweep/setting0-seed0/checkpoint.pt").read_bytes() == checkpoint
    Path("sweep.toml").write_text(Path("sweep.toml").read_text().replace("minibatch = 32", ""))
    with pytest.raises(InputError, match="other settings"):
        sweep("duel", {}, [0, 1], config="sweep.toml", out="sweep", workers=0)
