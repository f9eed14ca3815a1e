"""`tests/data/format1` was written by the first release. It must never be regenerated."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from sb3_contrib import MaskablePPO

from alchemy_agents import AlchemyVecEnv, make_agent, read_records, train
from support import advance, alchemy, small_env

STORED = Path(__file__).parents[1] / "data" / "format1"
runs = pytest.mark.parametrize(("folder", "variant"), [("run", "duel"), ("opus_run", "opus2")])


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


@runs
def test_weights_and_models_give_the_outputs_that_the_release_got(folder, variant):
    env, expected = advance(small_env(variant), 9), json.loads((STORED / "outputs.json").read_text())[folder]
    probabilities, value = make_agent(STORED / folder, env).assess(env)
    assert probabilities == pytest.approx(expected["probabilities"], abs=1e-6)
    assert value == pytest.approx(expected["value"], abs=1e-5)

    policy, seen = MaskablePPO.load(STORED / folder / "model.zip").policy, env.last()[0]
    distribution = policy.get_distribution(policy.obs_to_tensor(seen["observation"])[0], seen["action_mask"])
    assert distribution.distribution.probs[0].detach() == pytest.approx(expected["probabilities"], abs=1e-6)


def test_a_model_learns_on_at_a_safe_rate_unless_one_is_given():
    file, envs = STORED / "run" / "model.zip", AlchemyVecEnv("duel", 4, "random", seed=0)
    with pytest.warns(UserWarning, match="replaces the linear schedule"):
        assert MaskablePPO.load(file, envs).learn(256).policy.optimizer.param_groups[0]["lr"] == 5e-5
    assert MaskablePPO.load(file, envs, learning_rate=1e-3).learn(1).policy.optimizer.param_groups[0]["lr"] == 1e-3


@pytest.mark.parametrize(("game", "folder", "rollout"), [("duel", "run", 256), ("opus", "opus_run", 128)])
def test_runs_go_on_with_their_own_settings(stored, game, folder, rollout):
    before = pd.read_csv(stored / folder / "metrics.csv")
    train(game, stored / folder, settings={"steps": 5 * rollout}, resume=True)
    after = pd.read_csv(stored / folder / "metrics.csv")
    assert after["steps"].tolist() == [rollout * count for count in range(1, 6)]
    assert after["value_loss"][:4].equals(before["value_loss"])


@pytest.mark.parametrize("game", ["duel", "opus"])
def test_records_replay_to_their_snapshots(game):
    *_, env = read_records(STORED / f"{game}.jsonl")[0].replay()
    assert env.snapshot() == json.loads((STORED / f"{game}.json").read_text())


def test_a_tournament_plays_its_missing_match_as_the_release_did(stored):
    folder = stored / "tournament"
    (folder / "matches" / "1-2.json").unlink()
    (folder / "ratings.csv").unlink()
    assert alchemy("tournament", "duel", "random", "greedy", "ppo", "--games", 4, "--out", folder, "--workers", 0) == 0
    played, released = (json.loads((root / "tournament/matches/1-2.json").read_text()) for root in (stored, STORED))
    assert played["games"] == released["games"]
    assert pd.read_csv(folder / "ratings.csv")["agent"].tolist() == ["ppo-v0", "greedy-v0", "random-v0"]


def test_a_sweep_trains_its_missing_run_with_the_stored_settings(stored):
    folder, kept = stored / "sweep", "setting0-seed0/checkpoint.pt"
    shutil.rmtree(folder / "setting0-seed1")
    flags = "--config", stored / "sweep.toml", "--seeds", 2, "--out", folder, "--workers", 0
    assert alchemy("sweep", "duel", *flags) == 0
    assert (folder / kept).read_bytes() == (STORED / "sweep" / kept).read_bytes()
    env = small_env("duel")
    new, old = (make_agent(root / "sweep/setting0-seed1", env).weights() for root in (stored, STORED))
    assert {name: each.shape for name, each in new.items()} == {name: each.shape for name, each in old.items()}
    assert pd.read_csv(folder / "runs.csv")["seed"].tolist() == [0, 1]
