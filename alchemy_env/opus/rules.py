"""The rules of an Opus turn. Trades are in `trading`, and the piles in `deck`."""

from alchemy_env.jit.compiled import inlined, jitable
from alchemy_env.jit.counts import above
from alchemy_env.jit.fields import NOBODY, Array
from alchemy_env.jit.memory import write_flags
from alchemy_env.jit.rng import shuffle, start_stream
from alchemy_env.opus import state as s
from alchemy_env.opus import trading
from alchemy_env.opus.deck import draw, leave_hand, stack
from alchemy_env.opus.prefetching import prefetch_a_later_game
from alchemy_env.opus.state import Setup, State


@jitable
def deal(state: State, setup: Setup, seed: int) -> None:
    """Set up a game in a zeroed state."""
    start_stream(state.rng, seed)
    for card in range(setup.kinds):
        stack(state, card, setup.copies[card])
    shuffle(state.rng, state.pile, state.pile_size)
    # The one card more is the first player's draw.
    for dealt in range(s.STARTING_HAND * setup.players + 1):
        draw(state, setup, dealt % setup.players)
    state.winner = NOBODY


@jitable
def end_turn(state: State, setup: Setup) -> None:
    state.turn += 1
    state.over = state.turn >= setup.max_turns
    state.active = state.player = trading.seat_after(setup, state.active, 1)
    state.phase = s.TRADE
    state.offers_made = 0
    draw(state, setup, state.active)


@inlined
def covers(counts: Array, needs: Array, need_count: int) -> bool:
    """Whether `counts` holds every (card, count) of `needs`."""
    for place in range(need_count):  # noqa: SIM110  (Numba has no all())
        if counts[needs[place, 0]] < needs[place, 1]:
            return False
    return True


@inlined
def can_produce(state: State, setup: Setup, production: int) -> bool:
    seat = state.active
    return covers(state.hands[seat], setup.hand_needs[production], setup.hand_need_count[production]) and covers(
        state.tables[seat], setup.table_needs[production], setup.table_need_count[production]
    )


@jitable
def produce(state: State, setup: Setup, production: int) -> None:
    seat = state.active
    state.phase = s.PROCEDURE
    for place in range(setup.table_need_count[production]):
        card, count = setup.table_needs[production, place, 0], setup.table_needs[production, place, 1]
        state.tables[seat, card] -= count
        state.discards[card] += count
    for place in range(setup.hand_need_count[production]):
        card, count = setup.hand_needs[production, place, 0], setup.hand_needs[production, place, 1]
        leave_hand(state, setup, seat, card, count)
        # The only substances played from the hand are the output and the byproduct.
        if card < setup.substances:
            state.tables[seat, card] += count
        else:
            state.discards[card] += count
        if card == setup.goal:
            state.winner = seat
            state.over = True


@inlined
def discard(state: State, setup: Setup, card: int) -> None:
    leave_hand(state, setup, state.active, card, 1)
    state.discards[card] += 1
    state.phase = s.DISCARD
    if state.hand_sizes[state.active] <= s.HAND_LIMIT:
        end_turn(state, setup)


@jitable
def list_legal(state: State, setup: Setup, mask: Array) -> None:
    for action in range(len(mask)):
        mask[action] = False
    if state.over:
        return
    if state.phase == s.RESPOND:
        mask[setup.accept] = trading.has_all_asked(state, setup, state.player)
        mask[setup.decline] = True
        return
    if state.phase == s.TRADE and state.offers_made < setup.max_offers:
        if setup.pairs:
            trading.list_pairs(state, setup, mask)
        else:
            trading.list_offer_actions(state, setup, mask)
    if state.offer_cards > 0:
        return

    held = above(state.hands[state.active], 0, setup.kinds)
    if state.phase != s.DISCARD:
        for production in range(setup.discard):
            # Most productions fail this quick test.
            if setup.hand_kinds[production] & ~held == 0:
                mask[production] = can_produce(state, setup, production)
    if state.hand_sizes[state.active] > s.HAND_LIMIT:
        write_flags(mask, setup.discard, held, setup.kinds)
    else:
        mask[setup.end_turn] = True


@jitable
def apply(state: State, setup: Setup, action: int) -> None:
    prefetch_a_later_game(state, setup)
    if action < setup.discard:
        produce(state, setup, action)
    elif action < setup.end_turn:
        discard(state, setup, action - setup.discard)
    elif action == setup.end_turn:
        end_turn(state, setup)
    elif action == setup.accept:
        trading.accept(state, setup)
    elif action == setup.decline:
        trading.decline(state, setup)
    elif setup.pairs:
        trading.offer_pair(state, setup, action - setup.add_to_offer)
    elif action < setup.propose:
        trading.add_to_offer(state, setup, action - setup.add_to_offer)
    elif action < setup.withdraw:
        trading.propose(state, setup, action - setup.propose)
    else:
        trading.withdraw(state, setup)
