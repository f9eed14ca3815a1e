"""Sharing the rows of a `nogil` kernel among threads. Numba's own `prange` would kill forked children.

Each worker starts on its own slice of the rows and then helps with the others', so nobody waits for a thread
that wakes late. They keep count on a board, which has one line for each worker.
"""

import atexit
import os
import threading
from collections.abc import Callable
from functools import cache, partial
from queue import SimpleQueue
from typing import Any

import numpy as np

from alchemy_env.compiled import inlined
from alchemy_env.fields import Array
from alchemy_env.memory import add_atomically

MAX_THREADS = 256
# Below this, waking a thread costs more than its slice saves.
MIN_BYTES_PER_THREAD = 1_300_000
_ROWS_AT_ONCE = 256
# The caller looks this often for the last rows before it sleeps, since waking would take longer than they do.
_LOOKS = 50_000
# A worker's line of the board counts the rows handed out from its slice, the slices that it has found empty and the
# rows that it has done. The caller's line also has the rows of all workers that have stopped, and whether that is all.
_HANDED_OUT, _SLICES_SPENT, _DONE, _REPORTED, _ALL_DONE = range(5)
_LINE_LENGTH = 16  # so that no two workers count in one cache line

_Outcomes = SimpleQueue[Exception | None]


class _Helper:
    """A thread that takes jobs. `ThreadPoolExecutor` would finish its futures under the GIL, as the caller needs it."""

    def __init__(self) -> None:
        self.jobs: SimpleQueue[tuple[Callable[[], object], _Outcomes]] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="alchemy", daemon=True)
        self._thread.start()
        # A thread that woke late may still be in a kernel, whose code Python frees as it exits.
        atexit.register(self._wait_until_idle)

    def _serve(self) -> None:
        while True:
            self._run(*self.jobs.get())  # in a call, so that an idle thread holds on to no arrays

    @staticmethod
    def _run(work: Callable[[], object], outcomes: _Outcomes) -> None:
        try:
            work()
        except Exception as error:
            outcomes.put(error)
        else:
            outcomes.put(None)

    def _wait_until_idle(self) -> None:
        if self._thread.is_alive():
            outcomes: _Outcomes = SimpleQueue()
            self.jobs.put((tuple, outcomes))
            outcomes.get()


@cache
def _helper(worker: int) -> _Helper:
    return _Helper()


if hasattr(os, "register_at_fork"):
    # A forked child inherits the helpers but not their threads.
    os.register_at_fork(after_in_child=_helper.cache_clear)


def share_rows(
    kernel: Callable[..., None], load: int, threads: int, *arguments: Any, meanwhile: Callable[[], object] = tuple
) -> None:
    """Call `kernel(board, worker, *arguments)` on each thread. It must call `next_rows` until that gives none.

    `load` is the size in bytes of all its rows. The calling thread runs `meanwhile` before it joins the others.
    """
    workers = max(1, min(threads, load // MIN_BYTES_PER_THREAD))
    board = np.zeros((workers, _LINE_LENGTH), np.int64)
    outcomes: _Outcomes = SimpleQueue()
    for worker in range(1, workers):
        _helper(worker).jobs.put((partial(kernel, board, worker, *arguments), outcomes))
    try:
        meanwhile()
        kernel(board, 0, *arguments)
    finally:
        if not board[0, _ALL_DONE]:
            for error in [outcomes.get() for _ in range(1, workers)]:
                if error:
                    raise error


@inlined
def next_rows(board: Array, worker: int, count: int, finished: int) -> tuple[int, int]:
    """Report how many rows the worker has just finished, and get the start and stop of its next ones."""
    workers, mine = len(board), board[worker]
    mine[_DONE] += finished
    while mine[_SLICES_SPENT] < workers:
        owner = (worker + mine[_SLICES_SPENT]) % workers
        start = count * owner // workers + add_atomically(board[owner], _HANDED_OUT, _ROWS_AT_ONCE)
        stop = min(start + _ROWS_AT_ONCE, count * (owner + 1) // workers)
        if start < stop:
            return start, stop
        mine[_SLICES_SPENT] += 1
    add_atomically(board[0], _REPORTED, mine[_DONE])
    if worker == 0:
        for _ in range(_LOOKS):
            if add_atomically(mine, _REPORTED, 0) == count:
                mine[_ALL_DONE] = True
                break
    return 0, 0
