"""Networks, optimisers and launchers as people write them."""

import collections
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from torch import nn
from torch.optim.swa_utils import AveragedModel

from alchemy_agents import PPO, make_agent, save_agent, train
from alchemy_agents.games.duel.policy import CardNetwork
from alchemy_agents.training.devices import is_large
from alchemy_agents.training.settings import load_config
from alchemy_env import InputError, make_game
from support import OWN_RUN, TINY_RUN, trainer_for

MIDDLES = {
    "dropout": lambda: nn.Dropout(0.5),
    "batch norm": lambda: nn.BatchNorm1d(16),
    "spectral norm": lambda: nn.utils.parametrizations.spectral_norm(nn.Linear(16, 16)),
    "weight norm": lambda: nn.utils.parametrizations.weight_norm(nn.Linear(16, 16)),
}


class Net(nn.Module):
    def __init__(self, game, middle="dropout"):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(game.observation.size, 16), MIDDLES[middle](), nn.ReLU())
        self.logits, self.value = nn.Linear(16, len(game.action_names)), nn.Linear(16, 1)

    def forward(self, observation):
        features = self.body(observation)
        return self.logits(features), self.value(features)[:, 0]


@pytest.mark.parametrize("middle", MIDDLES)
def test_an_unchanged_policy_is_not_clipped_and_a_changed_one_has_learnt(middle):
    settings = {"network": Net, "network_settings.middle": middle}
    still = trainer_for("duel", **settings, **{"ppo.learning_rate": 0.0}).advance()
    assert (still["clip_fraction"], still["approx_kl"]) == pytest.approx((0, 0), abs=1e-4)
    assert trainer_for("duel", **settings).advance()["approx_kl"] > 1e-4


def test_a_tensor_that_is_cached_during_a_rollout_serves_the_update():
    class Caching(Net):
        factors = None

        def forward(self, observation):
            if self.factors is None or len(self.factors) < len(observation):
                self.factors = torch.ones(len(observation), 1)
            logits, value = super().forward(observation)
            return logits * self.factors[: len(logits)], value

    assert trainer_for("duel", network=Caching, **{"ppo.games": 128}).advance()["approx_kl"] > 0


def test_parameter_groups_each_follow_the_schedule_from_their_own_rate_also_when_resumed():
    class TwoRates(PPO):
        def __init__(self, context):
            super().__init__(context)
            groups = [
                {"params": self.network.body.parameters()},
                {"params": self.network.value.parameters(), "lr": 1e-4},
            ]
            self.optimizer = torch.optim.Adam(groups, lr=1e-3)

    first, resumed = (trainer_for("duel", preset="slots", network=Net, learner=TwoRates) for _ in range(2))
    first.advance()
    first.advance()
    resumed.restore(first.checkpoint())
    resumed.advance()
    assert [group["lr"] for group in resumed.learner.optimizer.param_groups] == pytest.approx([5e-4, 5e-5])


def test_runs_in_two_threads_repeat_their_seeds(tmp_path):
    together = threading.Barrier(2)

    def run(name, seed, wait=lambda: None):
        settings = OWN_RUN | {"seed": seed, "network": Net, "evaluation.opponents": [], "keep_every": 0}
        train("duel", tmp_path / f"{name}{seed}", settings=settings, on_start=lambda _: wait())
        return load_file(tmp_path / f"{name}{seed}" / "weights.safetensors")

    with ThreadPoolExecutor(2) as pool:
        both = list(pool.map(lambda seed: run("both", seed, lambda: together.wait(120)), (1, 2)))
    torch.testing.assert_close(both, [run("alone", seed) for seed in (1, 2)], rtol=0, atol=0)


def test_any_sequence_or_mapping_is_a_setting():
    given = collections.UserDict({"ppo": collections.UserDict({"hidden": collections.UserList([8, 4])})})
    assert load_config("duel", None, given).ppo.hidden == (8, 4)


@pytest.mark.parametrize("game", ["duel", "opus"])
def test_only_a_large_network_goes_to_a_gpu_unasked(game):
    assert not is_large(load_config(game))
    assert is_large(load_config(game, None, {"network": "mlp", "ppo.hidden": [1024, 1024]}))


