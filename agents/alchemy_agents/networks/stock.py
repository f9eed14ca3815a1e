"""The layers of Stable-Baselines3's stock `MlpPolicy`, as a network of ours. Stored weights name this class."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from alchemy_agents.networks.contract import Network, Output
from alchemy_env import Game


class StockNetwork(Network):
    """Two towers of tanh layers, on inputs that are scaled as by `Scaler`."""

    units: Tensor

    def __init__(self, game: Game, hidden: Sequence[int]) -> None:
        super().__init__()
        self.register_buffer("units", torch.tensor(game.observation.per_entry("unit"), dtype=torch.float32))
        sizes = game.observation.size, *hidden
        self.logits, self.value = (_tower(sizes, outputs) for outputs in (len(game.moves), 1))

    def copy_from(self, policy: Any) -> None:
        """Take the weights of an `MlpPolicy` whose `net_arch` is `hidden`."""
        body = policy.mlp_extractor
        self.logits.load_state_dict(nn.Sequential(*body.policy_net, policy.action_net).state_dict())
        self.value.load_state_dict(nn.Sequential(*body.value_net, policy.value_net).state_dict())

    def forward(self, observation: Tensor) -> Output:
        scaled = observation / self.units
        return Output(self.logits(scaled), self.value(scaled)[:, 0])


def _tower(sizes: Sequence[int], outputs: int) -> nn.Sequential:
    layers = (layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.Tanh()))
    return nn.Sequential(*layers, nn.Linear(sizes[-1], outputs))
