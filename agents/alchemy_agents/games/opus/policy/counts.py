"""A policy for the plain track. It reads counts from the observation, each as "at least 1", "at least 2" and so on."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from alchemy_agents.networks.contract import Network, Output
from alchemy_env.core.game import Game

_LEVELS = {"hand": 3, "tables": 2, "offer": 1, "phase": 1, "offers_left": 2}


def _thresholds(game: Game) -> tuple[Tensor, Tensor]:
    """For each input, an entry of the observation and the count that it must reach. Of the tables, it reads its own."""
    places = game.observation.split(np.arange(game.observation.size))
    places["tables"] = places["tables"][0]
    pairs = [(entry, level + 1) for name, most in _LEVELS.items() for entry in places[name] for level in range(most)]
    entries, levels = torch.tensor(pairs).T
    return entries, levels


class CountsNetwork(Network):
    """The logit of a pair is the sum of one for offering at all, one for the given card and one for the asked."""

    takes_any_dtype = True

    def __init__(self, game: Game, hidden: Sequence[int] = (256, 128)) -> None:
        super().__init__()
        sizes = [len(_thresholds(game)[0]), *hidden]
        self.trunk = nn.Sequential(*(each for pair in pairwise(sizes) for each in (nn.Linear(*pair), nn.ReLU())))
        self.pairs = game.action_layout.get("offer", slice(0, 0))
        self.kinds = len(game.cards.names) if self.pairs.stop else 0
        self.policy = nn.Linear(sizes[-1], len(game.moves) - self.kinds**2 + 2 * self.kinds + 1)
        self.value = nn.Linear(sizes[-1], 1)
        self.heads = [self.policy, self.value]

    def encoder(self, game: Game) -> Callable[[Tensor], Tensor]:
        entries, levels = _thresholds(game)
        return lambda observations: (observations[:, entries] >= levels).to(torch.int8)

    def forward(self, inputs: Tensor) -> Output:
        features, start, kinds = self.trunk(inputs.float()), self.pairs.start, self.kinds
        outputs = self.policy(features)
        before, offering, given, asked, after = outputs.split(
            [start, 1, kinds, kinds, outputs.shape[1] - start - 2 * kinds - 1], dim=1
        )
        pairs = ((offering + given)[:, :, None] + asked[:, None]).flatten(1)
        return Output(torch.cat([before, pairs, after], dim=1), self.value(features)[:, 0])
