"""`tests/data/format1` and `format2` were written by the two releases. They must never be regenerated."""

import json
import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from sb3_contrib import MaskablePPO

from alchemy_agents import AlchemyVecEnv, make_agent, read_records, train
from alchemy_agents.training.config import flatten
from support import SMALL, advance, small_env

DATA = Path(__file__).parents[1] / "data"
RUNS = [(f"format{n}/{run}", variant) for n in (1, 2) for run, variant in (("run", "duel"), ("opus_run", "opus2"))]
runs = pytest.mark.parametrize(("folder", "variant"), [*RUNS, ("format2/value_run", "duel")])


@runs
def test_weights_and_models_give_the_outputs_that_the_release_got(folder, variant):
    env, run = advance(small_env(variant), 9), DATA / folder
    expected = json.loads(run.with_name("outputs.json").read_text())[run.name]
    probabilities, value = make_agent(run, env).assess(env)
    assert probabilities == pytest.approx(expected["probabilities"], abs=1e-6)
    assert value == pytest.approx(expected["value"], abs=1e-5)
    if run.name == "value_run":
        return

    policy, seen = MaskablePPO.load(run / "model.zip").policy, env.last()[0]
    distribution = policy.get_distribution(policy.obs_to_tensor(seen["observation"])[0], seen["action_mask"])
    assert distribution.distribution.probs[0].detach() == pytest.approx(expected["probabilities"], abs=1e-6)


def test_a_model_learns_on_at_a_safe_rate_unless_one_is_given():
    file, envs = DATA / "format1" / "run" / "model.zip", AlchemyVecEnv("duel", 4, "random", seed=0)
    with pytest.warns(UserWarning, match="replaces the linear schedule"):
        assert MaskablePPO.load(file, envs).learn(256).policy.optimizer.param_groups[0]["lr"] == 5e-5
    assert MaskablePPO.load(file, envs, learning_rate=1e-3).learn(1).policy.optimizer.param_groups[0]["lr"] == 1e-3


@runs
def test_runs_go_on_with_their_own_settings(folder, variant, tmp_path):
    run = shutil.copytree(DATA / folder, tmp_path / "run")
    before, settings = pd.read_csv(run / "metrics.csv"), flatten(tomllib.loads((run / "config.toml").read_text()))
    rollout = int(before["steps"][0])
    train(SMALL[variant][0], run, settings={"steps": 5 * rollout}, resume=True)
    after, now = pd.read_csv(run / "metrics.csv"), flatten(tomllib.loads((run / "config.toml").read_text()))
    assert after["steps"].tolist() == [rollout * count for count in range(1, 6)]
    assert after["value_loss"][:4].equals(before["value_loss"])
    assert {key for key in settings if settings[key] != now[key]} <= {"format", "steps", "imitation.share"}


@pytest.mark.parametrize("release", ["format1", "format2"])
@pytest.mark.parametrize("game", ["duel", "opus"])
def test_records_replay_to_their_snapshots(release, game):
    *_, env = read_records(DATA / release / f"{game}.jsonl")[0].replay()
    assert env.snapshot() == json.loads((DATA / release / f"{game}.json").read_text())
