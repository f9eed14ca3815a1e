"""Small networks, evaluated inside compiled loops by adding the rows of their active inputs.

Every sum is taken in one fixed order, without fused operations, so every machine computes the same bits.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from alchemy_env.jit.compiled import inlined, jitable
from alchemy_env.jit.fields import Array

_LANES = 32
_BLOCK = 64  # first-layer units whose signs fit one word
_CACHE_LINE = 64


class Layers(NamedTuple):
    """Two hidden layers, padded with zeros to whole vectors. The last row of a table is its bias."""

    first: Array  # (inputs + 2) × first width
    second: Array  # (first width + 1) × second width
    last: Array  # second width + 1


class Scratch(NamedTuple):
    rows: Array  # the active inputs, and later the active units
    ones: Array
    scales: Array  # the active units' outputs
    sums: Array


def _aligned_zeros(rows: int, columns: int) -> Array:
    """A vector that straddles two cache lines takes twice as long to load."""
    memory = np.zeros(rows * columns + _CACHE_LINE, np.float32)
    start = -memory.ctypes.data % _CACHE_LINE // memory.itemsize
    return memory[start : start + rows * columns].reshape(rows, columns)


def table_of(weight: Array, bias: Array | None = None, inputs: int = 0, lanes: int = _LANES) -> Array:
    """A `torch.nn.Linear` layer as a row for each of at least `inputs` inputs, and then its bias."""
    outputs, given = weight.shape
    table = _aligned_zeros(max(given, inputs) + 1, -(-outputs // lanes) * lanes)
    table[:given, :outputs] = weight.T
    table[-1, :outputs] = 0 if bias is None else bias
    return table


def pack(tensors: Mapping[str, Any], prefix: str = "") -> Layers:
    """From the weights and biases of three `torch.nn.Linear` layers named first, second and last.

    The first table has a row of zeros before its bias, which stands for no input.
    """
    tables: list[Array] = []
    for name in Layers._fields:
        weight, bias = (np.asarray(tensors[f"{prefix}{name}.{part}"]) for part in ("weight", "bias"))
        shape = (tables[-1].shape[1], _LANES) if tables else (weight.shape[1] + 1, _BLOCK)
        tables.append(table_of(weight, bias, *shape))
    return Layers(tables[0], tables[1], tables[2][:, 0].copy())


def scratch_for(tables: Iterable[Array]) -> Scratch:
    size = max(max(table.shape) for table in tables)
    return Scratch(np.zeros(size, np.int64), np.ones(size, np.float32), *np.zeros((2, size), np.float32))


def _spread(builder: Any, number: Any) -> Any:
    single = builder.insert_element(ir.VectorType(ir.FloatType(), _LANES)(None), number, cgutils.int32_t(0))
    return builder.shuffle_vector(single, single, ir.VectorType(cgutils.int32_t, _LANES)(None))


@intrinsic  # type: ignore[untyped-decorator]
def _add_rows(_typing: Any, table: Any, _column: Any, rows: Any, scales: Any, _count: Any, out: Any) -> Any:
    """One vector of `out` as the bias plus the scaled rows. Numba's own loops would keep the sum in memory."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        weights, indices, factors, target = (
            context.make_array(signature.args[index])(context, builder, arguments[index]) for index in (0, 2, 3, 5)
        )
        column, count, vector = arguments[1], arguments[4], ir.VectorType(ir.FloatType(), _LANES)
        height, width = cgutils.unpack_tuple(builder, weights.shape)

        def vector_at(array: Any, start: Any) -> Any:
            return builder.bitcast(builder.gep(array.data, [builder.add(start, column)]), vector.as_pointer())

        def load_row(row: Any) -> Any:
            return builder.load(vector_at(weights, builder.mul(row, width)), align=4)

        total = cgutils.alloca_once_value(builder, load_row(builder.sub(height, height.type(1))))
        with cgutils.for_range(builder, count) as loop:
            row, factor = (builder.load(builder.gep(each.data, [loop.index])) for each in (indices, factors))
            builder.store(
                builder.fadd(builder.load(total), builder.fmul(_spread(builder, factor), load_row(row))), total
            )
        builder.store(builder.load(total), vector_at(target, column.type(0)), align=4)

    return numba.void(table, numba.intp, rows, scales, numba.intp, out), generate


