"""Weights play as they did when they were saved, whatever way their network is written."""

import importlib
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations

from alchemy_agents import evaluate, make_agent, save_agent, train
from alchemy_agents.core.provenance import provenance_of
from alchemy_agents.networks.weights import read_weights
from alchemy_env import InputError, duel_v0, opus_v0
from support import OWN_RUN, advance, small_env, small_game

FILE = "a.safetensors"
MODULE = """
from torch import nn

class Net(nn.Module):
    def __init__(self, game):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(game.observation.size, 8), nn.ReLU(), nn.Linear(8, 45))

    def forward(self, observation):
        out = self.layers(observation / 4)
        return out[:, 1:], out[:, 0]
"""
MIDDLES = {
    "none": nn.Identity,
    "dropout": nn.Dropout,
    "batch norm": lambda: nn.BatchNorm1d(8),
    "layer norm": lambda: nn.LayerNorm(8),
    "spectral norm": lambda: parametrizations.spectral_norm(nn.Linear(8, 8)),
    "weight norm": lambda: parametrizations.weight_norm(nn.Linear(8, 8)),
    "weight norm by a hook": lambda: nn.utils.weight_norm(nn.Linear(8, 8)),
    "orthogonal": lambda: parametrizations.orthogonal(nn.Linear(8, 8)),
    "lazy": lambda: nn.LazyLinear(8),
    "compiled": lambda: torch.compile(nn.Linear(8, 8), backend="eager"),
}


class Net(nn.Module):
    def __init__(self, game, middle="none"):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(game.observation.size, 8), MIDDLES[middle](), nn.Linear(8, 45))

    def forward(self, observation):
        self.latest = self.layers(observation / 4)  # as for a plot, or an auxiliary loss
        return self.latest[:, 1:], self.latest[:, 0]


class Centred(Net):
    """Its running mean is no buffer, so `state_dict` lacks it."""

    centre = 0.0

    def forward(self, observation):
        if self.training:
            self.centre = (self.centre + observation.mean(dim=0)) / 2
        return super().forward(observation - self.centre)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    sys.modules.pop("edited", None)


def views():
    envs = [advance(small_env("duel", seed), 9) for seed in range(4)]
    return torch.tensor(np.stack([env.last()[0]["observation"] for env in envs])).float()


def assert_plays_as(network, agent):
    torch.testing.assert_close(agent.policy(views()), network.eval()(views()))


def write_module(text):
    Path("edited.py").write_text(text)
    sys.modules.pop("edited", None)
    importlib.invalidate_caches()


@pytest.mark.parametrize("middle", MIDDLES)
@pytest.mark.filterwarnings("ignore:.*weight_norm.* is deprecated")
def test_ordinary_layers_are_saved_and_handed_over(middle):
    game = small_game("duel")
    network = Net(game, middle)
    network(views())  # in training mode, which moves any running statistics
    save_agent(network, game, FILE, {"middle": middle})
    assert network.training
    assert_plays_as(network, make_agent(FILE, game))
    assert_plays_as(network, make_agent(FILE, game, network=network))


@pytest.mark.parametrize("wrap", [nn.DataParallel, lambda network: torch.compile(network, backend="eager")])
def test_a_wrapper_is_taken_off(wrap):
    game = small_game("duel")
    network = Net(game)
    save_agent(wrap(network), game, FILE)
    for handed_over in (None, Net, Net(game), wrap(Net(game))):
        assert_plays_as(network, make_agent(FILE, game, network=handed_over))


@pytest.mark.parametrize("options", [{}, {"max_turns": 7}, {"cards": "balanced"}])
@pytest.mark.parametrize("edit", [("nn.ReLU()", "nn.Tanh()"), ("/ 4", "/ 5"), ("out[:, 0]", "-out[:, 0]")])
@pytest.mark.filterwarnings("ignore:.*another card set")
def test_an_edit_that_changes_the_outputs_is_refused_in_any_game(edit, options, monkeypatch):
    monkeypatch.syspath_prepend(".")
    write_module(MODULE)
    network, game = importlib.import_module("edited").Net(duel_v0.env().game), duel_v0.env(**options).game
    save_agent(network, "duel", FILE)
    monkeypatch.setattr("alchemy_agents.core.user_code._given", {})  # as in the next program
    write_module(MODULE + "\n# A comment changes nothing.")
    assert_plays_as(network, make_agent(FILE, game))
    assert make_agent(FILE, game).actor.verified_by
    write_module(MODULE.replace(*edit))
    with pytest.raises(InputError, match=r"edited:Net no longer gives the outputs .* its code has changed"):
        make_agent(FILE, game)
    assert_plays_as(network, make_agent(FILE, game, network=type(network)))


