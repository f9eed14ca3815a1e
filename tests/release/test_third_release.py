"""`tests/data/format3` was written by the third release, with the outputs that it got. It must never be regenerated."""

import json
import shutil
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sb3_contrib import MaskablePPO

from alchemy_agents import make_agent, read_records, train
from alchemy_agents.studies import sweep, tournament
from alchemy_agents.studies.benchmark import benchmark
from alchemy_agents.studies.compare import compare
from alchemy_agents.studies.crossplay import crossplay
from alchemy_agents.studies.exploitability import exploitability
from alchemy_agents.studies.generalize import generalize
from alchemy_agents.training.config import flatten
from alchemy_agents.training.curves import load_metrics
from alchemy_app.play.session import HUMAN, Session
from alchemy_env import AlchemyEnv, make_game
from support import TESTS, advance

DATA = TESTS / "data" / "format3"
OUTPUTS = json.loads((DATA / "outputs.json").read_text())
SNAPSHOTS = json.loads((DATA / "snapshots.json").read_text())
RUNS = sorted(f"runs/{run.name}" for run in (DATA / "runs").iterdir())
# The settings with which the stored studies trained.
TRAINING = {"steps": 128, "ppo.games": 8, "ppo.rollout_steps": 8, "ppo.minibatch": 32, "keep_every": 0}
TRAINING |= {"precision": "float32", "options.max_turns": 20, "evaluation.curve_points": 0, "evaluation.games": 4}


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(DATA, tmp_path / "stored"))
    yield
    sys.modules.pop("own_code", None)


def dealt_for(name, seed):
    env = AlchemyEnv(make_game(OUTPUTS[name]["game"], **OUTPUTS[name]["options"]))
    env.reset(seed=seed)
    return env


def released_probabilities(name, env):
    by_action = OUTPUTS[name]["probabilities"]
    return np.array([by_action.get(str(action), 0.0) for action in range(len(env.action_names))])


def settings_of(run):
    return flatten(tomllib.loads(Path(run, "config.toml").read_text()))


def contents(folder, pattern):
    return {file.relative_to(folder): file.read_bytes() for file in Path(folder).glob(pattern)}


def assert_has_the_released_figures(table, file, columns):
    pd.testing.assert_frame_equal(table[columns], pd.read_csv(DATA / file)[columns], check_dtype=False)


@pytest.mark.parametrize("name", OUTPUTS)
def test_weights_play_as_they_did(name):
    expected, env = OUTPUTS[name], dealt_for(name, 1)
    agent = make_agent(name, env)
    for _ in expected["actions"]:
        env.step(agent.act(env))
    assert env.actions == expected["actions"]

    if "probabilities" in expected:
        env = advance(dealt_for(name, 0), 9)
        probabilities, value = make_agent(name, env).assess(env)
        assert probabilities == pytest.approx(released_probabilities(name, env), abs=1e-5)
        assert value == pytest.approx(expected["value"], abs=1e-5)


@pytest.mark.parametrize("run", [run for run in RUNS if (DATA / run / "model.zip").exists()])
def test_models_give_the_outputs_that_the_release_got(run):
    env = advance(dealt_for(run, 0), 9)
    policy, seen = MaskablePPO.load(Path(run, "model.zip"), device="cpu").policy, env.last()[0]
    distribution = policy.get_distribution(policy.obs_to_tensor(seen["observation"])[0], seen["action_mask"])
    assert distribution.distribution.probs[0].detach() == pytest.approx(released_probabilities(run, env), abs=1e-5)


@pytest.mark.parametrize("run", RUNS)
def test_runs_go_on_with_their_own_settings(run):
    before, settings = load_metrics(run), settings_of(run)
    steps = int(before["steps"].iloc[-1])
    train(OUTPUTS[run]["game"], run, settings={"steps": steps + 1}, resume=True)
    after, now = load_metrics(run), settings_of(run)
    assert (len(after), after["steps"].iloc[-1] > steps) == (len(before) + 1, True)
    pd.testing.assert_frame_equal(after[before.columns][: len(before)], before, check_dtype=False)
    changed = {key for key in settings.keys() & now.keys() if settings[key] != now[key]}
    assert changed <= {"format", "preset", "steps", "imitation.share"}