@intrinsic  # type: ignore[untyped-decorator]
def _changed_output(
    _typing: Any, first: Any, second: Any, last: Any, _column: Any, sums: Any, _on: Any, _off: Any, units: Any
) -> Any:
    """What one vector of the second layer adds to the output, with one input more and one fewer than in `sums`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        firsts, seconds, lasts, base, room = (
            context.make_array(signature.args[index])(context, builder, arguments[index]) for index in (0, 1, 2, 4, 7)
        )
        column, on, off, word = arguments[3], arguments[5], arguments[6], ir.IntType(_BLOCK)
        block, vector = (ir.VectorType(ir.FloatType(), size) for size in (_BLOCK, _LANES))
        width, (height, second_width) = (
            builder.extract_value(firsts.shape, 1),
            cgutils.unpack_tuple(builder, seconds.shape),
        )

        def at(array: Any, start: Any, offset: Any, kind: Any) -> Any:
            return builder.bitcast(builder.gep(array.data, [builder.add(start, offset)]), kind.as_pointer())

        def second_row(row: Any) -> Any:
            return builder.load(at(seconds, builder.mul(row, second_width), column, vector), align=4)

        total = cgutils.alloca_once_value(builder, second_row(builder.sub(height, word(1))))
        active = cgutils.alloca_once(builder, word)
        with cgutils.for_range_slice(builder, word(0), width, word(_BLOCK)) as (start, _):
            added, taken = (
                builder.load(at(firsts, builder.mul(row, width), start, block), align=4) for row in (on, off)
            )
            values = builder.fadd(builder.load(at(base, word(0), start, block), align=4), builder.fsub(added, taken))
            builder.store(values, at(room, word(0), start, block), align=4)
            builder.store(builder.bitcast(builder.fcmp_ordered(">", values, block(None)), word), active)
            with cgutils.for_range(builder, builder.ctpop(builder.load(active))):
                left = builder.load(active)
                builder.store(builder.and_(left, builder.sub(left, word(1))), active)
                unit = builder.add(start, builder.cttz(left, cgutils.true_bit))
                scaled = builder.fmul(_spread(builder, builder.load(builder.gep(room.data, [unit]))), second_row(unit))
                builder.store(builder.fadd(builder.load(total), scaled), total)
        hidden = builder.load(total)
        hidden = builder.select(builder.fcmp_ordered(">", hidden, vector(None)), hidden, vector(None))
        terms = builder.fmul(hidden, builder.load(at(lasts, word(0), column, vector), align=4))
        while (half := terms.type.count // 2) > 0:
            lanes = (ir.VectorType(cgutils.int32_t, half)(list(range(each, each + half))) for each in (0, half))
            terms = builder.fadd(*(builder.shuffle_vector(terms, terms, each) for each in lanes))
        return builder.extract_element(terms, cgutils.int32_t(0))

    return numba.float32(first, second, last, numba.int64, sums, numba.int64, numba.int64, units), generate


@inlined
def add_inputs(table: Array, scratch: Scratch, count: int, out: Array) -> None:
    """A layer's sums for the inputs in `scratch.rows[:count]`."""
    for column in range(0, table.shape[1], _LANES):
        _add_rows(table, column, scratch.rows, scratch.ones, count, out)


@inlined
def evaluate_change(layers: Layers, scratch: Scratch, sums: Array, on: int, off: int) -> float:
    """The output for the first layer's `sums`, with the input `on` added and the input `off` taken away."""
    output = layers.last[-1]
    for column in range(0, layers.second.shape[1], _LANES):
        output += _changed_output(layers.first, layers.second, layers.last, column, sums, on, off, scratch.scales)
    return float(output)


@jitable
def dense(table: Array, scratch: Scratch, inputs: Array, count: int, out: Array) -> None:
    """One layer on `inputs[:count]`. `out` may be `inputs`."""
    active = 0
    for unit in range(count):
        # Every input is written and only those that count are kept, since a branch here would be mispredicted.
        scratch.rows[np.uint64(active)], scratch.scales[np.uint64(active)] = unit, inputs[unit]
        active += inputs[unit] != 0
    for column in range(0, table.shape[1], _LANES):
        _add_rows(table, column, scratch.rows, scratch.scales, active, out)


@inlined
def evaluate(layers: Layers, scratch: Scratch, count: int) -> float:
    """The output, before its tanh, for the inputs in `scratch.rows[:count]`."""
    rows, _, scales, sums = scratch
    add_inputs(layers.first, scratch, count, sums)
    active = 0
    for unit in range(layers.first.shape[1]):
        # Every unit is written and only the active ones are kept, since a branch here would be mispredicted.
        rows[np.uint64(active)], scales[np.uint64(active)] = unit, sums[unit]
        active += sums[unit] > 0
    for column in range(0, layers.second.shape[1], _LANES):
        _add_rows(layers.second, column, rows, scales, active, sums)
    output = layers.last[-1]
    for unit in range(layers.second.shape[1]):
        output += (sums[unit] + abs(sums[unit])) * np.float32(0.5) * layers.last[unit]
    return float(output)
