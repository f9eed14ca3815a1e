import runpy

import pytest
import torch
from sb3_contrib import MaskablePPO

from alchemy_agents import make_agent
from alchemy_agents.interop.adapters import Scaler
from alchemy_agents.studies.compare import compare
from alchemy_env import InputError
from support import ROOT, advance, small_env


def test_a_stock_run_plays_as_its_model_does_and_can_be_compared(tmp_path):
    train, run = runpy.run_path(ROOT / "experiments" / "train_sb3.py")["train"], tmp_path / "run"
    train("duel", run, 1, 0, ["random"], {"max_turns": 90})
    env = advance(small_env("duel"), 9)
    seen, agent, policy = env.last()[0], make_agent(run, env), MaskablePPO.load(run / "model.zip").policy
    inputs = torch.from_numpy(Scaler(env.game)(seen["observation"][None]))
    expected = policy.get_distribution(inputs, seen["action_mask"]).distribution.probs[0].detach()
    assert agent.assess(env).probabilities == pytest.approx(expected, abs=1e-6)
    assert (agent.trained_for["track"], agent.trained_for["positions"]) == ("plain", 8192)
    assert compare([run], ["random"], games=2, out=tmp_path / "out", workers=0).ratings["steps"].max() == 8192
    with pytest.raises(InputError, match="not empty"):
        train("duel", run, 1, 0, ["random"], {})
