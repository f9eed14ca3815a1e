"""Duel's 44 action ids, and the 6 that follow them with optional_energy="ask"."""

import numpy as np

from alchemy_env.core.moves import Move, number_moves
from alchemy_env.duel.state import EVERY_SLOT, MAX_TRANSMUTES, REACHABLE_SLOTS, SILVERSMITH_ENERGY, SLOTS

# The two slots of each swap: one in a home row, one in the center.
SWAPS = np.array([(home, center) for home in (0, 1, 5, 6) for center in (2, 3, 4)], np.uint8)
SWAP_COUNT = len(SWAPS)
# For each set of slots: the set of swaps that move none of them, and of plays that use none of them.
_slot_sets = np.arange(EVERY_SLOT + 1)[:, None]
SWAPS_WITHOUT = ~(_slot_sets[..., None] >> SWAPS & 1).any(axis=-1) @ 2 ** np.arange(SWAP_COUNT)
PLAYS_WITHOUT = (~_slot_sets >> np.arange(REACHABLE_SLOTS).repeat(2) & 1) @ 2 ** np.arange(2 * REACHABLE_SLOTS)

_reachable = SLOTS[:REACHABLE_SLOTS]
_pairs = [(SLOTS[home], SLOTS[center]) for home, center in SWAPS]


def _move(kind: str, *slots: str, number: int | None = None) -> Move:
    return Move(" ".join([kind, *slots, *([str(number)] if number else [])]), kind, slots=slots, number=number)


_GROUPS = {
    "rotate": [_move("rotate", slot) for slot in _reachable],
    "swap": [_move("swap", *pair) for pair in _pairs],
    "free_swap": [_move("free_swap", *pair) for pair in _pairs],
    "play": [_move("play", slot, number=number) for slot in _reachable for number in (1, 2)],
    "transmute": [_move("transmute", number=number + 1) for number in range(MAX_TRANSMUTES)],
    "ability": [_move("ability")],
    "end_turn": [_move("end_turn")],
}
_ANSWERS = {
    "decline_energy": [_move("decline_energy")],
    "take_energy": [_move("take_energy", number=number + 1) for number in range(SILVERSMITH_ENERGY)],
}
MOVES, ACTION_LAYOUT = number_moves(_GROUPS)
ASKING_MOVES, ASKING_LAYOUT = number_moves(_GROUPS | _ANSWERS)
ROTATE, SWAP, FREE_SWAP, PLAY, OWN_TRANSMUTE, ABILITY, END_TURN = (ids.start for ids in ACTION_LAYOUT.values())
ACTION_COUNT = len(MOVES)
# The action ANSWER + n takes n Energy.
ANSWER, ANSWER_COUNT = ACTION_COUNT, len(ASKING_MOVES) - ACTION_COUNT
