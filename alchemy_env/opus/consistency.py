"""What must hold in any Opus position. Snapshots, `set_state` and the tests all use this one check."""

import numpy as np

from alchemy_env.jit.compiled import inlined, jitable
from alchemy_env.jit.counts import BYTE_VALUES, none_negative, tally_room, total
from alchemy_env.jit.fields import NOBODY, Array
from alchemy_env.opus import state as s
from alchemy_env.opus.counting import count_fits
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
    "the cards held at the latest reshuffle and those shown since do not lead to these hands",
)
SOUND, SEATS, CARDS, KNOWN, CLOCK, PHASE, OFFER, WAITING, LAST_OFFER, COUNT = range(len(FAULTS))


@jitable
def _card_fault(state: State, setup: Setup) -> int:
    if not 0 <= state.pile_size <= setup.deck_size:
        return CARDS
    kinds, substances, players = setup.kinds, setup.substances, setup.players
    if not none_negative(state.discards, kinds):
        return CARDS
    for seat in range(players):
        hand, known = state.hands[seat], state.known[seat]
        counts_fit = none_negative(hand, kinds) and none_negative(state.tables[seat], substances)
        if not counts_fit or total(hand, kinds) != state.hand_sizes[seat]:
            return CARDS
        if not (none_negative(known, kinds) and holds(hand, known, kinds)):
            return KNOWN
    if not _deck_is_whole(state, setup):
        return CARDS
    return SOUND if count_fits(state, setup) else COUNT


@jitable
def _deck_is_whole(state: State, setup: Setup) -> bool:
    surplus = tally_room()
    for card in range(BYTE_VALUES):
        surplus[card] = 0
    for card in range(setup.kinds):
        surplus[card] = state.discards[card] - setup.copies[card]
    for seat in range(setup.players):
        hand, table = state.hands[seat], state.tables[seat]
        for card in range(setup.kinds):
            surplus[card] += hand[card]
        for card in range(setup.substances):
            surplus[card] += table[card]
    for place in range(state.pile_size):
        surplus[np.uint8(state.pile[place])] += 1
    wrong = np.int16(0)
    for card in range(BYTE_VALUES):
        wrong = np.int16(wrong | surplus[card])
    return bool(wrong == 0)


@inlined
def _within_deck(setup: Setup, counts: Array, size: int) -> bool:
    return none_negative(counts, size) and holds(setup.copies, counts, size)


@inlined
def _in_range(setup: Setup, offer: Array) -> bool:
    """Whether each count of an offer is from 0 to that card's copies."""
    return (
        _within_deck(setup, offer, setup.kinds)
        and _within_deck(setup, offer[setup.give_table :], setup.substances)
        and _within_deck(setup, offer[setup.ask_hand :], setup.kinds)
        and _within_deck(setup, offer[setup.ask_table :], setup.substances)
    )


@jitable
def _offer_fault(state: State, setup: Setup) -> int:
    seat, responding = state.active, state.phase == s.RESPOND
    if not _in_range(setup, state.offer) or total(state.offer, setup.offer_size) != state.offer_cards:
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
        if not (seats_fit and outcome_fits and _in_range(setup, state.last_offers[seat])):
            return LAST_OFFER
    fault = _offer_fault(state, setup)
    return fault if fault != SOUND else _card_fault(state, setup)
