"""A Duel position as plain data, and back."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Annotated, Any, TypeAlias

from pydantic import BeforeValidator, Field, StrictBool, StrictInt

from alchemy_env.core.game import MAX_TURN_LIMIT, SnapshotHeader
from alchemy_env.duel import state as s
from alchemy_env.duel.cards import Character
from alchemy_env.duel.state import CHARACTERS, ITEMS, State
from alchemy_env.errors import InputError
from alchemy_env.formats.files import plain_keys
from alchemy_env.jit.bits import has
from alchemy_env.jit.fields import NOBODY

Seat: TypeAlias = Annotated[StrictInt, Field(ge=0, le=1)]
Pair: TypeAlias = tuple[Character, Character]
Inventory: TypeAlias = Annotated[
    dict[str, Annotated[StrictInt, Field(ge=0, le=s.CAPACITY)]],
    BeforeValidator(partial(plain_keys, what="item", choices=ITEMS)),
]


class Snapshot(SnapshotHeader):
    characters: Pair
    inventories: tuple[Inventory, Inventory]
    homes: tuple[Pair, Pair]
    center: tuple[Character, Character, Character]
    top_faces: dict[Character, Seat]
    turn: Annotated[StrictInt, Field(ge=0, le=MAX_TURN_LIMIT)]
    player: Seat
    rotated: StrictBool
    actions_left: Annotated[StrictInt, Field(ge=0, le=s.ACTIONS_PER_TURN)]
    ability_used: StrictBool
    token: Character | None
    locked: list[Character]
    swapped: list[Character]
    played: list[Character]
    winner: Seat | None
    asked: StrictBool = False
    active: Seat | None = None


def slots(snapshot: dict[str, Any], seat: int) -> dict[str, str]:
    """The card in each slot, named from that seat's side."""
    cards = [*snapshot["homes"][seat], *snapshot["center"], *snapshot["homes"][1 - seat]]
    return dict(zip(s.SLOTS, cards, strict=True))


def _names(table: Sequence[str], places: int) -> list[str]:
    return (
        sorted([name for place, name in enumerate(table) if has(places, place)], key=CHARACTERS.index) if places else []
    )


def _places(table: Sequence[str], names: Collection[str]) -> int:
    if strays := sorted(set(names) - set(table)):
        raise InputError(f"token, locked, swapped and played may name only cards on the table, not {strays[0]!r}")
    return sum(1 << table.index(name) for name in set(names))


def describe(state: State) -> dict[str, Any]:
    table = [CHARACTERS[card] for card in state.table.tolist()]
    homes, center = [table[: s.CENTER], table[s.REACHABLE_SLOTS :]], table[s.CENTER : s.REACHABLE_SLOTS]
    toward_seat_1 = _names(table, int(state.top_faces_seat_1))
    return {
        "characters": [CHARACTERS[card] for card in state.characters.tolist()],
        "inventories": [dict(zip(ITEMS, counts, strict=True)) for counts in state.inventories.tolist()],
        "homes": homes,
        "center": center,
        "top_faces": {name: int(name in toward_seat_1) for name in (*homes[0], *homes[1], *center)},
        "turn": int(state.turn),
        "player": int(state.player),
        "rotated": bool(state.rotated),
        "actions_left": int(state.actions_left),
        "ability_used": bool(state.ability_used),
        "token": next(iter(_names(table, int(state.token))), None),
        "locked": _names(table, int(state.locked)),
        "swapped": _names(table, int(state.swapped)),
        "played": _names(table, int(state.played)),
        "winner": None if state.winner == NOBODY else int(state.winner),
    }


def describe_question(state: State) -> dict[str, Any]:
    """The further keys of a game with optional_energy="ask"."""
    return {"asked": bool(state.asked), "active": int(state.player) ^ bool(state.out_of_turn)}


def fill(state: State, snapshot: Snapshot, max_turns: int) -> None:
    table = (*snapshot.homes[0], *snapshot.center, *snapshot.homes[1])
    if missing := sorted(set(CHARACTERS) - {*table, *snapshot.characters}):
        raise InputError(f"each card must appear exactly once, but {missing[0]!r} is missing")
    if snapshot.top_faces.keys() != set(table):
        raise InputError("top_faces must list exactly the seven cards on the table")
    state.characters[:] = [CHARACTERS.index(name) for name in snapshot.characters]
    state.inventories[:] = [[inventory.get(item, 0) for item in ITEMS] for inventory in snapshot.inventories]
    state.table[:] = [CHARACTERS.index(name) for name in table]
    state.top_faces_seat_1 = _places(table, [name for name, seat in snapshot.top_faces.items() if seat])
    state.turn = snapshot.turn
    state.player = snapshot.player
    state.asked, state.out_of_turn = snapshot.asked, snapshot.active not in (None, snapshot.player)
    state.rotated = snapshot.rotated
    state.actions_left = snapshot.actions_left
    state.ability_used = snapshot.ability_used
    state.token = _places(table, [snapshot.token] if snapshot.token else [])
    state.locked = _places(table, snapshot.locked)
    state.swapped = _places(table, snapshot.swapped)
    state.played = _places(table, snapshot.played)
    state.winner = NOBODY if snapshot.winner is None else snapshot.winner
    state.over = snapshot.winner is not None or snapshot.turn >= max_turns
