"""What compiled code needs and Numba lacks: moving many bytes at once, prefetching and an atomic counter.

With `NUMBA_BOUNDSCHECK=1` the bytes move in plain loops instead, so that their indices are checked.
"""

import sys
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from alchemy_env.jit.bits import WORD_BITS
from alchemy_env.jit.compiled import inlined
from alchemy_env.jit.fields import Array

_CACHE_LINE = 64
_FLAGS_A_STORE = 16
# The vector code takes the first entry for the lowest bit, which only a little-endian machine does.
_PLAIN_LOOPS = bool(numba.config.BOUNDSCHECK or sys.byteorder == "big")


def _holds_bytes(array: Any) -> bool:
    return array.layout == "C" and array.dtype in (numba.int8, numba.boolean)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.gep(builder.bitcast(data, cgutils.voidptr_t), [offset])


@intrinsic  # type: ignore[untyped-decorator]
def _memcpy(_typing: Any, target: Any, start: Any, source: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        to = _address(context, builder, target, *arguments[:2])
        origin = _address(context, builder, source, arguments[2], cgutils.intp_t(0))
        cgutils.raw_memcpy(builder, to, origin, arguments[3], 1)

    if _holds_bytes(target) and _holds_bytes(source):
        return numba.void(target, numba.intp, source, numba.intp), generate
    return None


@inlined
def copy_bytes(target: Array, start: int, source: Array, count: int) -> int:
    """Copy `count` bytes to `target[start:]` and return where they end."""
    if _PLAIN_LOOPS:
        for index in range(count):
            target[start + index] = source[index]
    else:
        _memcpy(target, start, source, count)
    return start + count


@inlined
def copy_rows(target: Array, source: Array, start: int, stop: int) -> None:
    """Copy a range of rows between two tables of bytes that have one shape."""
    if _PLAIN_LOOPS:
        for row in range(start, stop):
            copy_bytes(target[row], 0, source[row], source.shape[1])
    else:
        _memcpy(target[start:stop], 0, source[start:stop], (stop - start) * source.shape[1])


@intrinsic  # type: ignore[untyped-decorator]
def _store_flags(_typing: Any, target: Any, start: Any, _bits: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        bits = builder.trunc(arguments[2], ir.IntType(_FLAGS_A_STORE))
        flags = builder.bitcast(bits, ir.VectorType(cgutils.bool_t, _FLAGS_A_STORE))
        entries = builder.zext(flags, ir.VectorType(cgutils.int8_t, _FLAGS_A_STORE))
        to = _address(context, builder, target, *arguments[:2])
        builder.store(entries, builder.bitcast(to, entries.type.as_pointer()), align=1)

    return (numba.void(target, numba.intp, numba.int64), generate) if _holds_bytes(target) else None


@inlined
def write_flags(target: Array, start: int, bits: int, count: int) -> None:
    """Write the lowest `count` bits to `target[start:]`, one entry a bit."""
    if _PLAIN_LOOPS or count < _FLAGS_A_STORE:
        for index in range(count):
            target[start + index] = bits >> index & 1
    else:
        last = count - _FLAGS_A_STORE
        for index in range(0, last, _FLAGS_A_STORE):
            _store_flags(target, start + index, bits >> index)
        _store_flags(target, start + last, bits >> last)


@intrinsic  # type: ignore[untyped-decorator]
def _load_flags(_typing: Any, source: Any, _start: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(cgutils.int8_t, WORD_BITS)
        origin = builder.bitcast(_address(context, builder, source, *arguments), vector.as_pointer())
        flags = builder.icmp_unsigned("!=", builder.load(origin, align=1), vector(None))
        return builder.bitcast(flags, ir.IntType(WORD_BITS))

    return (numba.int64(source, numba.intp), generate) if _holds_bytes(source) else None


@inlined
def read_flags(source: Array, start: int, count: int) -> int:
    """The set of the non-zero entries among at most 63 of a flat array, with `source[start]` as bit 0."""
    if _PLAIN_LOOPS or start + WORD_BITS > len(source):
        bits = 0
        for index in range(count):
            bits |= int(source[start + index] != 0) << index
        return bits
    return int(_load_flags(source, start)) & ~(-1 << count)


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_typing: Any, array: Any, _offset: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        address = _address(context, builder, array, *arguments)
        hints = [cgutils.int32_t(hint) for hint in (1, 3, 1)]  # for writing, into the nearest cache, as data
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(hint.type for hint in hints)])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind), [address, *hints])

    return numba.void(array, numba.intp), generate


@inlined
def prefetch(array: Array, start: int, count: int) -> None:
    """Start loading `count` bytes of the array's memory into the cache. A hint, so any range is safe."""
    if not _PLAIN_LOOPS:
        for offset in range(start, start + count, _CACHE_LINE):
            _prefetch(array, offset)


@intrinsic  # type: ignore[untyped-decorator]
def _atomic_add(_typing: Any, counters: Any, _index: Any, _amount: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        data = context.make_array(counters)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", builder.gep(data, [arguments[1]]), arguments[2], "acq_rel")

    return (numba.int64(counters, numba.intp, numba.int64), generate) if counters == numba.int64[::1] else None


@inlined
def add_atomically(counters: Array, index: int, amount: int) -> int:
    """Add to an int64 that other threads add to as well, and return what it was before."""
    return int(_atomic_add(counters, index, amount))
