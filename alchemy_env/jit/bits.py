"""Small sets held in one number, a bit for each member. Nothing here branches."""

import numpy as np

from alchemy_env.jit.compiled import inlined

WORD_BITS = 64
_EVERY_BYTE = 0x0101010101010101
_GUARD_BIT = 6
_ONE_BIT_A_BYTE = 0x0040201008040201  # bit n of byte n, up to the seventh


@inlined
def unsigned(byte: int) -> int:
    """A number's lowest byte. As an index, it spares the compiled code a test for a negative one."""
    return int(byte) & 0xFF


@inlined
def has(members: int, member: int) -> int:
    return (members >> member) & 1


@inlined
def exchange(members: int, first: int, second: int) -> int:
    """The set after two members trade places."""
    differ = has(members, first) ^ has(members, second)
    return members ^ (differ << first) ^ (differ << second)


@inlined
def _running_sums(counts: int) -> int:
    """Each byte as the sum of itself and the lower ones."""
    return np.int64(np.uint64(counts) * np.uint64(_EVERY_BYTE))  # type: ignore[return-value]


@inlined
def _bytes_up_to(sums: int, limit: int) -> int:
    """How many of the lower seven bytes are at most `limit`. One that exceeds it borrows its guard bit."""
    guards = _running_sums(limit | 1 << _GUARD_BIT) - sums
    return _running_sums(guards >> _GUARD_BIT & _EVERY_BYTE) >> 48 & 0xFF


@inlined
def _sizes_by_byte(members: int) -> int:
    pairs = members - (members >> 1 & 0x55 * _EVERY_BYTE)
    nibbles = (pairs & 0x33 * _EVERY_BYTE) + (pairs >> 2 & 0x33 * _EVERY_BYTE)
    return (nibbles + (nibbles >> 4)) & 0x0F * _EVERY_BYTE


@inlined
def size_of(members: int) -> int:
    return _running_sums(_sizes_by_byte(members)) >> 56


@inlined
def member_at(members: int, rank: int) -> int:
    """The member that has `rank` smaller ones. Members and `rank` are below 63."""
    # Find its byte by the running count of members.
    sizes = _running_sums(_sizes_by_byte(members))
    first = 8 * _bytes_up_to(sizes, rank)
    # The same search again, with that byte's bits spread over a byte each. If seven are too few, it is the eighth.
    spread = _running_sums(members >> first & 0x7F) & _ONE_BIT_A_BYTE
    present = (spread + 0x7F * _EVERY_BYTE) >> 7 & _EVERY_BYTE
    return first + _bytes_up_to(_running_sums(present), (rank - (sizes << 8 >> first)) & 7)
