"""The cheapest way from a table to the goal, and what each card is worth on that way."""

import math
from typing import Annotated

import numpy as np

from alchemy_env.compiled import copy_bytes, inlined, jitable
from alchemy_env.fields import Array, record_dtype
from alchemy_env.opus import state as s
from alchemy_env.opus.state import Setup, State

MAX_STEPS = 1024
# With this many choices tried, the best plan so far stands. The default recipes need a few hundred at most.
MAX_TRIES = 8192
_TIMED_COPIES = 8

_PRODUCTION_PRICE = 1000
_CARD_PRICE = 1
_MISSING_PROCEDURE_PRICE = 3
_OUT_OF_REACH_PRICE = 10 * _PRODUCTION_PRICE
_IMPOSSIBLE = 1 << 40

# Waits are in passes through the deck. These values gave the shortest games of greedy against itself.
_HORIZON = 1.2  # no card is held for a step that cannot start sooner
_STEP_WAIT = 0.03
_LEAST_WAIT = 0.06
_COMMON_WAIT = 0.1
_IMPATIENCE = 4.0  # extra weight on the wait for a step's inputs
_FOCUS_VALUE = 1.5


class Workspace:
    # By seat: the cards that it is taken to hold, and its plan, the goal's production first.
    hands: Annotated[Array, np.int8, s.MAX_PLAYERS, s.MAX_KINDS]
    tables: Annotated[Array, np.int8, s.MAX_PLAYERS, s.MAX_SUBSTANCES]
    lengths: Annotated[Array, np.int64, s.MAX_PLAYERS]
    plans: Annotated[Array, np.int16, s.MAX_PLAYERS, MAX_STEPS]
    # By seat and card: what losing a copy would cost, and what gaining one would bring.
    keep: Annotated[Array, np.float64, s.MAX_PLAYERS, s.MAX_KINDS]
    want: Annotated[Array, np.float64, s.MAX_PLAYERS, s.MAX_KINDS]
    # Scratch for `make_plan`.
    within_reach: Annotated[Array, np.int64, s.MAX_KINDS]
    price: Annotated[Array, np.int64, s.MAX_PRODUCTIONS]
    floor: Annotated[Array, np.int64, s.MAX_SUBSTANCES]
    favourite: Annotated[Array, np.int64, s.MAX_SUBSTANCES]
    lacking: Annotated[Array, np.int64, s.MAX_SUBSTANCES]
    trail: Annotated[Array, np.int16, MAX_STEPS]
    # Scratch for `value_cards`.
    used: Annotated[Array, np.int16, s.MAX_KINDS]
    taken: Annotated[Array, np.int16, s.MAX_SUBSTANCES]
    made: Annotated[Array, np.int16, s.MAX_SUBSTANCES]
    made_after: Annotated[Array, np.float64, s.MAX_SUBSTANCES, _TIMED_COPIES]


WORKSPACE_DTYPE = record_dtype(Workspace)


@jitable
def look_at(state: State, setup: Setup, work: Workspace, seat: int, viewer: int) -> None:
    """Note the cards of `seat` as `viewer` sees them. This is the only place that reads a hand."""
    copy_bytes(work.hands[seat], 0, state.hands[seat] if seat == viewer else state.known[seat], setup.kinds)
    copy_bytes(work.tables[seat], 0, state.tables[seat], setup.substances)


