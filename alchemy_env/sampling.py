"""Uniformly random legal actions."""

from typing import Any

import numpy as np

from alchemy_env.bits import WORD_BITS, member_at, size_of
from alchemy_env.compiled import kernel
from alchemy_env.errors import InputError, shown, whole_number
from alchemy_env.fields import NOBODY, Array
from alchemy_env.memory import read_flags
from alchemy_env.threads import MAX_THREADS, run_slices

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
    rows = np.ascontiguousarray(np.atleast_2d(mask), np.bool_)
    actions = np.empty(len(rows), np.int64)
    threads = whole_number("threads", threads, 1, MAX_THREADS)
    run_slices(_pick, len(rows), threads, rows.ravel(), rows.shape[1], rng.random(len(rows)), actions)
    return actions if mask.ndim == 2 else int(actions[0])


@kernel
def _pick(start: int, stop: int, masks: Array, width: int, draws: Array, out: Array) -> None:
    # It counts instead of searching, since a branch on a mask's entries would be mispredicted.
    for row in range(max(start, 0), stop):
        count = legal = 0
        for first in range(0, width, _GROUP):
            legal = read_flags(masks, row * width + first, min(_GROUP, width - first))
            count += size_of(legal)
        rank, first = int(draws[row] * count), 0
        if width > _GROUP:
            before = skipped = 0
            for group in range(0, width - _GROUP, _GROUP):
                before += size_of(read_flags(masks, row * width + group, _GROUP))
                first, skipped = (group + _GROUP, before) if before <= rank else (first, skipped)
            legal, rank = read_flags(masks, row * width + first, min(_GROUP, width - first)), rank - skipped
        out[row] = first + member_at(legal, rank) if count else NOBODY
