"""NNUE, the efficiently updatable neural network (Nasu, 2018), evaluated inside compiled loops.

Its first layer adds the rows of the active inputs, so a changed input costs one row. Every sum is taken in one fixed
order, without fused operations, so every machine computes the same bits. `networks/nnue.py` trains it.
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
    scales: Array  # the active units' outputs
    sums: Array
    terms: Array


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
    size = -(-max(max(table.shape) for table in tables) // _BLOCK) * _BLOCK
    return Scratch(np.zeros(size, np.int64), *_aligned_zeros(3, size))


def _arrays(context: Any, builder: Any, types: Any, values: Any, *indices: int) -> list[Any]:
    return [context.make_array(types[index])(context, builder, values[index]) for index in indices]


def _at(builder: Any, array: Any, start: Any, lanes: int = _LANES) -> Any:
    return builder.bitcast(builder.gep(array.data, [start]), ir.VectorType(ir.FloatType(), lanes).as_pointer())


def _row(builder: Any, table: Any, row: Any, column: Any, lanes: int = _LANES) -> Any:
    start = builder.add(builder.mul(row, builder.extract_value(table.shape, 1)), column)
    return builder.load(_at(builder, table, start, lanes), align=4)


def _bias(builder: Any, table: Any, column: Any, lanes: int = _LANES) -> Any:
    return _row(builder, table, builder.sub(builder.extract_value(table.shape, 0), column.type(1)), column, lanes)


def _spread(builder: Any, number: Any) -> Any:
    single = builder.insert_element(ir.VectorType(ir.FloatType(), _LANES)(None), number, cgutils.int32_t(0))
    return builder.shuffle_vector(single, single, ir.VectorType(cgutils.int32_t, _LANES)(None))


@intrinsic  # type: ignore[untyped-decorator]
def _add_rows(_typing: Any, table: Any, _column: Any, rows: Any, scales: Any, _count: Any, out: Any) -> Any:
    """One vector of `out` as the bias plus the scaled rows. Numba's own loops would keep the sum in memory."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        weights, indices, factors, target = _arrays(context, builder, signature.args, arguments, 0, 2, 3, 5)
        column, count = arguments[1], arguments[4]
        total = cgutils.alloca_once_value(builder, _bias(builder, weights, column))
        with cgutils.for_range(builder, count) as loop:
            row, factor = (builder.load(builder.gep(each.data, [loop.index])) for each in (indices, factors))
            scaled = builder.fmul(_spread(builder, factor), _row(builder, weights, row, column))
            builder.store(builder.fadd(builder.load(total), scaled), total)
        builder.store(builder.load(total), _at(builder, target, column), align=4)

    return numba.void(table, numba.intp, rows, scales, numba.intp, out), generate


@intrinsic  # type: ignore[untyped-decorator]
def _sum_rows(_typing: Any, table: Any, _column: Any, rows: Any, _count: Any, out: Any) -> Any:
    """One block of `out` as the bias plus the rows."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        weights, indices, target = _arrays(context, builder, signature.args, arguments, 0, 2, 4)
        column, count = arguments[1], arguments[3]
        total = cgutils.alloca_once_value(builder, _bias(builder, weights, column, _BLOCK))
        with cgutils.for_range(builder, count) as loop:
            row = _row(builder, weights, builder.load(builder.gep(indices.data, [loop.index])), column, _BLOCK)
            builder.store(builder.fadd(builder.load(total), row), total)
        builder.store(builder.load(total), _at(builder, target, column, _BLOCK), align=4)

    return numba.void(table, numba.intp, rows, numba.intp, out), generate


@intrinsic  # type: ignore[untyped-decorator]
def _terms(_typing: Any, layers: Any, _column: Any, sums: Any, _on: Any, _off: Any, units: Any, out: Any) -> Any:
    """What each unit in one vector of the second layer adds to the output, in `out`, and their pairwise sum.

    The first layer has one input more and one fewer than in `sums`.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        firsts, seconds, lasts = _arrays(
            context, builder, signature.args[0], cgutils.unpack_tuple(builder, arguments[0]), 0, 1, 2
        )
        base, room, target = _arrays(context, builder, signature.args, arguments, 2, 5, 6)
        column, on, off, word = arguments[1], arguments[3], arguments[4], ir.IntType(_BLOCK)
        total, active = (
            cgutils.alloca_once_value(builder, _bias(builder, seconds, column)),
            cgutils.alloca_once(builder, word),
        )
        with cgutils.for_range_slice(builder, word(0), builder.extract_value(firsts.shape, 1), word(_BLOCK)) as (
            start,
            _,
        ):
            change = builder.fsub(*(_row(builder, firsts, row, start, _BLOCK) for row in (on, off)))
            values = builder.fadd(builder.load(_at(builder, base, start, _BLOCK), align=4), change)
            builder.store(values, _at(builder, room, start, _BLOCK), align=4)
            builder.store(builder.bitcast(builder.fcmp_ordered(">", values, values.type(None)), word), active)
            with cgutils.for_range(builder, builder.ctpop(builder.load(active))):
                left = builder.load(active)
                builder.store(builder.and_(left, builder.sub(left, word(1))), active)
                unit = builder.add(start, builder.cttz(left, cgutils.true_bit))
                output = _spread(builder, builder.load(builder.gep(room.data, [unit])))
                scaled = builder.fmul(output, _row(builder, seconds, unit, column))
                builder.store(builder.fadd(builder.load(total), scaled), total)
        hidden = builder.load(total)
        hidden = builder.select(builder.fcmp_ordered(">", hidden, hidden.type(None)), hidden, hidden.type(None))
        terms = builder.fmul(hidden, builder.load(_at(builder, lasts, column), align=4))
        builder.store(terms, _at(builder, target, word(0)), align=4)
        while (half := terms.type.count // 2) > 0:
            lanes = (ir.VectorType(cgutils.int32_t, half)(list(range(each, each + half))) for each in (0, half))
            terms = builder.fadd(*(builder.shuffle_vector(terms, terms, each) for each in lanes))
        return builder.extract_element(terms, cgutils.int32_t(0))

    return numba.float32(layers, numba.int64, sums, numba.int64, numba.int64, units, out), generate


@inlined
def add_inputs(table: Array, scratch: Scratch, count: int, out: Array) -> None:
    """A first layer's sums for the inputs in `scratch.rows[:count]`."""
    for column in range(0, table.shape[1], _BLOCK):
        _sum_rows(table, column, scratch.rows, count, out)


@inlined
def evaluate_change(layers: Layers, scratch: Scratch, sums: Array, on: int, off: int) -> float:
    """The output for the first layer's `sums`, with the input `on` added and the input `off` taken away."""
    output = layers.last[-1]
    for column in range(0, layers.second.shape[1], _LANES):
        output += _terms(layers, column, sums, on, off, scratch.scales, scratch.terms)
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
    add_inputs(layers.first, scratch, count, scratch.sums)
    output, nothing = layers.last[-1], len(layers.first) - 2
    for column in range(0, layers.second.shape[1], _LANES):
        _terms(layers, column, scratch.sums, nothing, nothing, scratch.scales, scratch.terms)
        for unit in range(_LANES):  # one by one, since Duel's engine-v0 must keep its very bits
            output += scratch.terms[unit]
    return float(output)
