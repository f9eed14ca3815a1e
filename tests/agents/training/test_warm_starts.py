"""Runs that begin from trained weights."""

import shutil

import pytest
import torch
from torch import nn

from alchemy_agents import make_agent, save_agent, train
from alchemy_agents.formats.weights import upgrade
from alchemy_agents.games.duel.policy import CardNetwork
from alchemy_agents.networks.weights import read_weights
from alchemy_agents.training.settings import load_config
from alchemy_env import InputError, make_game
from support import OWN_RUN, TESTS, TINY_RUN, trainer_for


class WithHead(CardNetwork):
    def __init__(self, game):
        super().__init__(game)
        self.guess = nn.Linear(self.width, 1)


class Borrowing(CardNetwork):
    def __init__(self, game):
        super().__init__(game)
        self.layers = make_agent("ppo-v1", game).policy.network.layers


@pytest.mark.parametrize("more", [{"network": WithHead}, {"network_settings": {"memory": True, "critic": True}}])
def test_a_network_with_further_parts_starts_from_a_trained_policy(more, tmp_path):
    train("duel", tmp_path, settings=OWN_RUN | more | {"start_from": "ppo-v1", "ppo.learning_rate": 0.0, "steps": 1})
    shipped, started = (make_agent(name, make_game("duel")).weights() for name in ("ppo-v1", tmp_path))
    assert shipped.keys() < started.keys()
    assert all(torch.equal(each, started[name]) for name, each in shipped.items())


def test_further_layers_that_would_change_the_policy_are_refused():
    with pytest.raises(InputError, match="start_from: ppo-v1 needs"):
        trainer_for("duel", start_from="ppo-v1", **{"ppo.hidden": [192, 128, 128]})


def test_borrowed_layers_bring_their_track_and_cost(tmp_path):
    game = make_game("duel")
    save_agent(Borrowing(game), game, file := tmp_path / "mine.safetensors", track="plain", positions=10)
    for about in (make_agent(file, game).trained_for, trainer_for("duel", network=Borrowing).trained_for):
        assert about["track"] == "assisted"
        assert about["positions"] is None or about["positions"] > 10**7


def test_opuss_assisted_policy_goes_on_with_the_reward_that_its_value_is_for():
    assert load_config("opus", None, {"start_from": "ppo-v1"}).shaping.progress == 0.5
    assert load_config("opus", None, {"start_from": "ppo-v1", "options.cards": "market"}).preset == "assisted-market"
    assert load_config("opus", None, {"start_from": "ppo-v1", "preset": "ppo"}).shaping.progress == 0


def test_a_run_from_an_earlier_releases_config_resumes_with_that_file(tmp_path):
    (config := tmp_path / "old.toml").write_text('format = 3\npreset = "ppo"')
    train("duel", tmp_path / "run", config, TINY_RUN, callback=lambda *_: False)
    train("duel", tmp_path / "run", config, TINY_RUN, resume=True)
    assert make_agent(tmp_path / "run", make_game("duel")).trained_for["steps"] == 1024


def test_a_cost_that_an_earlier_release_left_out_is_unknown(tmp_path):
    run = shutil.copytree(TESTS / "data/format3/runs/duel_ppo", tmp_path / "run")
    about, config = read_weights(run)[0], run / "config.toml"
    for opponent, cost in {"random-v0": 256, "mcts-v0:4+ppo-v1": 256, "mine": None}.items():
        met = about | {"trained_for": about["trained_for"] | {"opponents": ["self", opponent]}}
        assert upgrade(met, run / "weights.safetensors")["trained_for"]["positions"] == cost
    config.write_text(config.read_text().replace('start_from = ""', 'start_from = "ppo-v0"'))
    assert [read_weights(each)[0]["trained_for"]["positions"] for each in (run, f"{run}@128")] == [None, None]
