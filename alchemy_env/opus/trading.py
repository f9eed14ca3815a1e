"""The rules of Opus's trade phase."""

from alchemy_env.jit.compiled import inlined, jitable
from alchemy_env.jit.counts import exceeding, total
from alchemy_env.jit.fields import Array
from alchemy_env.jit.memory import copy_bytes, write_flags
from alchemy_env.opus import state as s
from alchemy_env.opus.deck import leave_hand, show
from alchemy_env.opus.state import Setup, State


@inlined
def seat_after(setup: Setup, seat: int, seats_on: int) -> int:
    later = seat + seats_on
    return later - setup.players if later >= setup.players else later


@inlined
def holds(counts: Array, wanted: Array, size: int) -> bool:
    return exceeding(wanted, counts, size) == 0


@inlined
def has_all_asked(state: State, setup: Setup, seat: int) -> bool:
    in_hand = holds(state.hands[seat], state.offer[setup.ask_hand :], setup.kinds)
    return in_hand & holds(state.tables[seat], state.offer[setup.ask_table :], setup.substances)


@inlined
def list_offer_actions(state: State, setup: Setup, mask: Array) -> None:
    seat, offer, first, kinds, substances = state.active, state.offer, setup.add_to_offer, setup.kinds, setup.substances
    write_flags(mask, first, exceeding(state.hands[seat], offer, kinds), kinds)
    unoffered = exceeding(state.tables[seat], offer[setup.give_table :], substances)
    write_flags(mask, first + setup.give_table, unoffered, substances)

    largest_hand = on_tables = 0
    from_hand, from_table = offer[setup.ask_hand :], offer[setup.ask_table :]
    for seats_on in range(1, setup.players):
        rival = seat_after(setup, seat, seats_on)
        largest_hand = max(largest_hand, state.hand_sizes[rival])
        if holds(state.tables[rival], from_table, substances):
            on_tables |= exceeding(state.tables[rival], from_table, substances)
    write_flags(mask, first + setup.ask_table, on_tables, substances)
    if state.offer_cards < largest_hand or total(from_hand, kinds) < largest_hand:
        write_flags(mask, first + setup.ask_hand, exceeding(setup.copies, from_hand, kinds), kinds)

    if state.offer_cards > 0:
        for seats_on in range(setup.players):
            mask[setup.propose + seats_on] = True
        mask[setup.withdraw] = True


@inlined
def pair_action(setup: Setup, given: int, asked: int) -> int:
    return setup.add_to_offer + given * setup.kinds + asked


@jitable
def list_pairs(state: State, setup: Setup, mask: Array) -> None:
    rivals_hold_cards = False
    for seats_on in range(1, setup.players):
        rivals_hold_cards |= state.hand_sizes[seat_after(setup, state.active, seats_on)] > 0
    for given in range(setup.kinds):
        if rivals_hold_cards and state.hands[state.active, given] > 0:
            write_flags(mask, pair_action(setup, given, 0), ~(1 << given), setup.kinds)


@inlined
def add_to_offer(state: State, setup: Setup, entry: int) -> None:
    state.offer[entry] += 1
    state.offer_cards += 1
    if entry < setup.give_table:
        show(state, setup, state.active, entry, state.offer[entry])


@jitable
def propose(state: State, setup: Setup, to: int) -> None:
    state.offers_made += 1
    state.offer_to = to
    state.waiting_count = setup.players - 1 if to == s.EVERYONE else 1
    for place in range(state.waiting_count):
        seats_on = state.waiting_count - place if to == s.EVERYONE else to
        state.waiting[place] = seat_after(setup, state.active, seats_on)
    state.phase = s.RESPOND
    state.player = state.waiting[state.waiting_count - 1]


@inlined
def offer_pair(state: State, setup: Setup, pair: int) -> None:
    add_to_offer(state, setup, pair // setup.kinds)
    add_to_offer(state, setup, setup.ask_hand + pair % setup.kinds)
    propose(state, setup, s.EVERYONE)


@jitable
def close_offer(state: State, setup: Setup, outcome: int) -> None:
    proposer = state.active
    copy_bytes(state.last_offers[proposer], 0, state.offer, setup.offer_size)
    state.last_outcome[proposer] = outcome
    state.last_to[proposer] = state.offer_to
    seats_on = (state.player - proposer + setup.players) % setup.players
    state.last_taker[proposer] = seats_on if outcome == s.ACCEPTED else 0
    for entry in range(s.OFFER_SIZE):
        state.offer[entry] = 0
    for place in range(s.MAX_PLAYERS):
        state.waiting[place] = 0
    state.offer_cards = state.offer_to = state.waiting_count = 0
    state.phase = s.TRADE
    state.player = proposer


@inlined
def withdraw(state: State, setup: Setup) -> None:
    state.offers_made += 1
    close_offer(state, setup, s.WITHDRAWN)


@inlined
def decline(state: State, setup: Setup) -> None:
    state.waiting_count -= 1
    state.waiting[state.waiting_count] = 0
    if state.waiting_count == 0:
        close_offer(state, setup, s.DECLINED)
    else:
        state.player = state.waiting[state.waiting_count - 1]


@jitable
def accept(state: State, setup: Setup) -> None:
    proposer, taker = state.active, state.player
    for card in range(setup.kinds):
        given, asked = state.offer[card], state.offer[setup.ask_hand + card]
        if given == asked == 0:
            continue
        leave_hand(state, setup, proposer, card, given)
        leave_hand(state, setup, taker, card, asked)
        for seat, count in ((taker, given), (proposer, asked)):
            state.hands[seat, card] += count
            state.known[seat, card] += count
            state.hand_sizes[seat] += count
    for card in range(setup.substances):
        moved = state.offer[setup.give_table + card] - state.offer[setup.ask_table + card]
        state.tables[proposer, card] -= moved
        state.tables[taker, card] += moved
    close_offer(state, setup, s.ACCEPTED)
