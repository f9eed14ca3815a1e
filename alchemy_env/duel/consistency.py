"""What must hold in any Duel position. Snapshots, `set_state` and the tests all use this one check."""

from alchemy_env.duel import state as s
from alchemy_env.duel.rules import energy_on_offer, turn_is_spent
from alchemy_env.duel.state import Setup, State
from alchemy_env.jit.bits import size_of
from alchemy_env.jit.compiled import jitable
from alchemy_env.jit.fields import NOBODY

FAULTS = (
    "",
    "player and winner must be seats 0 or 1",
    "each of the nine cards must appear exactly once among characters, homes and center",
    "inventories hold 0 to 6 of each item, and actions_left is 0 to 3",
    "token, locked, swapped and played may mark only places on the table, and token one at most",
    "turn must be from 0 to max_turns, and the game is over exactly when it is won or at that limit",
    "no action is legal: with the rotation and all actions spent, the turn would have ended",
    "asked needs optional_energy='ask', and as player a Thief or Silversmith with Energy to take after an action",
    "active differs from player only while a Silversmith is asked",
)
SOUND, SEATS, CARDS, COUNTS, MARKERS, CLOCK, STUCK, ASKED, ACTIVE = range(len(FAULTS))


@jitable
def find_fault(state: State, setup: Setup) -> int:
    if not (0 <= state.player <= 1 and NOBODY <= state.winner <= 1):
        return SEATS
    seen = 0
    for card in state.table:
        if not 0 <= card < s.CARD_COUNT:
            return CARDS
        seen |= 1 << card
    for seat in range(2):
        if not 0 <= state.characters[seat] < s.CARD_COUNT:
            return CARDS
        seen |= 1 << state.characters[seat]
        for item in range(s.ITEM_COUNT):
            if not 0 <= state.inventories[seat, item] <= s.CAPACITY:
                return COUNTS
    if seen != (1 << s.CARD_COUNT) - 1:
        return CARDS
    if not 0 <= state.actions_left <= s.ACTIONS_PER_TURN:
        return COUNTS
    marked = state.token | state.top_faces_seat_1 | state.locked | state.swapped | state.played
    if marked & ~s.EVERY_SLOT or size_of(state.token) > 1:
        return MARKERS
    ended = state.winner != NOBODY or state.turn == setup.max_turns
    if not 0 <= state.turn <= setup.max_turns or state.over != ended:
        return CLOCK
    character = state.characters[state.player]
    if state.out_of_turn and not (state.asked and character == s.SILVERSMITH):
        return ACTIVE
    if state.asked:
        has_acted = state.rotated and state.actions_left < s.ACTIONS_PER_TURN and not state.over
        has_choice = character in (s.THIEF, s.SILVERSMITH) and energy_on_offer(state, state.player) > 0
        return SOUND if setup.asks and has_acted and has_choice else ASKED
    return STUCK if turn_is_spent(state) and not state.over else SOUND
