"""Where Duel's seven card slots lie in an observation, and which slots each action names."""

from alchemy_agents.core.kit import SlotMap
from alchemy_env.duel import actions as a
from alchemy_env.duel.observation import LAYOUT
from alchemy_env.duel.state import CENTER, REACHABLE_SLOTS, SLOT_COUNT

_SLOT_PARTS = ("cards", "top_faces_me", "token", "locked", "swapped", "played", "card_actions")
_ROTATED, _PLAYED_FIRST, _PLAYED_SECOND, _TO_CENTER, _TO_OWN_ROW, _TO_RIVAL_ROW = range(6)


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
                (action, center, _TO_OWN_ROW if home < CENTER else _TO_RIVAL_ROW),
            ]
    return SlotMap(spans, [CENTER, REACHABLE_SLOTS - CENTER, SLOT_COUNT - REACHABLE_SLOTS], links)
