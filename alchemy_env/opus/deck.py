"""How Opus cards move between the piles and the hands."""

from alchemy_env.jit.compiled import inlined, jitable
from alchemy_env.jit.counts import total
from alchemy_env.jit.rng import shuffle, start_stream
from alchemy_env.opus.state import Setup, State


@inlined
def stack(state: State, card: int, count: int) -> None:
    top = state.pile[state.pile_size :]
    for place in range(count):
        top[place] = card
    state.pile_size += count


@inlined
def take_top(state: State, seat: int) -> None:
    state.pile_size -= 1
    state.hands[seat, state.pile[state.pile_size]] += 1
    state.hand_sizes[seat] += 1
    state.pile[state.pile_size] = 0


@jitable
def reshuffle(state: State, setup: Setup) -> None:
    for card in range(setup.kinds):
        stack(state, card, state.discards[card])
        state.discards[card] = 0
    shuffle(state.rng, state.pile, state.pile_size)
    state.reshuffles += state.pile_size > 0


@inlined
def draw(state: State, setup: Setup, seat: int) -> None:
    if state.pile_size == 0:
        reshuffle(state, setup)
    if state.pile_size > 0:
        take_top(state, seat)


@inlined
def leave_hand(state: State, seat: int, card: int, count: int) -> None:
    state.hands[seat, card] -= count
    state.hand_sizes[seat] -= count
    # Nobody can tell which copy left, so it counts as a known one.
    state.known[seat, card] = max(0, state.known[seat, card] - count)


@jitable
def determinize(state: State, setup: Setup, seat: int, seed: int) -> None:
    """Deal the cards that `seat` cannot see afresh. They are pooled in id order, so their places are lost."""
    start_stream(state.rng, seed)
    state.pile_size = 0
    for card in range(setup.kinds):
        unseen = setup.copies[card] - state.discards[card]
        for holder in range(setup.players):
            if holder != seat:
                state.hands[holder, card] = state.known[holder, card]
            unseen -= state.hands[holder, card]
            if card < setup.substances:
                unseen -= state.tables[holder, card]
        stack(state, card, unseen)
    shuffle(state.rng, state.pile, state.pile_size)
    for holder in range(setup.players):
        size = state.hand_sizes[holder]
        state.hand_sizes[holder] = total(state.hands[holder], setup.kinds)
        while state.hand_sizes[holder] < size:
            take_top(state, holder)
