"""The three things that the value learner learns of Opus: a holding's score, rivals' answers, and who wins a race."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from alchemy_agents.games.opus.engine import answers
from alchemy_agents.games.opus.engine.coach import OpusCoach
from alchemy_agents.games.opus.engine.holdings import input_numbers
from alchemy_agents.games.opus.engine.player import ValuePlayer
from alchemy_agents.networks.contract import Output
from alchemy_agents.networks.value import Judging, Scorer
from alchemy_env.core.game import Game
from alchemy_env.errors import number

_FIRST_SCORE, _FIRST_ODDS = -5.0, -3.0  # a win is far off, and most offers are declined
_ANSWERS_HIDDEN = 64, 32


class ValueNetwork(Judging):
    """`caution` and `blocking` are those of `moves.Manner`."""

    coach = OpusCoach
    allows_bfloat16 = True  # only Muon then uses it

    def __init__(
        self, game: Game, hidden: Sequence[int] = (128, 32), caution: float = 1.0, blocking: float = 0.0
    ) -> None:
        super().__init__(game, int(input_numbers(game.setup).max()), hidden)
        self.manner = number("caution", caution, 0, 10), number("blocking", blocking, 0, 10)
        self.answers = Scorer(answers.INPUTS, _ANSWERS_HIDDEN)
        self.race = nn.Parameter(torch.tensor([1.4, 0.0]))  # the log of its sharpness, and the mover's edge
        self.heads = [self.last, self.answers.first, self.answers.last]
        nn.init.constant_(self.last.bias, _FIRST_SCORE)
        nn.init.constant_(self.answers.last.bias, _FIRST_ODDS)

    def forward(self, observations: Tensor) -> Output:
        """It reads holdings through `score`, and has nothing to say about an observation."""
        return Output(
            observations.new_zeros(len(observations), self.actions), observations.new_zeros(len(observations))
        )

    def agent(self, name: str, game: Game, seed: int) -> ValuePlayer:
        return ValuePlayer(name, game, seed, self.arrays(), *self.manner)
