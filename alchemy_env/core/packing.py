"""States without their unused parts, for copying many.

Compiled rules have one record type, with room for the largest table and deck. A copy needs only what this game uses.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from alchemy_env.jit.compiled import inlined, kernel
from alchemy_env.jit.fields import Array
from alchemy_env.jit.memory import copy_bytes


def as_bytes(records: Array) -> Array:
    return records.view(np.int8).reshape(len(records), records.itemsize)


@inlined
def unpack_one(packed: Array, spans: Array, whole: Array) -> None:
    for span in range(len(spans)):
        copy_bytes(whole, spans[span, 0], packed[spans[span, 1] :], spans[span, 2])


@kernel
def _pack(whole: Array, rows: Array, spans: Array, packed: Array) -> None:
    for index, row in enumerate(rows):
        for span in range(len(spans)):
            copy_bytes(packed[index], spans[span, 1], whole[row][spans[span, 0] :], spans[span, 2])


@kernel
def _unpack(packed: Array, rows: Array, spans: Array, whole: Array) -> None:
    for index, row in enumerate(rows):
        unpack_one(packed[min(index, len(packed) - 1)], spans, whole[row])


class Packing:
    """`lengths` gives, for some fields of the record `whole`, how many of their first entries or rows are used."""

    def __init__(self, whole: np.dtype[Any], lengths: Mapping[str, int]) -> None:
        places: Any = whole.fields
        shapes = {name: whole[name].shape for name in places}
        shapes |= {name: (length, *shapes[name][1:]) for name, length in lengths.items()}
        self.dtype = np.dtype([(name, whole[name].base, shape) for name, shape in shapes.items()])
        spans = [[0, 0, 0]]  # each run of bytes: its start in the whole record, its start in the packed one, its length
        for name in places:
            start, packed_start, length = spans[-1]
            if start + length != places[name][1]:
                spans.append([places[name][1], packed_start + length, 0])
            spans[-1][2] += self.dtype[name].itemsize
        self.spans = np.array(spans)

    def pack(self, states: Array, rows: Array) -> Array:
        packed = np.empty(len(rows), self.dtype)
        _pack(as_bytes(states), rows, self.spans, as_bytes(packed))
        return packed

    def unpack(self, packed: Array, states: Array, rows: Array) -> None:
        """Write one packed state to each of `rows`, or the same to all."""
        _unpack(as_bytes(packed), rows, self.spans, as_bytes(states))
