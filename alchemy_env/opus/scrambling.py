"""Starts that lie some way back from the goal, made from the recipes alone.

While cards are handed out, the discard pile serves as the stock of those that have no place yet.
"""

from alchemy_env.core.kernels import ANY_DEPTH
from alchemy_env.jit.compiled import jitable
from alchemy_env.jit.counts import total
from alchemy_env.jit.fields import Array
from alchemy_env.jit.rng import below, shuffle
from alchemy_env.opus import state as s
from alchemy_env.opus.deck import stack, take_top
from alchemy_env.opus.rules import covers
from alchemy_env.opus.state import Setup, State

_DEALS_ONE_IN = 10  # of the games that draw their own depth
_MOST_STRAYS = 2
_SPARE_COPIES = 3  # a stray is taken only from a stock this large, so that it blocks nobody


@jitable
def _leads_back(setup: Setup, production: int) -> bool:
    """Whether it has one output, and closes no loop of recipes. Every substance has such a production."""
    for place in range(setup.table_need_count[production]):
        if setup.rank[setup.table_needs[production, place, 0]] >= setup.rank[setup.output[production]]:
            return False
    return bool(setup.byproduct[production] == s.NO_CARD)


@jitable
def _undo(state: State, setup: Setup, table: Array, substance: int, copies: int) -> None:
    """Turn copies of a substance back into the substances of one of its recipes."""
    first, stop = setup.first_production[substance], setup.first_production[substance + 1]
    production = first + below(state.rng, stop - first)
    while not _leads_back(setup, production):
        production = first + below(state.rng, stop - first)
    table[substance] -= copies
    for place in range(setup.table_need_count[production]):
        card, count = setup.table_needs[production, place, 0], setup.table_needs[production, place, 1]
        table[card] = min(table[card] + copies * count, s.MAX_COPIES)


@jitable
def _walk_back(state: State, setup: Setup, table: Array, depth: int) -> int:
    """Lay the goal alone and undo `depth` random recipes, or fewer if nothing is left. Returns how many."""
    for card in range(setup.substances):
        table[card] = card == setup.goal
    for undone in range(depth):
        size = total(table, setup.substances)
        if size == 0:
            return undone
        place = below(state.rng, size)
        for substance in range(setup.substances):
            place -= table[substance]
            if place < 0:
                _undo(state, setup, table, substance, 1)
                break
    return depth


@jitable
def _lay_table(state: State, setup: Setup, table: Array, depth: int) -> None:
    stock = state.discards
    undealt = s.STARTING_HAND * setup.players + 1 - total(state.hand_sizes, setup.players)
    room = total(stock, setup.kinds) - undealt
    _walk_back(state, setup, table, depth)
    for place in range(setup.substances - 1, -1, -1):
        card = setup.order[place]
        lacking = table[card] - min(stock[card], room)
        if lacking > 0:
            _undo(state, setup, table, card, lacking)
        stock[card] -= table[card]
        room -= table[card]
    for _ in range(min(below(state.rng, _MOST_STRAYS + 1), room)):
        card = below(state.rng, setup.substances)
        if card != setup.goal and stock[card] >= _SPARE_COPIES:
            stock[card] -= 1
            table[card] += 1


@jitable
def _start_hand(state: State, setup: Setup, seat: int) -> None:
    """Give the seat a random share of the cards of one recipe whose substances it has."""
    table, chosen, found = state.tables[seat], s.NO_CARD, 0
    for production in range(setup.discard):
        needs, count = setup.table_needs[production], setup.table_need_count[production]
        if covers(table, needs, count):
            # Recipes that use the table are few beside those that need nothing from it.
            weight = setup.discard if count else 1
            found += weight
            chosen = production if below(state.rng, found) < weight else chosen
    share = below(state.rng, 101)
    for place in range(setup.hand_need_count[chosen] if found else 0):
        card = setup.hand_needs[chosen, place, 0]
        for _ in range(setup.hand_needs[chosen, place, 1]):
            if below(state.rng, 100) < share and state.discards[card] > 0 and state.hand_sizes[seat] < s.STARTING_HAND:
                state.discards[card] -= 1
                state.hands[seat, card] += 1
                state.hand_sizes[seat] += 1


@jitable
def scramble(state: State, setup: Setup, depth: int) -> None:
    """Put each seat of a freshly dealt game `depth` random recipes back from the goal. 0 leaves the deal."""
    if depth == ANY_DEPTH:
        longest = _walk_back(state, setup, state.tables[0], s.MAX_PLAN_LENGTH)
        state.tables[0, :] = 0
        depth = 1 + below(state.rng, longest) if below(state.rng, _DEALS_ONE_IN) else 0
    if depth == 0:
        return
    state.hands[:] = 0
    state.hand_sizes[:] = 0
    state.pile[:] = 0
    state.pile_size = 0
    for card in range(setup.kinds):
        state.discards[card] = setup.copies[card]
    first = below(state.rng, setup.players)  # the first served finds the stock whole
    for served in range(setup.players):
        seat = (first + served) % setup.players
        _lay_table(state, setup, state.tables[seat], min(depth, s.MAX_PLAN_LENGTH))
        _start_hand(state, setup, seat)
    for card in range(setup.kinds):
        stack(state, card, state.discards[card])
        state.discards[card] = 0
    shuffle(state.rng, state.pile, state.pile_size)
    for seat in range(setup.players):
        while state.hand_sizes[seat] < s.STARTING_HAND + (seat == 0):
            take_top(state, seat)
