"""Uniformly random legal actions."""

from typing import Any

import numpy as np

from alchemy_env.compiled import inlined, kernel
from alchemy_env.errors import InputError, shown, whole_number
from alchemy_env.fields import NOBODY, Array
from alchemy_env.threads import MAX_THREADS, run_slices

_WORD = 8  # actions that are counted at once
_EVERY_BYTE = 0x0101010101010101
_GUARD_BIT = 6


def sample_legal(action_mask: Array, rng: np.random.Generator, threads: int = 1) -> Any:
    """One legal action for each row of a games × actions mask, or an int for a single mask.

    A row with no legal action, which is a finished game, gets −1. A batch ignores that game's action.
    The choices are the same for any number of `threads`.
    """
    mask = np.asarray(action_mask)
    if mask.ndim not in (1, 2) or mask.dtype.kind not in "biu":
        raise InputError(f"action_mask must be a 1-D or 2-D bool or integer array, not {shown(mask)}")
    if not isinstance(rng, np.random.Generator):
        raise InputError(f"rng must be a numpy.random.Generator, not {shown(rng)}")
    rows = np.ascontiguousarray(np.atleast_2d(mask), np.bool_).view(np.uint8)
    actions = np.empty(len(rows), np.int64)
    threads = whole_number("threads", threads, 1, MAX_THREADS)
    run_slices(_pick_slice, len(rows), threads, rows, rng.random(len(rows)), actions)
    return actions if mask.ndim == 2 else int(actions[0])


@inlined
def _word_at(mask: Array, start: int) -> int:
    """Up to eight entries as the bytes of one number, the first lowest."""
    word = 0
    if start + _WORD <= len(mask):
        for place in range(_WORD):  # compiles to a single load
            word |= int(mask[np.uint64(start + place)]) << (8 * place)
    else:
        for place in range(len(mask) - start):
            word |= int(mask[np.uint64(start + place)]) << (8 * place)
    return word


@inlined
def _byte_sum(word: int) -> int:
    return ((word * _EVERY_BYTE) >> 56) & 0xFF


def _pick_slice(start: int, stop: int, masks: Array, draws: Array, out: Array) -> None:
    _pick(start, stop, masks, draws, out, np.empty(-(-masks.shape[1] // _WORD), np.int64))


@kernel
def _pick(start: int, stop: int, masks: Array, draws: Array, out: Array, legal_before: Array) -> None:
    # It counts instead of searching, since a branch on a mask's entries would be mispredicted.
    for row in range(start, stop):
        mask, count = masks[row], 0
        for word in range(len(legal_before)):
            legal_before[word] = count
            count += _byte_sum(_word_at(mask, word * _WORD))
        if count == 0:
            out[row] = NOBODY
            continue
        rank, chosen = int(draws[row] * count), -1
        for word in range(len(legal_before)):
            chosen += legal_before[word] <= rank
        # Each byte of the product is a running count. One that exceeds the rank borrows its guard bit.
        running = _word_at(mask, chosen * _WORD) * _EVERY_BYTE
        guarded = ((rank - legal_before[chosen]) | (1 << _GUARD_BIT)) * _EVERY_BYTE
        out[row] = chosen * _WORD + _byte_sum((guarded - running) >> _GUARD_BIT & _EVERY_BYTE)
