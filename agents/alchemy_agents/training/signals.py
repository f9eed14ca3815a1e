"""Signals that wait for the end of an update, so that no checkpoint catches one half done."""

import signal
import threading
from collections.abc import Iterable
from typing import Any, Self

# Ctrl-C, a closed terminal, and what schedulers such as Slurm send before they kill a job.
_HELD = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")]


class HeldSignals:
    """In this block they are only noted, but for a second Ctrl-C. Those that nobody takes are raised at its end."""

    def __enter__(self) -> Self:
        self._noted: list[int] = []
        self._hold()
        return self

    def __exit__(self, *_: object) -> None:
        self._release(self.take())

    def _hold(self) -> None:
        is_main = threading.current_thread() is threading.main_thread()  # only it may set a handler
        held = [each for each in _HELD if is_main and signal.getsignal(each) not in (signal.SIG_IGN, None)]
        self._handlers: dict[int, Any] = {number: signal.signal(number, self._note) for number in held}

    def _release(self, numbers: Iterable[int]) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        for number in dict.fromkeys(numbers):
            signal.raise_signal(number)

    def _note(self, number: int, _frame: object) -> None:
        self._noted.append(number)
        if number == signal.SIGINT:
            signal.signal(number, self._handlers[number])

    def take(self) -> list[int]:
        """Those that have come since the last call."""
        taken, self._noted = self._noted, []
        return taken

    def deliver(self, numbers: Iterable[int]) -> None:
        """Let them take their course. If the program's own handlers return, later ones are held again."""
        self._release([*numbers, *self.take()])
        self._hold()
