"""Uniformly random legal actions."""

from typing import Any

import numpy as np

from alchemy_env.errors import InputError, shown, whole_number
from alchemy_env.jit.bits import WORD_BITS, member_at, size_of
from alchemy_env.jit.compiled import inlined, kernel
from alchemy_env.jit.fields import NOBODY, Array
from alchemy_env.jit.memory import read_flags
from alchemy_env.jit.threads import FIRST_PASS, MAX_THREADS, SECOND_PASS, next_rows, share_rows

# Actions that are read at once. One short of a word, so that their set is never a negative number.
_GROUP = WORD_BITS - 1
# Drawing and picking one action takes as long as a batch's step takes over this many bytes.
_LOAD_OF_A_PICK = 50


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
    ranks, actions = np.empty(count, np.int64), np.empty(count, np.int64)
    arrays = rows.ravel(), width, sets, draws, ranks, actions
    share_rows(
        _sample, rows.nbytes + count * _LOAD_OF_A_PICK, threads, *arrays, meanwhile=lambda: rng.random(out=draws)
    )
    return actions if mask.ndim == 2 else int(actions[0])


@inlined
def _read_sets(masks: Array, width: int, sets: Array, start: int, stop: int) -> None:
    for group in range(len(sets)):
        first = group * _GROUP
        for row in range(max(start, 0), stop):  # the max shows the compiler that no index is negative
            sets[group, row] = read_flags(masks, row * width + first, min(_GROUP, width - first))


@inlined
def _pick(sets: Array, start: int, draws: Array, ranks: Array, out: Array) -> None:
    """For the rows from `start` on, take the legal action that lies the share `draws[row]` of the way through them."""
    # It counts instead of searching, with the rows innermost, so that the compiler can take several rows at once.
    for row in range(len(out)):
        ranks[row], out[row] = 0, NOBODY
    for group in range(len(sets)):
        legal = sets[group, start:]
        for row in range(len(out)):
            ranks[row] += size_of(legal[row])
    for row in range(len(out)):
        ranks[row] = draws[row] * ranks[row]
    for group in range(len(sets)):
        legal = sets[group, start:]
        for row in range(len(out)):
            rank, size = ranks[row], size_of(legal[row])
            if (rank >= 0) & (rank < size):
                out[row] = group * _GROUP + member_at(legal[row], rank)
            ranks[row] = rank - size


@kernel
def _sample(
    board: Array, worker: int, masks: Array, width: int, sets: Array, draws: Array, ranks: Array, out: Array
) -> None:
    current, start, stop = next_rows(board, worker, len(out))
    while current == FIRST_PASS:
        _read_sets(masks, width, sets, start, stop)
        current, start, stop = next_rows(board, worker, len(out))
    while current == SECOND_PASS:
        _pick(sets, start, draws[start:stop], ranks[start:stop], out[start:stop])
        current, start, stop = next_rows(board, worker, len(out))