@pytest.mark.parametrize("file", SNAPSHOTS)
def test_records_and_saved_games_replay_to_their_snapshots(file):
    *_, env = read_records(file)[0].replay()
    assert env.snapshot() == SNAPSHOTS[file]


@pytest.mark.parametrize("file", [Path("games/duel.jsonl"), Path("games/opus.jsonl")], ids=str)
def test_a_saved_game_goes_on_and_keeps_its_bookmarks(file):
    session = Session.resume(read_records(file)[0], [HUMAN, "greedy"], file)
    assert session.awaits_person
    session.save(file)
    assert contents("games", "*.jsonl") == contents(DATA / "games", "*.jsonl")
    for released in (DATA / "games").glob(f"{file.stem}.bookmarks.json"):
        marks = json.loads(Path("games", released.name).read_text())
        assert marks == json.loads(released.read_text()) | {"format": 2, "spent": []}


def test_a_tournament_plays_only_its_missing_match():
    Path("tournament/matches/1-2.json").unlink()
    agents, progress = ["random", "greedy", "ppo", "own_code:first_legal"], []
    found = tournament("duel", agents, 4, out="tournament", workers=0, on_progress=lambda *done: progress.append(done))
    assert progress == [(6, 6)]
    assert_has_the_released_figures(found.ratings, "tournament/ratings.csv", ["agent", "elo"])


def test_a_comparison_and_a_crossplay_play_nothing_again():
    progress = []
    where = {"workers": 0, "on_progress": lambda *done: progress.append(done)}
    compared = compare(["runs/duel_ppo"], games=4, out="comparison", **where)
    crossed = crossplay(["runs/duel_ppo", "runs/duel_mmd"], 4, out="crossplay", **where)
    assert progress == []
    assert_has_the_released_figures(compared.ratings, "comparison/ratings.csv", ["agent", "elo"])
    assert_has_the_released_figures(crossed.matches, "crossplay/matches.csv", ["win_rate", "truncated"])


def test_a_sweep_trains_only_its_missing_run():
    shutil.rmtree("sweep/setting0-seed1")
    settings = TRAINING | {"ppo.hidden": [2], "evaluation.opponents": ["random"]}
    runs = sweep("duel", {}, [0, 1], settings=settings, out="sweep", workers=0).runs
    assert runs["seed"].tolist() == [0, 1]
    assert contents("sweep", "*seed0/checkpoint.pt") == contents(DATA / "sweep", "*seed0/checkpoint.pt")
    assert settings_of("sweep/setting0-seed1")["network"] == settings_of(DATA / "sweep/setting0-seed1")["network"]


def test_a_sweep_of_a_users_code_keeps_its_run():
    folder, opponents = "sweep_own_code", ["own_code:first_legal", "own_code:last_legal"]
    settings = TRAINING | {"network": "own_code:Net", "evaluation.opponents": opponents}
    runs = sweep("duel", {}, [0], settings=settings, out=folder, workers=0).runs
    assert_has_the_released_figures(runs, f"{folder}/runs.csv", ["opponent", "win_rate", "truncated"])
    assert contents(folder, "*/checkpoint.pt") == contents(DATA / folder, "*/checkpoint.pt")


def test_a_study_of_generalisation_keeps_its_run():
    settings = TRAINING | {"ppo.hidden": [2], "ppo.slot_width": 2, "threads": 1}
    _, table = generalize(2, 2, "random", "generalize", settings=settings)
    assert_has_the_released_figures(table, "generalize/generalization.csv", ["sets", "win_rate"])
    assert load_metrics("generalize/run").equals(load_metrics(DATA / "generalize/run"))


def test_a_response_goes_on_training():
    exploitability("duel", "greedy", "exploitability", settings={"steps": 192}, resume=True)
    assert load_metrics("exploitability")["steps"].tolist() == [64, 128, 192]


def test_a_benchmark_keeps_its_matches():
    released = json.loads(Path("benchmark/results.json").read_text())
    benchmark(released["task"], ["greedy"], "benchmark", games=12, workers=0)
    assert contents(DATA / "benchmark", "matches/*.json").items() <= contents("benchmark", "matches/*.json").items()
