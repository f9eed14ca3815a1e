"""The games' default networks, as users extend them."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from alchemy_agents import PPO, make_agent, train
from alchemy_agents.games.duel.policy import CardNetwork
from alchemy_agents.games.opus.policy.network import OpusNetwork
from alchemy_agents.networks.blueprint import Blueprint
from alchemy_agents.networks.graph import actor_from
from alchemy_agents.networks.weights import read_weights
from alchemy_env import AlchemyEnv, InputError, make_game
from support import advance, restored

SHORT = {"steps": 384, "ppo.games": 8, "ppo.rollout_steps": 16, "keep_every": 0, "tables": []}
SHORT |= {"evaluation.opponents": [], "evaluation.curve_points": 0}
OPTIONS = {"duel": {"max_turns": 20}, "opus": {"cards": "market", "num_players": 3, "max_rounds": 20}}
BOTH = {"memory": True, "critic": True}


def trained(game, folder, **settings):
    """A game in progress, and the agent of a short run."""
    options = {f"options.{name}": value for name, value in OPTIONS[game].items()}
    train(game, folder, settings=SHORT | options | settings)
    env = AlchemyEnv(make_game(game, **OPTIONS[game]))
    env.reset(seed=0)
    return advance(env, 30), make_agent(folder, env)


@pytest.mark.parametrize("game", OPTIONS)
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_memory_and_a_central_critic_both_learn(game, precision, tmp_path):
    env, agent = trained(game, tmp_path, network_settings=BOTH, precision=precision)
    first, learnt = agent.policy.blueprint.build(env.game).state_dict(), agent.weights()
    for name in ("gru.weight_hh", "gru_gain", "read_full_state.weight", "central_value.weight"):
        assert not torch.allclose(first[name], learnt[name], rtol=0.01), name
    assert agent.trained_for["saw_hidden"]
    without_history = restored(env, env.snapshot())
    assert not np.array_equal(agent.assess(env).probabilities, agent.assess(without_history).probabilities)


@pytest.mark.parametrize(("game", "base"), [("duel", CardNetwork), ("opus", OpusNetwork)])
def test_memory_learns_the_same_from_all_steps_at_once_as_step_by_step(game, base, tmp_path):
    class OwnForward(base):
        def forward(self, inputs, state=None):
            assert len(inputs) == len(state)
            return super().forward(inputs, state)

    class Comparing(PPO):
        def learn(self, rollout, progress):
            nn.init.ones_(self.network.gru_gain)
            found = []
            for kind in (base, OwnForward):
                self.network.__class__ = kind
                output = self.replay(rollout)
                loss = output.logits.softmax(dim=1).square().sum() + output.state.sum()
                found.append((*output[:3], *torch.autograd.grad(loss, list(self.network.gru.parameters()))))
            self.network.__class__ = base
            torch.testing.assert_close(*found, atol=1e-3, rtol=1e-3)
            return {"compared": 1.0}

    trained(game, tmp_path, learner=Comparing, network_settings={"memory": True}, precision="float32")
    assert pd.read_csv(tmp_path / "metrics.csv")["compared"].sum() > 1


@pytest.mark.parametrize("network", [CardNetwork, OpusNetwork])
def test_those_settings_are_true_or_false(network):
    with pytest.raises(InputError, match="memory must be true or false"):
        network(make_game("duel" if network is CardNetwork else "opus"), memory="gru")


@pytest.mark.parametrize(("game", "base"), [("duel", CardNetwork), ("opus", OpusNetwork)])
def test_a_subclass_from_a_notebook_learns_its_own_head_and_plays_from_its_graph(game, base, tmp_path):
    class WithHead(base):
        def __init__(self, game, **settings):
            super().__init__(game, **settings)
            self.head = nn.Linear(self.width, 1)

        def extras(self, features):
            return {"one": self.head(features)}

    class Pulling(PPO):
        def extra_loss(self, batch, output):
            return {"pull": (output.extras["one"] - 1).square().mean()}

    settings = {"network": WithHead, "learner": Pulling, "network_settings": BOTH, "ppo.minibatch": 32}
    env, agent = trained(game, tmp_path, **settings)
    pulls = pd.read_csv(tmp_path / "metrics.csv")["pull"]
    assert pulls.iloc[-1] < 0.8 * pulls.iloc[0]

    about, tensors = read_weights(tmp_path)
    graph, seen = actor_from(about["graph"], tensors, Blueprint("graph"), env.game), env.last()[0]["observation"][None]
    found, expected = (actor.run(actor.encode(seen))[:3] for actor in (graph, agent.policy))
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-4)
