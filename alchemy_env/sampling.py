"""Uniformly random legal actions."""

from typing import Any

import numpy as np

from alchemy_env.compiled import inlined, kernel
from alchemy_env.errors import InputError, shown
from alchemy_env.fields import NOBODY, Array

_BLOCK = 32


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
    pick = _pick if rows.shape[1] < 3 * _BLOCK else _pick_in_wide
    pick(rows, rng.random(len(rows)), np.empty(rows.shape[1] + 1, np.int32), actions)
    return actions if mask.ndim == 2 else int(actions[0])


@inlined
def _nth_legal(mask: Array, size: int, fraction: float, skip: int, candidates: Array) -> int:
    """Of the first `size` entries, the legal one `skip` places past that `fraction` of them."""
    count = np.uint64(0)
    for action in range(size):
        # Always write, and keep the entry only if it is legal: a branch here would be mispredicted.
        candidates[count] = action
        count += np.uint64(mask[action])
    return candidates[int(fraction * count) + skip] if count else NOBODY


@kernel
def _pick(masks: Array, draws: Array, candidates: Array, out: Array) -> None:
    for row in range(len(masks)):
        out[row] = _nth_legal(masks[row], masks.shape[1], draws[row], 0, candidates)


@kernel
def _pick_in_wide(masks: Array, draws: Array, candidates: Array, out: Array) -> None:
    """The same choice as `_pick`. It counts whole blocks with vector sums, and lists only one of them."""
    blocks = masks.shape[1] // _BLOCK
    for row in range(len(masks)):
        mask, total = masks[row], 0
        for block in range(blocks):
            part, count = mask[block * _BLOCK :], np.uint8(0)
            for place in range(_BLOCK):
                count = np.uint8(count + np.uint8(part[place]))
            total += int(count)
            candidates[block] = total
        rest = mask[blocks * _BLOCK :]
        for place in range(len(rest)):
            total += rest[place]
        wanted, start, before = int(draws[row] * total), 0, 0
        for block in range(blocks):
            passed = candidates[block] <= wanted
            start, before = start + passed * _BLOCK, max(before, passed * candidates[block])
        found = _nth_legal(mask[start:], min(_BLOCK, len(mask) - start), 0.0, wanted - before, candidates)
        out[row] = start + found if total else NOBODY
