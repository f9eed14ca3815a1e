"""Opus's default network with memory, and with a central critic. Each adds to it a part that starts at zero."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from alchemy_agents import Output
from alchemy_agents.games.opus.assisted.network import CardsNetwork
from alchemy_env.opus.game import Opus

_WIDTH = 32
_TYPICAL_COUNT = 4


def _silent(outputs: int) -> nn.Linear:
    layer = nn.Linear(_WIDTH, outputs)
    for each in layer.parameters():
        nn.init.zeros_(each)
    return layer


class WithMemory(CardsNetwork):
    plays_any_table = False

    def __init__(self, game: Opus) -> None:
        super().__init__(game)
        self.seen = game.observation.size
        self.cell, self.recalled = nn.GRUCell(self.seen, _WIDTH), _silent(len(game.moves) + 1)
        self.heads = [*(self.heads or ()), self.recalled]

    def encoder(self, game: Opus) -> Callable[[Tensor], Tensor]:
        features = super().encoder(game)
        return lambda observations: torch.cat([features(observations), observations.to(torch.int8)], dim=1)

    def initial_state(self, rows: int) -> Tensor:
        return torch.zeros(rows, _WIDTH)

    def forward(self, rows: Tensor, state: Tensor, habits: Tensor | None = None) -> Output:  # type: ignore[override]
        now = super().forward(rows[:, : -self.seen].contiguous(), habits)
        state = self.cell(rows[:, -self.seen :] / _TYPICAL_COUNT, state)
        recalled = self.recalled(state)
        return Output(now.logits + recalled[:, 1:], now.value + recalled[:, 0], state, now.outlook)


class WithCentralCritic(CardsNetwork):
    plays_any_table = False

    def __init__(self, game: Opus) -> None:
        super().__init__(game)
        self.hands = game.full_state.slices["hands"]
        self.judge = nn.Sequential(nn.Linear(self.hands.stop, _WIDTH), nn.ReLU(), _silent(1))
        self.heads = [*(self.heads or ()), self.judge[-1]]

    def critic(self, observation: Tensor, full_state: Tensor) -> Tensor:
        correction: Tensor = self.judge(full_state[:, : self.hands.stop] / _TYPICAL_COUNT)
        return self.forward(observation).value + correction[:, 0]
