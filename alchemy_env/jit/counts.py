"""Questions about up to 64 int8 counts, each answered by one vector comparison. Sets are as in `bits`.

Whatever `size` is, 64 bytes are read. So pass only fields of a record that goes on for at least that long.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from alchemy_env.jit.bits import WORD_BITS
from alchemy_env.jit.compiled import inlined
from alchemy_env.jit.fields import Array
from alchemy_env.jit.memory import _PLAIN_LOOPS, _address, _holds_bytes

BYTE_VALUES = 256
_WORD = ir.IntType(WORD_BITS)
_VECTOR = ir.VectorType(cgutils.int8_t, WORD_BITS)


def _as_vector(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """An array's first bytes, or one number repeated."""
    if isinstance(kind, numba.types.Array):
        address = _address(context, builder, kind, value, cgutils.intp_t(0))
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=1)
    first = builder.insert_element(_VECTOR(None), context.cast(builder, value, kind, numba.int8), cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, WORD_BITS)(None))


@intrinsic  # type: ignore[untyped-decorator]
def _greater(_typing: Any, counts: Any, other: Any, _size: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        sides = (_as_vector(context, builder, *side) for side in zip((counts, other), arguments, strict=False))
        wanted = builder.lshr(_WORD(-1), builder.sub(_WORD(WORD_BITS), arguments[2]))
        return builder.and_(builder.bitcast(builder.icmp_signed(">", *sides), _WORD), wanted)

    fits = _holds_bytes(counts) and (isinstance(other, numba.types.Integer) or _holds_bytes(other))
    return (numba.int64(counts, other, numba.int64), generate) if fits else None


@intrinsic  # type: ignore[untyped-decorator]
def tally_room(_typing: Any) -> Any:
    """A pointer to an int16 for each value of a byte, on the caller's stack, and not yet zeroed."""

    def generate(_context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        return cgutils.alloca_once(builder, ir.IntType(16), BYTE_VALUES)

    return numba.types.CPointer(numba.int16)(), generate


@intrinsic  # type: ignore[untyped-decorator]
def _members(_typing: Any, _set: Any) -> Any:
    return numba.int64(numba.int64), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


@intrinsic  # type: ignore[untyped-decorator]
def _leading_zeros(_typing: Any, _set: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctlz(arguments[0], cgutils.false_bit)

    return numba.int64(numba.int64), generate


@inlined
def largest_member(members: int) -> int:
    """-1 for the empty set."""
    return int(WORD_BITS - 1 - _leading_zeros(members))


@inlined
def exceeding(counts: Array, limits: Array, size: int) -> int:
    """The set of places, among the first `size` (1 to 64), where the count is over its limit."""
    if _PLAIN_LOOPS:
        places = 0
        for place in range(size):
            places |= int(counts[place] > limits[place]) << place
        return places
    return int(_greater(counts, limits, size))


@inlined
def above(counts: Array, limit: int, size: int) -> int:
    """Like `exceeding`, with one limit for all."""
    if _PLAIN_LOOPS:
        places = 0
        for place in range(size):
            places |= int(counts[place] > limit) << place
        return places
    return int(_greater(counts, limit, size))


@inlined
def none_negative(counts: Array, size: int) -> bool:
    return bool(_members(above(counts, -1, size)) == size)


@inlined
def total(counts: Array, size: int) -> int:
    found = np.int16(0)  # a narrow sum lets the compiler add many counts at once
    for place in range(size):
        found = np.int16(found + counts[place])
    return int(found)
