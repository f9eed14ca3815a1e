"""Duel's own columns of `decisions_frame`."""

from typing import Any

import numpy as np

from alchemy_env.core.positions import Positions
from alchemy_env.duel import actions as a
from alchemy_env.duel import state as s
from alchemy_env.jit.fields import Array

_NO_SLOT = -1
_CARD_NAMES = np.array([*s.CHARACTERS, None], object)
_named_slots = [[s.SLOTS.index(slot) for slot in move.slots] for move in a.ASKING_MOVES]
_SLOTS_OF_ACTION = np.array([[*slots, _NO_SLOT, _NO_SLOT][:2] for slots in _named_slots])


def columns(positions: Positions, rows: Array, actions: Array) -> dict[str, Any]:
    """Both characters, their items before the move, and the cards that it names: a swap's home card is `card`."""
    states, each = positions.get(rows), np.arange(len(rows))
    seats, slots = states["player"], _SLOTS_OF_ACTION[actions]
    places = s.PLACES[seats[:, None], slots]
    cards = np.where(slots == _NO_SLOT, s.NO_CARD, states["table"][each[:, None], places])
    shows_bottom = (states["top_faces_seat_1"] >> places[:, 0] & 1) ^ seats
    inventories = states["inventories"].astype(np.int64)
    return {
        "character": _CARD_NAMES[states["characters"][each, seats]],
        "rival_character": _CARD_NAMES[states["characters"][each, 1 - seats]],
        "card": _CARD_NAMES[cards[:, 0]],
        "end": np.array(["top", "bottom", None], object)[np.where(cards[:, 0] == s.NO_CARD, 2, shows_bottom)],
        "center_card": _CARD_NAMES[cards[:, 1]],
        **{item: inventories[each, seats, index] for index, item in enumerate(s.ITEMS)},
        **{f"rival_{item}": inventories[each, 1 - seats, index] for index, item in enumerate(s.ITEMS)},
    }
