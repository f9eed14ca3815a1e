"""The cheapest way from a table to the goal, worked out from the recipes."""

from typing import Annotated

import numpy as np

from alchemy_env.jit.bits import unsigned
from alchemy_env.jit.compiled import inlined, jitable, kernel
from alchemy_env.jit.counts import above, exceeding, largest_member
from alchemy_env.jit.fields import Array, Int64, record_dtype
from alchemy_env.jit.memory import copy_bytes
from alchemy_env.jit.rng import scramble
from alchemy_env.opus import state as s
from alchemy_env.opus.state import Setup, State

MAX_STEPS = s.MAX_PLAN_LENGTH
# With this many choices tried, the best plan so far stands. The default recipes need a few hundred at most.
MAX_TRIES = 8192

_PRODUCTION_PRICE = 1000
_CARD_PRICE = 1
_MISSING_PROCEDURE_PRICE = 3
_OUT_OF_REACH_PRICE = 10 * _PRODUCTION_PRICE
_IMPOSSIBLE = 1 << 40
# Search and scripted players ask for the same few plans again and again.
_KEPT_PLANS, _KEPT_STEPS = 4096, 48


class Plans:
    # By seat: the cards that it is taken to hold, and its plan, the goal's production first.
    hands: Annotated[Array, np.int8, s.MAX_PLAYERS, s.MAX_KINDS]
    tables: Annotated[Array, np.int8, s.MAX_PLAYERS, s.MAX_SUBSTANCES]
    lengths: Annotated[Array, np.int64, s.MAX_PLAYERS]
    plans: Annotated[Array, np.int16, s.MAX_PLAYERS, MAX_STEPS]
    # Scratch for `make_plan`.
    within_reach: Annotated[Array, np.int8, s.MAX_KINDS]
    price: Annotated[Array, np.int64, s.MAX_PRODUCTIONS]
    floor: Annotated[Array, np.int64, s.MAX_SUBSTANCES]
    favourite: Annotated[Array, np.int64, s.MAX_SUBSTANCES]
    lacking: Annotated[Array, np.int64, s.MAX_SUBSTANCES]
    wanted: Int64  # the substances that are lacking, a bit for each rank
    bound: Int64  # the price of the trail, plus the floor under all that is lacking
    trail: Annotated[Array, np.int16, MAX_STEPS]
    # Earlier answers, by a 64-bit hash of all that a plan depends on.
    kept_keys: Annotated[Array, np.uint64, _KEPT_PLANS]
    kept_lengths: Annotated[Array, np.int8, _KEPT_PLANS]
    kept_plans: Annotated[Array, np.int8, _KEPT_PLANS, _KEPT_STEPS]


_PLANS_DTYPE = record_dtype(Plans)


@jitable
def look_at(state: State, setup: Setup, work: Plans, seat: int, viewer: int) -> None:
    """Note the cards of `seat` as `viewer` sees them. This is the only place that reads a hand."""
    copy_bytes(work.hands[seat], 0, state.hands[seat] if seat == viewer else state.known[seat], setup.kinds)
    copy_bytes(work.tables[seat], 0, state.tables[seat], setup.substances)


@jitable
def _count_reach(state: State, setup: Setup, work: Plans, seat: int) -> None:
    for card in range(setup.kinds):
        work.within_reach[card] = setup.copies[card]
    for rival in range(setup.players):
        if rival != seat:
            for card in range(setup.kinds):
                work.within_reach[card] -= state.known[rival, card]
            for card in range(setup.substances):
                work.within_reach[card] -= state.tables[rival, card]


@inlined
def _mixed(key: np.uint64, counts: Array, places: int) -> np.uint64:
    key = scramble(key ^ np.uint64(places))
    while places:
        card = largest_member(places)
        key, places = scramble(key + np.uint64(counts[card])), places ^ 1 << card
    return key


@jitable
def _question_key(setup: Setup, work: Plans, seat: int) -> np.uint64:
    """Prices depend on the procedures held, and on the cards of which too few are within reach."""
    held = above(work.hands[seat], 0, setup.kinds) & setup.procedures
    key = scramble(scramble(np.uint64(setup.recipes_key)) ^ np.uint64(held))
    key = _mixed(key, work.tables[seat], above(work.tables[seat], 0, setup.substances))
    return _mixed(key, work.within_reach, exceeding(setup.most_needed, work.within_reach, setup.kinds))


