"""Opus's own columns of `decisions_frame`."""

from functools import lru_cache
from typing import Any

import numpy as np

from alchemy_env import Game
from alchemy_env.core.positions import Positions
from alchemy_env.jit.fields import Array


@lru_cache(maxsize=8)
def _cards_of_actions(game: Game) -> Array:
    return np.array([move.cards[0] if move.cards else None for move in game.moves], object)


def columns(positions: Positions, rows: Array, actions: Array) -> dict[str, Any]:
    """The card that the move names, whose turn it is, and the size of the mover's hand."""
    states = positions.states
    return {
        "card": _cards_of_actions(positions.game)[actions],
        "active": states["active"][rows].astype(np.int64),
        "round": states["turn"][rows] // positions.game.num_players + 1,
        "hand_size": states["hand_sizes"][rows, states["player"][rows]].astype(np.int64),
    }
