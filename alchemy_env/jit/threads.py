"""Sharing the rows of a `nogil` kernel among threads. Numba's own `prange` would kill forked children.

A kernel passes over its rows twice, since waking the threads for a second kernel would cost as much as a light pass.
In each pass, a worker starts on its own slice of the rows and then helps with the others', so nobody waits for a
thread that wakes late. They keep count on a board, which has one line for each worker.
"""

import atexit
import os
import threading
from collections.abc import Callable
from functools import cache, partial
from queue import SimpleQueue
from typing import Any

import numpy as np

from alchemy_env.jit.compiled import inlined
from alchemy_env.jit.fields import Array
from alchemy_env.jit.memory import add_atomically

MAX_THREADS = 256
# Below this, waking a thread costs more than its slice saves.
MIN_BYTES_PER_THREAD = 1_300_000
_ROWS_AT_ONCE = 256
FIRST_PASS, SECOND_PASS, STOP = range(3)
# A worker looks this often for the end of a pass before it gives up, since waking would take longer than the last rows.
_LOOKS = 50_000
# A worker's line of the board has its pass, the slices that it has found empty in that pass, and the rows it has taken.
_PASS, _SLICES_SPENT, _TAKEN = range(3)
# One entry a pass: the rows handed out from the worker's slice and, on the caller's line, the rows reported as done.
_HANDED_OUT, _REPORTED = 3, 5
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
    """Call `kernel(board, worker, *arguments)` on each thread. It must call `next_rows` until that says STOP.

    `load` is the size in bytes of all its rows. The calling thread runs `meanwhile` before it joins the others.
    The second pass starts when that and the whole first pass are done.
    """
    workers = max(1, min(threads, load // MIN_BYTES_PER_THREAD))
    board = np.zeros((workers, _LINE_LENGTH), np.int64)
    outcomes: _Outcomes = SimpleQueue()
    for worker in range(1, workers):
        _helper(worker).jobs.put((partial(kernel, board, worker, *arguments), outcomes))
    meanwhile()
    kernel(board, 0, *arguments)
    while board[0, _PASS] != STOP:
        # A helper is slow with the rows in its hands. Sleep until one leaves, and look again.
        if error := outcomes.get():
            raise error
        kernel(board, 0, *arguments)


@inlined
def _pass_ends_soon(board: Array, current: int, count: int) -> bool:
    looks = 0
    # The caller reports one row too many, so that no pass ends without it.
    while add_atomically(board[0], _REPORTED + current, 0) <= count:
        looks += 1
        if looks == _LOOKS:
            return False
    return True


@inlined
def next_rows(board: Array, worker: int, count: int) -> tuple[int, int, int]:
    """The pass, start and stop of a worker's next rows. Asking says that it has done its last ones."""
    workers, mine = len(board), board[worker]
    while mine[_PASS] != STOP:
        current = mine[_PASS]
        while mine[_SLICES_SPENT] < workers:
            owner = (worker + mine[_SLICES_SPENT]) % workers
            start = count * owner // workers + add_atomically(board[owner], _HANDED_OUT + current, _ROWS_AT_ONCE)
            stop = min(start + _ROWS_AT_ONCE, count * (owner + 1) // workers)
            if start < stop:
                mine[_TAKEN] += stop - start
                return current, start, stop
            mine[_SLICES_SPENT] += 1
            if mine[_SLICES_SPENT] == workers:
                add_atomically(board[0], _REPORTED + current, mine[_TAKEN] + (worker == 0))
        if (worker != 0 and current == SECOND_PASS) or not _pass_ends_soon(board, current, count):
            break
        mine[_PASS], mine[_SLICES_SPENT], mine[_TAKEN] = current + 1, 0, 0
    return STOP, 0, 0