def test_an_edit_that_shows_only_late_in_a_game_is_refused():
    class OfTables(nn.Module):
        def __init__(self, game):
            super().__init__()
            self.tables = game.observation.slices["tables"]
            self.layer = nn.Linear(self.tables.stop - self.tables.start, len(game.moves))

        def forward(self, observation):
            logits = self.layer(observation[:, self.tables])
            return logits, logits[:, 0]

    class Edited(OfTables):
        def forward(self, observation):
            return super().forward(observation / 2)

    env = opus_v0.env(max_offers=0)
    save_agent(OfTables(env.game), env, FILE)
    with pytest.raises(InputError, match="its code has changed"):
        make_agent(FILE, env, network=Edited)


def test_other_options_are_no_edit_though_an_encoder_reads_them():
    policy = make_agent("ppo-v1", opus_v0.env()).policy
    save_agent(policy, "opus", FILE)
    for handed_over in (None, policy.network):
        agent = make_agent(FILE, opus_v0.env(max_offers=0, max_rounds=1500), network=handed_over)
        assert torch.equal(agent.weights()["habits"], policy.network.habits)


def test_a_run_whose_network_learns_outside_its_state_dict_stops_after_one_update():
    rows = []
    with pytest.raises(InputError, match=r"Centred.* parameters or buffers"):
        train(
            "duel", "run", settings=OWN_RUN | {"network": Centred, "keep_every": 0}, callback=lambda *_: rows.append(_)
        )
    assert len(rows) <= 1


def test_save_agent_keeps_such_statistics_in_a_graph():
    game = small_game("duel")
    network = Centred(game)
    network(views())
    save_agent(network, game, FILE)
    assert_plays_as(network, make_agent(FILE, game))


@pytest.mark.parametrize("samples", [None, False, True])
def test_sampling_belongs_to_the_weights_and_shows_in_results(samples):
    env = small_env("duel")
    save_agent(Net(env.game), env, FILE, samples=samples)
    agent = make_agent(FILE, env)
    assert agent.samples == read_weights(FILE)[0]["samples"] == bool(samples)
    assert (len({agent.act(env) for _ in range(40)}) > 1) == bool(samples)
    shown = evaluate(env.game, [FILE, "random"], 2).agents[0]
    assert (shown == FILE) != bool(samples)
    agent.samples = not samples
    assert agent.name != shown
    assert make_agent(agent.name, env).samples == agent.samples


def test_a_loaded_network_is_saved_again_with_all_that_its_weights_said():
    env = advance(small_env("duel"), 9)
    save_agent(make_agent("ppo-v1", env).policy, env, FILE, samples=True)
    first = make_agent(FILE, env)
    save_agent(first.policy, env, "b.safetensors", track="plain", steps=5, positions=5)
    second = make_agent("b.safetensors", env)
    assert second.samples
    assert second.assess(env).value == make_agent("ppo-v1", env).assess(env).value
    assert provenance_of(second).track == "assisted"
    assert provenance_of(second).positions != 5


@pytest.mark.parametrize(
    ("claim", "said"),
    [
        ({"steps": 53818, "positions": 1}, "positions must be at least steps"),
        ({"positions": -1}, "positions must be a number"),
        ({"steps": "many"}, "steps must be a number"),
        ({"samples": "yes"}, "samples must be True or False"),
    ],
)
def test_an_impossible_claim_is_refused(claim, said):
    with pytest.raises(InputError, match=said):
        save_agent(Net(small_game("duel")), "duel", FILE, **claim)
    assert not Path(FILE).exists()


def test_a_shaped_reward_is_help():
    save_agent(Net(small_game("duel")), "duel", FILE, track="plain", shaping=0.5)
    assert make_agent(FILE, duel_v0.env()).trained_for["track"] == "assisted"
