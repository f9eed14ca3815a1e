"""How networks read Duel: as binary inputs indexed by card, or slot by slot.

The binary inputs are from the mover's side. They say nothing of what a card does, so a network learns one card set,
and learns it fast.
"""

import numpy as np

from alchemy_agents.core.kit import SlotMap
from alchemy_env.core.layout import Layout, Part
from alchemy_env.duel import actions as a
from alchemy_env.duel import state as s
from alchemy_env.duel.observation import LAYOUT
from alchemy_env.duel.rules import as_slots, bottoms_facing, card_in, character_of, mover
from alchemy_env.duel.state import CENTER, REACHABLE_SLOTS, SLOT_COUNT, State
from alchemy_env.jit.bits import has, unsigned
from alchemy_env.jit.compiled import inlined
from alchemy_env.jit.fields import Array

ROW_COUNT, COUNTS = 3, s.CAPACITY + 1
MOST_ACTIVE = 5 * s.SLOT_COUNT + 2 * (1 + s.ITEM_COUNT) + 1
ROW_OF_SLOT = np.array([0, 0, 1, 1, 1, 2, 2])
INPUTS = Layout(
    [
        Part(
            "placed",
            (s.CARD_COUNT, ROW_COUNT, 2),
            "By card, row (own, center, opponent's) and whether its top faces me",
        ),
        Part("token", (s.CARD_COUNT, 2), "By card and facing"),
        Part("locked", (s.CARD_COUNT, ROW_COUNT), "By card and row"),
        Part("swapped", (s.CARD_COUNT, ROW_COUNT), "By card and row"),
        Part("played", (s.CARD_COUNT,), "By card"),
        Part("characters", (2, s.CARD_COUNT), "Mine first"),
        Part("counts", (2, s.ITEM_COUNT, COUNTS), "By side, item and count"),
        Part("stage", (s.ACTIONS_PER_TURN + 1, 2, 2), "By actions left, rotated and ability used"),
    ]
)
PLACED, TOKEN, LOCKED, SWAPPED, PLAYED, CHARACTERS, ITEM_COUNTS, STAGE = (part.start for part in INPUTS.slices.values())


@inlined
def _append(out: Array, count: int, index: int, present: int) -> int:
    out[unsigned(count)] = index
    return count + present


@inlined
def list_inputs(state: State, out: Array) -> int:
    """Write the indices of the inputs that are 1, and return how many there are."""
    seat = mover(state)
    tops, count = ~bottoms_facing(state, seat), 0
    token, locked = as_slots(state.token, seat), as_slots(state.locked, seat)
    swapped, played = as_slots(state.swapped, seat), as_slots(state.played, seat)
    for slot in range(s.SLOT_COUNT):
        card, top = card_in(state, seat, slot), has(tops, slot)
        in_row = card * ROW_COUNT + ROW_OF_SLOT[slot]
        count = _append(out, count, PLACED + 2 * in_row + top, 1)
        count = _append(out, count, TOKEN + 2 * card + top, has(token, slot))
        count = _append(out, count, LOCKED + in_row, has(locked, slot))
        count = _append(out, count, SWAPPED + in_row, has(swapped, slot))
        count = _append(out, count, PLAYED + card, has(played, slot))
    for side in range(2):
        count = _append(out, count, CHARACTERS + side * s.CARD_COUNT + character_of(state, seat ^ side), 1)
        for item in range(s.ITEM_COUNT):
            first = ITEM_COUNTS + (side * s.ITEM_COUNT + item) * COUNTS
            count = _append(out, count, first + state.inventories[seat ^ side, item], 1)
    return _append(out, count, STAGE + 4 * state.actions_left + 2 * state.rotated + state.ability_used, 1)


_SLOT_PARTS = ("cards", "top_faces_me", "token", "locked", "swapped", "played", "card_actions")
_ROTATED, _PLAYED_FIRST, _PLAYED_SECOND, _TO_CENTER, _TO_OWN_ROW, _TO_OPPONENT_ROW = range(6)


def slot_map() -> SlotMap:
    spans = [(LAYOUT.slices[name].start, LAYOUT.slices[name].stop) for name in _SLOT_PARTS]
    links = []
    for slot in range(REACHABLE_SLOTS):
        play = a.PLAY + 2 * slot
        links += [
            (a.ROTATE + slot, slot, _ROTATED),
            (play, slot, _PLAYED_FIRST),
            (play + 1, slot, _PLAYED_SECOND),
        ]
    for pair, (home, center) in enumerate(a.SWAPS.tolist()):
        for action in (a.SWAP + pair, a.FREE_SWAP + pair):
            links += [
                (action, home, _TO_CENTER),
                (action, center, _TO_OWN_ROW if home < CENTER else _TO_OPPONENT_ROW),
            ]
    return SlotMap(spans, [CENTER, REACHABLE_SLOTS - CENTER, SLOT_COUNT - REACHABLE_SLOTS], links)
