"""The observation space of the one-seat environments. A `model.zip` that was trained on them names this class."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box

from alchemy_env import Game


class Counts(Box):
    """Whole numbers. It equals a Box with the same bounds in any type, so a model made for int8 loads on float32."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Box) and np.array_equal(self.low, other.low) and np.array_equal(self.high, other.high)


def observation_space(game: Game, dtype: Any) -> Counts:
    box = game.observation.space(dtype)
    return Counts(box.low, box.high, dtype=box.dtype)
