"""Named parts of a flat array: the one description behind spaces, `*_layout` and the docs' tables."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from alchemy_env.errors import InputError, shown
from alchemy_env.jit.compiled import inlined
from alchemy_env.jit.fields import Array


@dataclass(frozen=True)
class Part:
    name: str
    shape: tuple[int, ...]
    meaning: str
    high: int = 1
    low: int = 0
    unit: int = 1  # a typical size of its values; networks divide by it

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Layout:
    """An int8 array made of `parts`, end to end."""

    def __init__(self, parts: Iterable[Part]) -> None:
        self.parts = tuple(parts)
        self.slices = consecutive_slices({part.name: part.size for part in self.parts})
        self.size = sum(part.size for part in self.parts)

    def per_entry(self, attribute: str) -> Array:
        """`low`, `high` or `unit` for each entry of the array."""
        values = [getattr(part, attribute) for part in self.parts]
        return np.repeat(values, [part.size for part in self.parts]).astype(np.int8)

    def space(self, dtype: Any = np.int8) -> Box:
        """`dtype` is int8, or a wider type for the same numbers."""
        try:
            kind = np.dtype(dtype)
        except TypeError:
            kind = np.dtype(object)
        if dtype is None or kind.kind not in "if":
            raise InputError(f"dtype must be np.int8 or a wider type such as np.float32, not {shown(dtype)}")
        return Box(self.per_entry("low").astype(kind), self.per_entry("high").astype(kind), dtype=kind.type)

    def split(self, array: Array) -> dict[str, Array]:
        """The parts of an array, or of a batch of them, each in its own shape."""
        lead = array.shape[:-1]
        return {part.name: array[..., self.slices[part.name]].reshape(lead + part.shape) for part in self.parts}


def consecutive_slices(sizes: Mapping[str, int]) -> dict[str, slice]:
    ends = accumulate(sizes.values())
    return {name: slice(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)}


CLOCK = Part(
    "clock",
    (3,),
    "Turns ended and turns left, each capped at 127; the share of the limit used, in percent",
    high=127,
    unit=127,
)


@inlined
def write_clock(out: Array, at: int, turn: int, limit: int) -> None:
    out[at] = min(turn, 127)
    out[at + 1] = min(limit - turn, 127)
    out[at + 2] = np.uint32(100 * turn) // np.uint32(limit)
