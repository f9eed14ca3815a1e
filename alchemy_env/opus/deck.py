"""How Opus cards move between the piles and the hands."""

from alchemy_env.jit.compiled import inlined, jitable
from alchemy_env.jit.counts import total
from alchemy_env.jit.rng import shuffle
from alchemy_env.opus import state as s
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
    if state.pile_size > 0:
        state.reshuffles += 1
        for seat in range(setup.players):
            for card in range(setup.kinds):
                state.held[seat, card] = state.hands[seat, card] - state.known[seat, card]
        state.shown[: state.shown_count] = 0
        state.shown_count = 0


@inlined
def draw(state: State, setup: Setup, seat: int) -> None:
    if state.pile_size == 0:
        reshuffle(state, setup)
    if state.pile_size > 0:
        take_top(state, seat)


@inlined
def hidden_count(state: State, setup: Setup, seat: int) -> int:
    return state.hand_sizes[seat] - total(state.known[seat], setup.kinds)  # type: ignore[no-any-return]


@jitable
def _note_showings(state: State, setup: Setup, seat: int, card: int, count: int) -> None:
    left = hidden_count(state, setup, seat)
    for _ in range(count):
        left -= 1
        entry = state.shown[state.shown_count]
        entry[s.BY], entry[s.CARD], entry[s.LEFT] = seat, card, min(left, s.MOST_LEFT)
        state.shown_count += 1


@inlined
def show(state: State, setup: Setup, seat: int, card: int, count: int) -> None:
    """Everyone sees that the hand holds at least `count` of `card`."""
    if state.reshuffles and count > state.known[seat, card]:
        _note_showings(state, setup, seat, card, count - state.known[seat, card])
    state.known[seat, card] = max(state.known[seat, card], count)


@inlined
def leave_hand(state: State, setup: Setup, seat: int, card: int, count: int) -> None:
    # Nobody can tell which copy left, so it counts as a known one.
    show(state, setup, seat, card, count)
    state.known[seat, card] -= count
    state.hands[seat, card] -= count
    state.hand_sizes[seat] -= count
