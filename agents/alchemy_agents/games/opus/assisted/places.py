"""Reading an observation in compiled code."""

from alchemy_env.jit.compiled import inlined
from alchemy_env.jit.fields import Array, Int32


class Places:
    """Where these parts of an observation start."""

    hand: Int32
    discard_pile: Int32
    offer: Int32
    tables: Int32
    known: Int32
    last_offers: Int32
    last_outcomes: Int32
    hand_sizes: Int32
    seats: Int32
    draw_pile_size: Int32
    phase: Int32
    offers_left: Int32
    clock: Int32


@inlined
def size_at(seen: Array, start: int) -> int:
    return int(16 * seen[start] + seen[start + 1])
