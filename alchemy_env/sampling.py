"""Uniformly random legal actions."""

from typing import Any

import numpy as np

from alchemy_env.compiled import kernel
from alchemy_env.errors import InputError, shown
from alchemy_env.fields import NOBODY, Array


def sample_legal(action_mask: Array, rng: np.random.Generator) -> Any:
    """One legal action for each row of a games × actions mask, or an int for a single mask.

    A row with no legal action, which is a finished game, gets −1. A batch ignores that game's action.
    """
    mask = np.asarray(action_mask)
    if mask.ndim not in (1, 2) or mask.dtype.kind not in "biu":
        raise InputError(f"action_mask must be a 1-D or 2-D bool or integer array, not {shown(mask)}")
    if not isinstance(rng, np.random.Generator):
        raise InputError(f"rng must be a numpy.random.Generator, not {shown(rng)}")
    rows = np.ascontiguousarray(np.atleast_2d(mask), np.bool_)
    actions = np.empty(len(rows), np.int64)
    _pick(rows, rng.random(len(rows)), np.empty(rows.shape[1] + 1, np.int32), actions)
    return actions if mask.ndim == 2 else int(actions[0])


@kernel
def _pick(masks: Array, draws: Array, candidates: Array, out: Array) -> None:
    for row in range(len(masks)):
        count = np.uint64(0)
        for action in range(masks.shape[1]):
            # Always write, and keep the entry only if it is legal: a branch here would be mispredicted.
            candidates[count] = action
            count += np.uint64(masks[row, action])
        out[row] = candidates[int(draws[row] * count)] if count else NOBODY