@jitable
def _set_prices(state: State, setup: Setup, work: Workspace, seat: int) -> None:
    """Price each production, and find a floor under the price of one more of each substance."""
    for card in range(setup.kinds):
        work.within_reach[card] = setup.copies[card]
    for rival in range(setup.players):
        if rival != seat:
            for card in range(setup.kinds):
                work.within_reach[card] -= state.known[rival, card]
            for card in range(setup.substances):
                work.within_reach[card] -= state.tables[rival, card]
    for substance in range(setup.substances):
        work.floor[substance] = _IMPOSSIBLE
    for rank in range(setup.substances):
        substance, cheapest = setup.order[rank], _IMPOSSIBLE
        work.favourite[substance] = setup.first_production[substance]
        for production in range(setup.first_production[substance], setup.first_production[substance + 1]):
            price, inputs, blocked = _PRODUCTION_PRICE, 0, False
            price += _MISSING_PROCEDURE_PRICE * (work.hands[seat, setup.procedure[production]] == 0)
            for place in range(setup.hand_need_count[production]):
                card, count = setup.hand_needs[production, place, 0], setup.hand_needs[production, place, 1]
                price += _CARD_PRICE * count
                blocked |= count > work.within_reach[card]
            for place in range(setup.table_need_count[production]):
                card, count = setup.table_needs[production, place, 0], setup.table_needs[production, place, 1]
                blocked |= count > work.within_reach[card]
                inputs += max(0, count - work.tables[seat, card]) * work.floor[card]
                if work.floor[card] == _IMPOSSIBLE:  # it comes later in the order: this recipe closes a loop
                    price = _IMPOSSIBLE
            work.price[production] = price + blocked * _OUT_OF_REACH_PRICE
            if work.price[production] + inputs < cheapest:
                cheapest, work.favourite[substance] = work.price[production] + inputs, production
        work.floor[substance] = cheapest


@inlined
def _book(setup: Setup, work: Workspace, production: int, times: int) -> int:
    """Add a production to the plan (1) or take it out (-1). Returns the change in price."""
    work.lacking[setup.output[production]] -= times
    if setup.byproduct[production] != s.NO_CARD:
        work.lacking[setup.byproduct[production]] -= times
    for place in range(setup.table_need_count[production]):
        work.lacking[setup.table_needs[production, place, 0]] += (
            times * setup.table_needs[production, place, 1]
        )
    return int(times * work.price[production])


@inlined
def _next_option(setup: Setup, work: Workspace, production: int) -> int:
    """The substance's next production worth trying, going round from its favourite; -1 after the last."""
    substance = setup.output[production]
    while True:
        production += 1
        if production == setup.first_production[substance + 1]:
            production = setup.first_production[substance]
        if production == work.favourite[substance]:
            return -1
        byproduct = setup.byproduct[production]
        if work.price[production] < _IMPOSSIBLE and (byproduct == s.NO_CARD or work.lacking[byproduct] > 0):
            return production


@jitable
def make_plan(state: State, setup: Setup, work: Workspace, seat: int) -> None:
    """Branch and bound over recipes, from the goal down, using up the table before making anything."""
    _set_prices(state, setup, work, seat)
    for substance in range(setup.substances):
        work.lacking[substance] = -work.tables[seat, substance]
    work.lacking[setup.goal] = 1
    work.lengths[seat] = 0
    depth, spent, best = 0, 0, _IMPOSSIBLE
    for _ in range(MAX_TRIES):
        target, bound = -1, spent
        for rank in range(setup.substances):
            substance = setup.order[rank]
            bound += max(0, work.lacking[substance]) * work.floor[substance]
            target = substance if work.lacking[substance] > 0 else target
        option = -1
        if bound < best and target < 0:
            best, work.lengths[seat] = bound, depth
            for step in range(depth):
                work.plans[seat, step] = work.trail[step]
        elif bound < best and depth < MAX_STEPS:
            option = work.favourite[target]
        while option < 0 and depth > 0:
            depth -= 1
            spent += _book(setup, work, work.trail[depth], -1)
            option = _next_option(setup, work, work.trail[depth])
        if option < 0:
            return
        work.trail[depth] = option
        spent += _book(setup, work, option, 1)
        depth += 1


@inlined
def _wait_for(setup: Setup, card: int) -> float:
    """The wait for a card, in passes through the deck."""
    return float(1.0 / setup.copies[card])