@jitable
def _set_prices(setup: Setup, work: Plans, seat: int) -> None:
    """Price each production, and find a floor under the price of one more of each substance."""
    for substance in range(setup.substances):
        work.floor[substance] = _IMPOSSIBLE
    for rank in range(setup.substances):
        substance, cheapest = setup.order[rank], _IMPOSSIBLE
        work.favourite[substance] = setup.first_production[substance]
        for production in range(max(0, setup.first_production[substance]), setup.first_production[substance + 1]):
            price, inputs, blocked = _PRODUCTION_PRICE, 0, False
            price += _MISSING_PROCEDURE_PRICE * (work.hands[seat, setup.procedure[production]] == 0)
            for place in range(setup.hand_need_count[production]):
                card, count = unsigned(setup.hand_needs[production, place, 0]), setup.hand_needs[production, place, 1]
                price += _CARD_PRICE * count
                blocked |= count > work.within_reach[card]
            for place in range(setup.table_need_count[production]):
                card, count = unsigned(setup.table_needs[production, place, 0]), setup.table_needs[production, place, 1]
                blocked |= count > work.within_reach[card]
                inputs += max(0, count - work.tables[seat, card]) * work.floor[card]
                if work.floor[card] == _IMPOSSIBLE:  # it comes later in the order: this recipe closes a loop
                    price = _IMPOSSIBLE
            work.price[production] = price + blocked * _OUT_OF_REACH_PRICE
            if work.price[production] + inputs < cheapest:
                cheapest, work.favourite[substance] = work.price[production] + inputs, production
        work.floor[substance] = cheapest


@inlined
def _lack(setup: Setup, work: Plans, substance: int, more: int) -> None:
    before = work.lacking[substance]
    work.lacking[substance] = after = before + more
    work.bound += (max(0, after) - max(0, before)) * work.floor[substance]
    work.wanted ^= int((after > 0) != (before > 0)) << setup.rank[substance]


@inlined
def _book(setup: Setup, work: Plans, production: int, times: int) -> None:
    """Add a production to the plan (1) or take it out (-1)."""
    work.bound += times * work.price[production]
    _lack(setup, work, unsigned(setup.output[production]), -times)
    if setup.byproduct[production] != s.NO_CARD:
        _lack(setup, work, unsigned(setup.byproduct[production]), -times)
    for place in range(setup.table_need_count[production]):
        card, count = setup.table_needs[production, place, 0], setup.table_needs[production, place, 1]
        _lack(setup, work, unsigned(card), times * count)


@inlined
def _next_option(setup: Setup, work: Plans, production: int) -> int:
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
def _search_plan(setup: Setup, work: Plans, seat: int) -> None:
    """Branch and bound over recipes, from the goal down, using up the table before making anything."""
    _set_prices(setup, work, seat)
    for substance in range(setup.substances):
        work.lacking[substance] = -work.tables[seat, substance]
    work.lacking[setup.goal] = work.lengths[seat] = work.bound = work.wanted = 0
    _lack(setup, work, setup.goal, 1)
    depth, best = 0, _IMPOSSIBLE
    for _ in range(MAX_TRIES):
        option = -1
        if work.bound < best and work.wanted == 0:
            best, work.lengths[seat] = work.bound, depth
            for step in range(depth):
                work.plans[seat, step] = work.trail[step]
        elif work.bound < best and depth < MAX_STEPS:
            option = work.favourite[setup.order[largest_member(work.wanted)]]
        while option < 0 and depth > 0:
            depth -= 1
            _book(setup, work, work.trail[depth], -1)
            option = _next_option(setup, work, work.trail[depth])
        if option < 0:
            return
        work.trail[depth] = option
        _book(setup, work, option, 1)
        depth += 1


@jitable
def make_plan(state: State, setup: Setup, work: Plans, seat: int) -> None:
    """Fill `plans` and `lengths` for the cards noted for `seat`."""
    _count_reach(state, setup, work, seat)
    key = _question_key(setup, work, seat)
    place = key % np.uint64(_KEPT_PLANS)
    plan, kept = work.plans[seat], work.kept_plans[place]
    if work.kept_keys[place] == key:
        work.lengths[seat] = work.kept_lengths[place]
        for step in range(work.lengths[seat]):
            plan[step] = kept[step]
        return
    _search_plan(setup, work, seat)
    if work.lengths[seat] <= _KEPT_STEPS:
        work.kept_keys[place], work.kept_lengths[place] = key, work.lengths[seat]
        for step in range(work.lengths[seat]):
            kept[step] = plan[step]


@kernel
def _plan_alone(states: Array, setups: Array, works: Array, seat: int) -> None:
    look_at(states[0], setups[0], works[0], seat, seat)
    make_plan(states[0], setups[0], works[0], seat)


def plan_from(setups: Array, table: list[int]) -> list[int]:
    """The fewest productions, in an order that works, for a table with these counts and no rivals."""
    states, work = np.zeros(1, s.STATE_DTYPE), np.zeros(1, _PLANS_DTYPE)
    states["tables"][0, 0, : len(table)] = table
    _plan_alone(states, setups, work, 0)
    return [int(action) for action in work["plans"][0, 0, : work["lengths"][0, 0]][::-1]]
