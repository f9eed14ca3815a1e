"""Small flow networks in compiled code, which cannot allocate. An edge is a row of four numbers."""

import math
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from alchemy_env.jit.compiled import inlined, jitable
from alchemy_env.jit.fields import Array
from alchemy_env.jit.rng import below

EDGE_SIZE = 4
TAIL, HEAD, CAPACITY, FLOW = range(EDGE_SIZE)
_UNREACHED, _START = -1, -2


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def room(_typing: Any, shape: Any) -> Any:
    """An int16 array of zeros with a constant shape. It lies on the caller's stack, so it must not be returned."""
    sizes = tuple(shape) if isinstance(shape, numba.types.BaseTuple) else (shape,)
    if not all(isinstance(size, numba.types.IntegerLiteral) for size in sizes):
        return None
    lengths = [size.literal_value for size in sizes]
    kind = numba.types.Array(numba.int16, len(lengths), "C")

    def generate(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        data = cgutils.alloca_once(builder, ir.IntType(16), math.prod(lengths))
        cgutils.memset(builder, data, cgutils.intp_t(2 * math.prod(lengths)), 0)
        strides = [cgutils.intp_t(2 * math.prod(lengths[axis + 1 :])) for axis in range(len(lengths))]
        array = context.make_array(kind)(context, builder)
        populate_array(array, data, [cgutils.intp_t(each) for each in lengths], strides, cgutils.intp_t(2), None)
        return array._getvalue()

    return kind(shape), generate


@inlined
def add_edge(edges: Array, count: int, surplus: Array, tail: int, head: int, capacity: int, wanted: int) -> int:
    """Add an edge that carries as much of `wanted` as it can, and return the new number of edges."""
    flow = min(max(wanted, 0), capacity)
    edges[count, TAIL], edges[count, HEAD], edges[count, CAPACITY], edges[count, FLOW] = tail, head, capacity, flow
    surplus[tail] -= flow
    surplus[head] += flow
    return count + 1


@jitable
def balance(edges: Array, surplus: Array, reached_by: Array, stream: Array) -> None:
    """Reroute one unit at a time from a node with too much to one with too little, for as long as a path exists."""
    while True:
        node = _find_path(edges, surplus, reached_by, stream)
        if node == _UNREACHED:
            return
        surplus[node] += 1
        while reached_by[node] != _START:
            edge = reached_by[node]
            is_forward = edges[edge, HEAD] == node
            edges[edge, FLOW] += 1 if is_forward else -1
            node = edges[edge, TAIL if is_forward else HEAD]
        surplus[node] -= 1


@jitable
def _find_path(edges: Array, surplus: Array, reached_by: Array, stream: Array) -> int:
    """The end of a path that has room, which `reached_by` leads back along."""
    growing = False
    for node in range(len(surplus)):
        reached_by[node] = _START if surplus[node] > 0 else _UNREACHED
        growing |= surplus[node] > 0
    while growing:
        growing, edge = False, below(stream, len(edges))  # a random start, so that no seat or card is preferred
        for _ in range(len(edges)):
            edge = edge + 1 if edge + 1 < len(edges) else 0
            tail, head = edges[edge, TAIL], edges[edge, HEAD]
            is_forward = reached_by[tail] != _UNREACHED
            has_room = edges[edge, FLOW] != (edges[edge, CAPACITY] if is_forward else 0)
            if has_room and is_forward != (reached_by[head] != _UNREACHED):
                node = head if is_forward else tail
                reached_by[node], growing = edge, True
                if surplus[node] < 0:
                    return int(node)
    return _UNREACHED