def test_a_run_that_fails_before_its_first_checkpoint_can_be_begun_again(tmp_path):
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        train("duel", tmp_path, settings=TINY_RUN | {"reward": lambda _: 1 / 0})
    assert len(train("duel", tmp_path, settings=TINY_RUN | {"evaluation.opponents": ["random"]})) == 1


class Scheduled(PPO):
    """It has a scheduler, and a module and a tensor that learn beside the network."""

    def __init__(self, context):
        super().__init__(context)
        self.scheduler = torch.optim.lr_scheduler.LambdaLR(self.optimizer, lambda step: np.power(0.1, step // 2))
        self.aside, self.offset = nn.Linear(1, 1), torch.zeros(1, requires_grad=True)
        self.second = torch.optim.SGD([self.aside.bias, self.offset], lr=1, momentum=0.5)
        nn.init.zeros_(self.aside.bias)

    def learn(self, rollout, progress):
        metrics = super().learn(rollout, progress)
        self.scheduler.step()
        self.second.zero_grad()
        (-self.aside.bias - self.offset).backward()
        self.second.step()
        return metrics | {"learnt": self.aside.bias + self.offset}


def test_a_learners_own_scheduler_holds_and_its_own_parts_are_resumed(tmp_path):
    settings = TINY_RUN | {"learner": Scheduled, "ppo.learning_rate": 0.01, "evaluation.opponents": []}
    train("duel", tmp_path, settings=settings, callback=lambda *_: False)
    train("duel", tmp_path, resume=True)
    metrics = pd.read_csv(tmp_path / "metrics.csv")
    assert metrics["learning_rate"].tolist() == pytest.approx([0.01, 0.01, 0.001, 0.001])
    assert metrics["learnt"].tolist() == [2, 5, 8.5, 12.25]


def test_layers_that_the_optimiser_leaves_out_do_not_shrink_its_steps():
    class HeadOnly(PPO):
        def __init__(self, context):
            super().__init__(context)
            self.optimizer = torch.optim.SGD(self.network.logits.parameters())

    left_out, frozen = (trainer_for("duel", network=Net, learner=HeadOnly) for _ in range(2))
    for layer in (frozen.network.body, frozen.network.value):
        layer.requires_grad_(False)
    left_out.advance()
    frozen.advance()
    assert torch.equal(left_out.network.logits.weight, frozen.network.logits.weight)


@pytest.mark.parametrize("middle", ["dropout", "batch norm"])
def test_mirror_descent_finds_no_distance_to_an_unchanged_policy(middle):
    settings = {"network_settings.middle": middle, "ppo.learning_rate": 0.0}
    assert trainer_for("duel", network=Net, learner="mmd", **settings).advance()["kl_loss"] == pytest.approx(
        0, abs=1e-7
    )


def test_mirror_descent_keeps_the_entropy_bonus_that_it_is_given():
    assert load_config("duel", None, {"learner": "mmd", "ppo.entropy": 0.2}).ppo.final_entropy == 0.2


def test_an_averaged_model_is_saved_as_the_network_inside(tmp_path):
    save_agent(AveragedModel(CardNetwork(make_game("duel"))), "duel", file := tmp_path / "average.safetensors")
    assert type(make_agent(file, make_game("duel")).policy.network) is CardNetwork


def test_a_run_is_not_resumed_with_a_network_that_was_edited_since(tmp_path, monkeypatch):
    train("duel", tmp_path, settings=OWN_RUN | {"network": Net, "steps": 1, "evaluation.opponents": []})
    weights = (tmp_path / "weights.safetensors").read_bytes()
    monkeypatch.setitem(MIDDLES, "dropout", nn.Tanh)
    with pytest.raises(InputError, match="its code has changed"):
        train("duel", tmp_path, resume=True)
    assert (tmp_path / "weights.safetensors").read_bytes() == weights


def test_state_that_is_no_tensor_is_refused_before_training():
    class Tempered(Net):
        def get_extra_state(self):
            return {"temperature": 1.0}

    with pytest.raises(InputError, match="_extra_state is none; use a buffer"):
        trainer_for("duel", network=Tempered)
