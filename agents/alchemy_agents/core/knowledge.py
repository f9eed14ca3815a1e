"""A game's compiled heuristics: its scripted players, and the value of a position."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from alchemy_env.jit.fields import Array


class Knowledge(NamedTuple):
    """The functions are jitable. They take a state, a setup, and a length-1 array of `workspace` records."""

    workspace: np.dtype[Any]
    styles: tuple[str, ...]  # the scripted players, greedy first
    # (spare states, legal, stream, style): an action. It may depend only on what the mover sees.
    advise: Callable[[Any, Any, Array, Array, Array, Array, int], int]
    # (out): each seat's heuristic value from -1 to 1, by what that seat sees.
    heuristic_value: Callable[[Any, Any, Array, Array], None]
    # Then a trained policy draws its actions, since a fixed choice can be read and can deadlock.
    hides_cards: bool = True
    playout_steps: int = 0  # greedy decisions that search plays before it evaluates a leaf
    greedy_prior: float = 0.0  # the share of search's prior that goes to greedy's move
    exploration: float = 1.0  # search's PUCT constant