@jitable
def _inputs_ready(setup: Setup, work: Workspace, seat: int, production: int) -> float:
    """Claim a step's input substances. Returns the wait for the last, or for the copy made before it."""
    output = setup.output[production]
    wait = work.made_after[output, min(work.made[output], _TIMED_COPIES) - 1] if work.made[output] else 0.0
    for place in range(setup.table_need_count[production]):
        card = setup.table_needs[production, place, 0]
        work.taken[card] += setup.table_needs[production, place, 1]
        copy = min(work.taken[card] - work.tables[seat, card], work.made[card], _TIMED_COPIES)
        if copy > 0:
            wait = max(wait, work.made_after[card, copy - 1] + _STEP_WAIT)
    return float(wait)


@jitable
def _favour(setup: Setup, work: Workspace, seat: int, production: int) -> float:
    """Put one step first, or scarce cards for later steps could crowd out its common ones for ever."""
    worth = 0.0
    for place in range(setup.hand_need_count[production]):
        card, count = setup.hand_needs[production, place, 0], setup.hand_needs[production, place, 1]
        held = work.hands[seat, card]
        work.keep[seat, card] += _FOCUS_VALUE * (held <= count)
        work.want[seat, card] += _FOCUS_VALUE * (held < count)
        worth += _FOCUS_VALUE * min(held, count)
    return worth


@jitable
def value_cards(setup: Setup, work: Workspace, seat: int) -> float:
    """Fill `keep` and `want` for the seat's plan, and return what its whole hand is worth.

    A card is worth the wait that it saves, divided by the time for which it will take up a place in the hand.
    """
    for card in range(setup.kinds):
        work.keep[seat, card] = work.want[seat, card] = 0.0
        work.used[card] = 0
    for substance in range(setup.substances):
        work.taken[substance] = work.made[substance] = 0
    hand, worth, focus, soonest = work.hands[seat], 0.0, -1, math.inf
    for step in range(work.lengths[seat] - 1, -1, -1):
        production = work.plans[seat, step]
        needs, need_count = setup.hand_needs[production], setup.hand_need_count[production]
        start = _inputs_ready(setup, work, seat, production)
        # Missing cards are awaited side by side: the root of their squared waits is near the longest wait.
        squares = 0.0
        for place in range(need_count):
            card, count = needs[place, 0], needs[place, 1]
            missing = min(count, max(0, work.used[card] + count - hand[card]))
            squares += (missing * _wait_for(setup, card)) ** 2
        done = start + math.sqrt(squares)
        if start == 0.0 and done < soonest and hand[setup.procedure[production]] > 0:
            focus, soonest = production, done
        for place in range(need_count):
            card, count = needs[place, 0], needs[place, 1]
            wait = _wait_for(setup, card)
            held = min(count, max(0, hand[card] - work.used[card]))
            work.used[card] += count
            # Holding cards for distant steps starves the other players, and in the end everyone.
            if start > _HORIZON:
                continue
            saved = wait * (wait + _COMMON_WAIT)
            if held > 0:
                value = saved / (_IMPATIENCE * start + done + _LEAST_WAIT)
                worth += held * value
                if work.used[card] >= hand[card]:
                    work.keep[seat, card] = value
            if held < count and work.want[seat, card] == 0.0:
                sooner = start + math.sqrt(max(0.0, squares - (2 * (count - held) - 1) * wait**2))
                work.want[seat, card] = saved / (_IMPATIENCE * start + sooner + _LEAST_WAIT)
        output = setup.output[production]
        work.made_after[output, min(work.made[output], _TIMED_COPIES - 1)] = done
        work.made[output] += 1
    return worth if focus < 0 else worth + _favour(setup, work, seat, focus)


@jitable
def study(state: State, setup: Setup, work: Workspace, seat: int) -> float:
    """Plan and value the cards noted for `seat`."""
    make_plan(state, setup, work, seat)
    return value_cards(setup, work, seat)
