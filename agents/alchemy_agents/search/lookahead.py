"""The player of any game's value network."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from alchemy_agents.core.agent import Agent, Assessment, Request
from alchemy_env.core.aec import AlchemyEnv
from alchemy_env.core.game import Game
from alchemy_env.jit.fields import Array


def preferences(scores: Array, scale: float = 0.1) -> Array:
    """Scores as probabilities, for showing. A move that is worse by `scale` gets about a third of the weight."""
    weights = np.exp(1 / scale * (scores.astype(float) - scores.max(axis=-1, keepdims=True)))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


class LookaheadAgent(Agent):
    """Plays the move whose resulting position a value network likes best."""

    scale = 0.1  # as in `preferences`
    budget = 1  # the positions that it looks at for a move, if that is more than the moves

    def __init__(self, name: str, game: Game, seed: int, arrays: Mapping[str, Array]) -> None:
        super().__init__(name, game, seed)
        self.arrays = arrays

    @abstractmethod
    def look_ahead(self, request: Request) -> tuple[Array, Array]:
        """Rows × actions: the mover's score after each, or minus infinity if it is out. And its expected returns."""

    def choose(self, request: Request) -> Array:
        return np.asarray(self.look_ahead(request)[0].argmax(axis=1))

    def assess(self, env: AlchemyEnv) -> Assessment:
        scores, values = self.look_ahead(self.request_for(env))
        return Assessment(preferences(scores[0], self.scale), float(values[0]))

    def weights(self) -> dict[str, Any]:
        import torch  # callers expect tensors, but play needs no torch

        return {name: torch.tensor(array) for name, array in self.arrays.items()}
