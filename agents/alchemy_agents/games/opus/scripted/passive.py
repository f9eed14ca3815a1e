"""`passive`, the rival that only takes up a seat."""

import numpy as np

from alchemy_agents.core.agent import Agent, Request
from alchemy_env import Game, InputError, sample_legal
from alchemy_env.errors import unknown
from alchemy_env.jit.fields import Array

_NAME = "passive-v0"


class PassiveAgent(Agent):
    """Never produces, offers or accepts, and discards a random kind of card."""

    def __init__(self, name: str, game: Game, seed: int) -> None:
        super().__init__(name, game, seed)
        self._actions = np.flatnonzero(
            [move.kind in ("discard", "end_turn", "withdraw", "decline") for move in game.moves]
        )

    def choose(self, request: Request) -> Array:
        legal = request.positions.legal[request.rows[:, None], self._actions]
        return np.asarray(self._actions[sample_legal(legal, self.rng)])


def make_passive(name: str, game: Game, seed: int) -> Agent:
    if name.lower() not in ("passive", _NAME):
        raise InputError(unknown("opus agent", name, ["passive", _NAME]))
    return PassiveAgent(_NAME, game, seed)
