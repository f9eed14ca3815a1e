import json
import os
import subprocess
import sys
from collections import UserList
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from alchemy_agents import evaluate, intervene, read_records
from alchemy_agents.studies.benchmark import benchmark
from alchemy_agents.studies.sweep import sweep
from alchemy_agents.studies.tournament import tournament
from alchemy_agents.studies.workers import WorkerError, run_tasks
from alchemy_env import InputError, duel_v0
from alchemy_env.formats.files import as_toml
from loopback import on_loopback_only
from support import TESTS, TINY_RUN, alchemy, as_flags


def test_a_tournament_resumes_and_workers_change_nothing(tmp_path):
    agents = ["random", "greedy", "mcts:30"]
    first = tournament("duel", agents, 20, out=tmp_path, workers=0)
    ratings = first.ratings
    assert ratings["agent"].tolist() == ["mcts-v0:30", "greedy-v0", "random-v0"]
    assert ((ratings["low"] <= ratings["elo"]) & (ratings["elo"] <= ratings["high"])).all()
    (tmp_path / "matches" / "0-1.json").unlink()
    progress = []
    again = tournament("duel", agents, 20, out=tmp_path, workers=1, on_progress=lambda *done: progress.append(done))
    assert (progress, again.ratings.equals(ratings)) == ([(3, 3)], True)
    assert len(json.loads((tmp_path / "results.json").read_text())["matches"]) == 6
    with pytest.raises(InputError, match="other games"):
        tournament("duel", agents, 22, out=tmp_path)


def test_truncated_games_are_draws_at_larger_tables(tmp_path):
    agents = ["random", "greedy", "greedy", "hoarder"]
    standings = tournament("opus", agents, 3, out=tmp_path, workers=0, num_players=3, max_rounds=1)
    assert (set(standings.ratings["truncated"]), set(standings.ratings["games"])) == ({1}, {9})
    assert standings.ratings["elo"].abs().max() < 0.01


def test_a_users_module_plays_and_is_named_when_it_fails(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("my_policies.py").write_text("def good(d): return d.action_mask.argmax(1)\ndef bad(d): return 1 / 0\n")
    assert alchemy("evaluate", "duel", "my_policies:good", "random", "--games", 4, "--out", "match") == 0
    assert len(pd.read_csv("match/games.csv")) == 4
    entrants = ["my_policies:bad", "my_policies:good", "random"]
    assert alchemy("tournament", "duel", *entrants, "--games", 4, "--workers", 0, "--out", "all") == 1
    assert "agent 'my_policies:bad'" in capsys.readouterr().err
    assert [path.name for path in Path("all/matches").iterdir()] == ["1-2.json"]


def test_a_sweep_notices_an_edited_card_file(tmp_path, capsys):
    cards = tmp_path / "cards.toml"
    flags = ["--cards", cards, "--seeds", 1, "--workers", 0, "--out", tmp_path / "sweep", *as_flags(TINY_RUN)]
    for seed, status in ((0, 0), (1, 2)):
        cards.write_text(as_toml(duel_v0.random_cards(seed)))
        assert alchemy("sweep", "duel", *flags) == status
    assert "other cards" in capsys.readouterr().err


def test_a_killed_worker_costs_only_its_task():
    finished = {}
    with pytest.raises(WorkerError, match="dies"):
        finished.update(run_tasks({"dies": partial(os._exit, 1), "a": partial(abs, -1), "b": partial(abs, -2)}, 2))
    assert finished == {"a": 1, "b": 2}


def test_two_ray_nodes_give_the_local_results(tmp_path):
    command = on_loopback_only([sys.executable, str(TESTS / "ray_scenario.py"), str(tmp_path)])
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-3000:]
    assert "{'lives': 3} the worker for dies died" in done.stdout


def test_sweep(tmp_path):
    flags = ["--vary", "ppo.entropy=[0.0,0.1]", "--seeds", 2, "--workers", 0, "--out", tmp_path, *as_flags(TINY_RUN)]
    assert alchemy("sweep", "duel", *flags) == 0
    summary = pd.read_csv(tmp_path / "summary.csv")
    assert (set(summary["setting"]), set(summary["seeds"])) == ({"ppo.entropy=0.0", "ppo.entropy=0.1"}, {2})
    made = (tmp_path / "setting0-seed0" / "results.json").stat().st_mtime_ns
    assert alchemy("sweep", "duel", *flags) == 0
    assert (tmp_path / "setting0-seed0" / "results.json").stat().st_mtime_ns == made


def test_balance(tmp_path):
    assert alchemy("balance", "--agent", "greedy", "--games", 200, "--out", tmp_path) == 0
    characters = pd.read_csv(tmp_path / "characters.csv")
    assert (len(characters), characters["count"].sum()) == (9, 400)
    assert pd.read_csv(tmp_path / "first_player.csv")["value"].sum() == pytest.approx(1)
    kinds = pd.read_csv(tmp_path / "action_kinds.csv", index_col="kind")["value"]
    assert pd.read_csv(tmp_path / "actions.csv")["value"].sum() == pytest.approx(kinds["play"] + kinds["transmute"])


def test_generalize(tmp_path):
    assert alchemy("generalize", "--seen", 3, "--unseen", 2, "--out", tmp_path, *as_flags(TINY_RUN)) == 0
    seen, unseen, gap = pd.read_csv(tmp_path / "generalization.csv")["win_rate"]
    assert (gap, len(list((tmp_path / "run" / "cards").iterdir()))) == (pytest.approx(seen - unseen), 3)


def test_any_sequence_is_a_list(tmp_path):
    """As are those of Hydra and OmegaConf."""
    cards = UserList(map(duel_v0.random_cards, range(2)))
    games = evaluate("duel", UserList(["greedy", "random"]), 4, cards=cards, record=tmp_path / "games.jsonl").games
    assert len(read_records(UserList([tmp_path / "games.jsonl"]), cards)) == len(games) == 4
    assert len(intervene("duel", "greedy", forbid=UserList(["swap", UserList(["steal", "deny"])]), games=2)) == 3
    scores = benchmark("market", UserList(["random"]), tmp_path / "scores", games=1, workers=0).scores
    grid, settings = {"ppo.hidden": UserList([UserList([4])])}, TINY_RUN | {"steps": 256}
    summary = sweep("duel", grid, UserList([0]), settings=settings, out=tmp_path / "sweep", workers=0).summary
    assert (list(scores), set(summary["setting"])) == (["random"], {"ppo.hidden=[4]"})
