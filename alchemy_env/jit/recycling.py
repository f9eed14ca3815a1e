"""Large output arrays, without the cost of new memory."""

import math
import weakref
from collections import deque
from typing import Any

import numpy as np

from alchemy_env.jit.fields import Array

# From this size, glibc maps new pages for each array, and faulting them in takes as long as a batch's step.
LARGE_BYTES = 32 * 2**20


class Recycler:
    """Makes arrays of one shape and type. A large one's memory is used again when nothing refers to it any more."""

    def __init__(self, shape: tuple[int, ...], dtype: type[np.generic]) -> None:
        self._shape, self._dtype = shape, dtype
        self._is_large = math.prod(shape) * np.dtype(dtype).itemsize >= LARGE_BYTES
        self._spare: deque[Array] = deque(maxlen=1)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._shape, self._dtype)

    def empty(self) -> Array:
        if not self._is_large:
            return np.empty(self._shape, self._dtype)
        block = self._spare.pop() if self._spare else np.empty(self._shape, self._dtype)
        # Views refer to the last array before the memoryview, so `owner` lives as long as any of them.
        owner = np.frombuffer(block.data, self._dtype)
        weakref.finalize(owner, self._spare.append, block)
        return owner.reshape(self._shape)
