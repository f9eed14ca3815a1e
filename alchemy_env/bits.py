"""Small sets held in one number, a bit for each member. Nothing here branches."""

import numpy as np

from alchemy_env.compiled import inlined

WORD_BITS = 64
_EVERY_BYTE = 0x0101010101010101
_GUARD_BIT = 6
_MEMBERS_OF_BYTE = np.array([sorted(range(8), key=lambda bit: ~byte >> bit & 1) for byte in range(256)], np.uint8)


@inlined
def unsigned(byte: int) -> int:
    """The same number from 0 to 127. As an index, it spares the compiled code a test for a negative one."""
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
def running_counts(members: int) -> int:
    """In each byte, how many members that byte and the lower ones hold. The top byte is the set's size."""
    pairs = members - (members >> 1 & 0x55 * _EVERY_BYTE)
    nibbles = (pairs & 0x33 * _EVERY_BYTE) + (pairs >> 2 & 0x33 * _EVERY_BYTE)
    return ((nibbles + (nibbles >> 4)) & 0x0F * _EVERY_BYTE) * _EVERY_BYTE


@inlined
def size_of(members: int) -> int:
    return running_counts(members) >> 56 & 0xFF


@inlined
def member_at(members: int, rank: int) -> int:
    """The member that has `rank` smaller ones. The set's members are below 63."""
    running = running_counts(members)
    # A running count that exceeds the rank borrows its guard bit; the bytes that keep theirs are passed over.
    passed = ((rank | 1 << _GUARD_BIT) * _EVERY_BYTE - running) >> _GUARD_BIT & _EVERY_BYTE
    first = 8 * (passed * _EVERY_BYTE >> 56 & 7)
    return first + int(_MEMBERS_OF_BYTE[members >> first & 0xFF, (rank - (running << 8 >> first)) & 7])
