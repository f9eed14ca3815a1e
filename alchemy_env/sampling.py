"""Uniformly random legal actions."""

from typing import Any

import numpy as np

from alchemy_env.bits import WORD_BITS, member_at, size_of
from alchemy_env.compiled import kernel
from alchemy_env.errors import InputError, shown, whole_number
from alchemy_env.fields import NOBODY, Array
from alchemy_env.memory import read_flags
from alchemy_env.threads import MAX_THREADS, next_rows, share_rows

# Actions that are read at once. One short of a word, so that their set is never a negative number.
_GROUP = WORD_BITS - 1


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
    threads = whole_number("threads", threads, 1, MAX_THREADS)
    rows = np.ascontiguousarray(np.atleast_2d(mask), np.bool_)
    count, width = rows.shape
    sets, draws = np.empty((-(-width // _GROUP), count), np.int64), np.empty(count)
    share_rows(_read_sets, rows.nbytes, threads, rows.ravel(), width, sets, meanwhile=lambda: rng.random(out=draws))
    actions = np.empty(count, np.int64)
    _pick(sets, draws, np.zeros(count, np.int64), actions)
    return actions if mask.ndim == 2 else int(actions[0])


@kernel
def _read_sets(board: Array, worker: int, masks: Array, width: int, sets: Array) -> None:
    start, stop = next_rows(board, worker, sets.shape[1], 0)
    while start < stop:
        for group in range(len(sets)):
            first = group * _GROUP
            for row in range(max(start, 0), stop):  # the max shows the compiler that no index is negative
                sets[group, row] = read_flags(masks, row * width + first, min(_GROUP, width - first))
        start, stop = next_rows(board, worker, sets.shape[1], stop - start)


@kernel
def _pick(sets: Array, draws: Array, ranks: Array, out: Array) -> None:
    """Take the legal action that lies the share `draws[row]` of the way through each row's. `ranks` starts as zeros."""
    # It counts instead of searching, with the rows innermost, so that the compiler can take several rows at once.
    for group in range(len(sets)):
        for row in range(len(out)):
            ranks[row] += size_of(sets[group, row])
    for row in range(len(out)):
        ranks[row] = draws[row] * ranks[row]
        out[row] = NOBODY
    for group in range(len(sets)):
        for row in range(len(out)):
            legal, rank = sets[group, row], ranks[row]
            if (rank >= 0) & (rank < size_of(legal)):
                out[row] = group * _GROUP + member_at(legal, rank)
            ranks[row] = rank - size_of(legal)
