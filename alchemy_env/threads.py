"""Running slices of a `nogil` kernel on threads. Numba's own `prange` would kill forked children."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any, TypeVar

Result = TypeVar("Result")

MAX_THREADS = 256
# Below this, waking a thread costs more than its slice saves.
MIN_GAMES_PER_THREAD = 512


@cache
def _pool(workers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(workers, thread_name_prefix="alchemy")


if hasattr(os, "register_at_fork"):
    # A forked child inherits the pools but not their threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)


def run_slices(function: Callable[..., Result], count: int, threads: int, *arguments: Any) -> list[Result]:
    """Call `function(start, stop, *arguments)` on slices that cover `range(count)`; the results are in order."""
    slices = min(threads, count // MIN_GAMES_PER_THREAD)
    if slices <= 1:
        return [function(0, count, *arguments)]
    edges = [count * index // slices for index in range(slices + 1)]
    pool = _pool(threads - 1)
    others = [pool.submit(function, edges[index], edges[index + 1], *arguments) for index in range(1, slices)]
    try:
        first = function(0, edges[1], *arguments)
    finally:
        wait(others)
    return [first, *(other.result() for other in others)]
