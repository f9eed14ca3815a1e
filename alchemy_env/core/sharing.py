"""What keeps an object whole when threads share it."""

import _thread
from typing import Any


class Turns(_thread.RLock):  # type: ignore[misc]
    """A lock for `with`, under which threads take turns. A copy of its owner gets a new one.

    Kernels run without the GIL and check no bounds, so two must never write to one position at once.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return Turns, ()
