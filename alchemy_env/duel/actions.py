"""Duel's 44 action ids."""

import numpy as np

from alchemy_env.duel.state import EVERY_SLOT, MAX_TRANSMUTES, REACHABLE_SLOTS, SLOTS
from alchemy_env.layout import number_actions

# The two slots of each swap: one in a home row, one in the center.
SWAPS = np.array([(home, center) for home in (0, 1, 5, 6) for center in (2, 3, 4)], np.uint8)
SWAP_COUNT = len(SWAPS)
# For each set of slots: the set of swaps that move none of them, and of plays that use none of them.
_slot_sets = np.arange(EVERY_SLOT + 1)[:, None]
SWAPS_WITHOUT = ~(_slot_sets[..., None] >> SWAPS & 1).any(axis=-1) @ 2 ** np.arange(SWAP_COUNT)
PLAYS_WITHOUT = (~_slot_sets >> np.arange(REACHABLE_SLOTS).repeat(2) & 1) @ 2 ** np.arange(2 * REACHABLE_SLOTS)

_reachable = SLOTS[:REACHABLE_SLOTS]
_pairs = [f"{SLOTS[home]} {SLOTS[center]}" for home, center in SWAPS]
ACTION_NAMES, ACTION_LAYOUT = number_actions(
    {
        "rotate": [f"rotate {slot}" for slot in _reachable],
        "swap": [f"swap {pair}" for pair in _pairs],
        "free_swap": [f"free_swap {pair}" for pair in _pairs],
        "play": [f"play {slot} {number}" for slot in _reachable for number in (1, 2)],
        "transmute": [f"transmute {number + 1}" for number in range(MAX_TRANSMUTES)],
        "ability": ["ability"],
        "end_turn": ["end_turn"],
    }
)
ROTATE, SWAP, FREE_SWAP, PLAY, OWN_TRANSMUTE, ABILITY, END_TURN = (ids.start for ids in ACTION_LAYOUT.values())
ACTION_COUNT = len(ACTION_NAMES)
