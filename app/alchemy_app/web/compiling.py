"""How far Numba has come, for the page to show during a first, slow request."""

from functools import cache
from typing import Any

from numba.core import event


class Progress(event.Listener):  # type: ignore[misc]
    """Numba compiles under one lock, so the counts need none."""

    started = finished = 0

    def on_start(self, _event: Any) -> None:
        self.started += 1

    def on_end(self, _event: Any) -> None:
        self.finished += 1


@cache
def compile_progress() -> Progress:
    progress = Progress()
    event.register("numba:compile", progress)
    return progress
