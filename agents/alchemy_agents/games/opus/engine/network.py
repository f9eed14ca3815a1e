"""Opus's value network."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from alchemy_agents.games.opus.engine import answers
from alchemy_agents.games.opus.engine.afterstates import input_numbers
from alchemy_agents.games.opus.engine.learning import AfterstateLearning, discards_of
from alchemy_agents.games.opus.engine.player import ValuePlayer
from alchemy_agents.networks.contract import Output
from alchemy_agents.networks.nnue import Nnue, ValueNetwork
from alchemy_env.core.game import Game
from alchemy_env.errors import number
from alchemy_env.jit.fields import Array
from alchemy_env.opus import state as s

_FIRST_SCORE, _FIRST_LOGIT = -5.0, -3.0  # a win is far off, and most offers are declined
_ANSWERS_HIDDEN = 64, 32


class AfterstateNetwork(ValueNetwork):
    """An afterstate's score, opponents' answers, and who wins a race. `moves.Style` explains the last keywords."""

    algorithm = AfterstateLearning
    allows_bfloat16 = True  # only Muon then uses it
    kept: Tensor | None

    def __init__(
        self, game: Game, hidden: Sequence[int] = (128, 32), caution: float = 1.0, blocking: float = 0.0
    ) -> None:
        super().__init__(game, int(input_numbers(game.setup).max()), hidden)
        self.style = number("caution", caution, 0, 10), number("blocking", blocking, 0, 10)
        self.answers = Nnue(answers.INPUTS, _ANSWERS_HIDDEN)
        self.race = nn.Parameter(torch.tensor([1.4, 0.0]))  # the log of its sharpness, and the mover's edge
        self.heads = [self.last, self.answers.first, self.answers.last]
        nn.init.constant_(self.last.bias, _FIRST_SCORE)
        nn.init.constant_(self.answers.last.bias, _FIRST_LOGIT)
        self.discards = discards_of(game)
        # The card that it never parts with. Most weights have none, and so lack this tensor.
        self.register_buffer("kept", None)
        self.register_load_state_dict_pre_hook(_expect_kept)  # type: ignore[no-untyped-call]

    def avoid(self, action: int) -> None:
        """For exploration by withholding. A card that it will not discard, it will not trade away either."""
        self.kept = torch.tensor(self.discards.index(action)) if action in self.discards else None

    def cards_kept(self, withheld: Array | None) -> Array:
        """The card that each of these actions would discard, or NO_CARD; by default its own."""
        if withheld is None:
            return np.array([s.NO_CARD if self.kept is None else int(self.kept)])
        return np.where(np.isin(withheld, self.discards), withheld - self.discards.start, s.NO_CARD)

    def forward(self, observations: Tensor) -> Output:
        """It reads afterstates through `score`, and has nothing to say about an observation."""
        return Output(
            observations.new_zeros(len(observations), self.actions), observations.new_zeros(len(observations))
        )

    def agent(self, name: str, game: Game, seed: int) -> ValuePlayer:
        return ValuePlayer(name, game, seed, self.arrays(), *self.style)


def _expect_kept(network: AfterstateNetwork, tensors: dict[str, Tensor], prefix: str, *_: Any) -> None:
    network.kept = torch.tensor(s.NO_CARD) if f"{prefix}kept" in tensors else None
