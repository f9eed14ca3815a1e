"""Actions as data. Code reads a move's fields; its name is for people."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from alchemy_env.core.layout import consecutive_slices


class Move(NamedTuple):
    """An action described as data."""

    name: str
    kind: str
    cards: tuple[str, ...] = ()  # where they depend on the position, `Game.move` fills them in
    slots: tuple[str, ...] = ()  # the places of its cards, from the mover's side
    target: int | None = None  # whom it is put to, in seats on from the mover; 0 is everyone
    number: int | None = None  # which of a card's actions or recipes, from 1


def plain_move(kind: str) -> Move:
    return Move(kind, kind)


def number_moves(groups: Mapping[str, Sequence[Move]]) -> tuple[tuple[Move, ...], dict[str, slice]]:
    """The moves by action id, and each group's ids."""
    moves = tuple(move for group in groups.values() for move in group)
    return moves, consecutive_slices({name: len(group) for name, group in groups.items()})
