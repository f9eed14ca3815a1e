"""What must hold in any Opus position. Snapshots, `set_state` and the tests all use this one check."""

from alchemy_env.jit.compiled import jitable
from alchemy_env.jit.fields import NOBODY, Array
from alchemy_env.opus import state as s
from alchemy_env.opus.state import Setup, State
from alchemy_env.opus.trading import holds

FAULTS = (
    "",
    "active, player and winner must be seats of this game",
    "every card of the deck must appear exactly once",
    "a hand holds fewer cards than are known to be in it",
    "turn must be from 0 to the limit, and the game is over exactly when it is won or at that limit",
    "phase and offer disagree: an offer is open only in respond or, with bundles, in trade, and offers_made counts "
    "it once proposed",
    "the proposer does not have all that the offer gives, or it asks for more copies than exist",
    "in respond, waiting lists different rivals with player first; otherwise it is empty and player is active",
    "a last offer is out of range",
)
SOUND, SEATS, CARDS, KNOWN, CLOCK, PHASE, OFFER, WAITING, LAST_OFFER = range(len(FAULTS))


@jitable
def _card_fault(state: State, setup: Setup) -> int:
    if not 0 <= state.pile_size <= setup.deck_size:
        return CARDS
    pile, accounted = state.pile[: state.pile_size], 0
    for card in range(setup.kinds):
        count = least = state.discards[card]
        for place in range(len(pile)):
            count += pile[place] == card
        for seat in range(setup.players):
            on_table = state.tables[seat, card] if card < setup.substances else 0
            count += state.hands[seat, card] + on_table
            least = min(least, state.hands[seat, card], on_table)
            if not 0 <= state.known[seat, card] <= max(state.hands[seat, card], 0):
                return KNOWN
            accounted += on_table
        if least < 0 or count != setup.copies[card]:
            return CARDS
        accounted += state.discards[card]
    for seat in range(setup.players):
        size = 0
        for card in range(setup.kinds):
            size += state.hands[seat, card]
        if size != state.hand_sizes[seat]:
            return CARDS
        accounted += size
    return SOUND if accounted + len(pile) == setup.deck_size else CARDS


@jitable
def _offer_cards(setup: Setup, offer: Array) -> int:
    """How many cards an offer lists, or -1 if a count is out of range."""
    total = 0
    for start in range(0, setup.offer_size, setup.ask_hand):
        for entry in range(setup.kinds + setup.substances):
            card = entry if entry < setup.kinds else entry - setup.kinds
            if not 0 <= offer[start + entry] <= setup.copies[card]:
                return -1
            total += offer[start + entry]
    return total


@jitable
def _offer_fault(state: State, setup: Setup) -> int:
    seat, responding = state.active, state.phase == s.RESPOND
    if _offer_cards(setup, state.offer) != state.offer_cards or state.offer_cards < 0:
        return OFFER
    # What an offer gives is known to be in the hand, and `determinize` relies on that.
    if not holds(state.known[seat], state.offer, setup.kinds):
        return OFFER
    if not holds(state.tables[seat], state.offer[setup.give_table :], setup.substances):
        return OFFER
    if not (s.TRADE <= state.phase <= s.DISCARD and 0 <= state.offers_made <= setup.max_offers):
        return PHASE
    building = state.phase == s.TRADE and state.offers_made < setup.max_offers and not setup.pairs
    if (responding and state.offer_cards == 0) or (state.offer_cards > 0 and not (responding or building)):
        return PHASE
    if not (0 <= state.offer_to < setup.players and 0 <= state.waiting_count < setup.players):
        return WAITING
    if responding != (state.waiting_count > 0):
        return WAITING
    listed = 1 << seat
    for rival in state.waiting[: state.waiting_count]:
        if not 0 <= rival < setup.players or listed >> rival & 1:
            return WAITING
        listed |= 1 << rival
    return SOUND if state.player == (state.waiting[state.waiting_count - 1] if responding else seat) else WAITING


@jitable
def find_fault(state: State, setup: Setup) -> int:
    players = setup.players
    if not (0 <= state.active < players and 0 <= state.player < players and NOBODY <= state.winner < players):
        return SEATS
    ended = state.winner != NOBODY or state.turn == setup.max_turns
    if not 0 <= state.turn <= setup.max_turns or state.over != ended:
        return CLOCK
    for seat in range(players):
        seats_fit = 0 <= state.last_to[seat] < players and 0 <= state.last_taker[seat] < players
        outcome_fits = s.NO_OFFER <= state.last_outcome[seat] <= s.ACCEPTED
        if not (seats_fit and outcome_fits) or _offer_cards(setup, state.last_offers[seat]) < 0:
            return LAST_OFFER
    fault = _offer_fault(state, setup)
    return fault if fault != SOUND else _card_fault(state, setup)
