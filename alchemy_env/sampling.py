"""Uniformly random legal actions."""

from typing import Any

import numpy as np

from alchemy_env.compiled import inlined, kernel
from alchemy_env.errors import InputError, shown, whole_number
from alchemy_env.fields import NOBODY, Array
from alchemy_env.threads import MAX_THREADS, run_slices

_BLOCK = 8  # actions that are skipped at once
_MAX_ACTIONS = 2**16 - 1  # counting in 16 bits is faster


def sample_legal(action_mask: Array, rng: np.random.Generator, threads: int = 1) -> Any:
    """One legal action for each row of a games × actions mask, or an int for a single mask.

    A row with no legal action, which is a finished game, gets −1. A batch ignores that game's action.
    The choices are the same for any number of `threads`.
    """
    mask = np.asarray(action_mask)
    if mask.ndim not in (1, 2) or mask.dtype.kind not in "biu":
        raise InputError(f"action_mask must be a 1-D or 2-D bool or integer array, not {shown(mask)}")
    if mask.shape[-1] > _MAX_ACTIONS:
        raise InputError(f"action_mask can have at most {_MAX_ACTIONS} actions, not {mask.shape[-1]}")
    if not isinstance(rng, np.random.Generator):
        raise InputError(f"rng must be a numpy.random.Generator, not {shown(rng)}")
    rows = np.ascontiguousarray(np.atleast_2d(mask), np.bool_)
    actions = np.empty(len(rows), np.int64)
    run_slices(_pick, len(rows), whole_number("threads", threads, 1, MAX_THREADS), rows, rng.random(len(rows)), actions)
    return actions if mask.ndim == 2 else int(actions[0])


@inlined
def _count(mask: Array, size: int) -> int:
    total = np.uint16(0)
    for action in range(size):
        total = np.uint16(total + mask[action])
    return int(total)


@kernel
def _pick(start: int, stop: int, masks: Array, draws: Array, out: Array) -> None:
    size = masks.shape[1]
    for row in range(start, stop):
        mask = masks[row]
        count = _count(mask, size)
        to_skip, action = int(draws[row] * count), 0
        while action + _BLOCK < size:
            in_block = _count(mask[action:], _BLOCK)
            if in_block > to_skip:
                break
            to_skip -= in_block
            action += _BLOCK
        block = mask[action:]
        for place in range(min(_BLOCK, len(block))):
            # No early exit: that branch would be mispredicted.
            to_skip -= block[place]
            action += to_skip >= 0
        out[row] = action if count else NOBODY
