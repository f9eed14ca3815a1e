"""The planner's answers for each table of substances that comes up, kept in a hash table."""

import threading
from collections.abc import Callable, Sequence
from typing import Annotated
from weakref import WeakValueDictionary

import numpy as np

from alchemy_env.core.positions import Positions
from alchemy_env.jit.compiled import inlined, jitable, kernel
from alchemy_env.jit.fields import Array, Int8, Int16, Int32, record_dtype
from alchemy_env.opus import state as s
from alchemy_env.opus.game import Opus
from alchemy_env.opus.planning import Plans, make_plan
from alchemy_env.opus.rules import covers
from alchemy_env.opus.state import Setup

MAX_LISTED = 48  # steps of a plan, the nearest ones
SCARCE_COPIES = 4  # a hand can hold this many copies of a card and still build
UNUSED = 127  # in place of a depth
# Without it, a new policy settles on noise before it has made its first production.
_HAND_CREDIT = 0.4
_MOST_PLANS = 12_000
_BUCKETS = 2**15
_LOOKUPS_A_ROW = s.MAX_PLAYERS + s.MAX_KINDS + 2


class Plan:
    """The plan for one table. A step's depth is the longest chain of productions that must come before it."""

    table: Annotated[Array, np.int8, s.MAX_SUBSTANCES]
    avoided: Int8  # a card that the plan does without if it can, or NO_CARD
    distance: Int16  # the fewest productions to the goal
    listed: Int8
    # The plan's steps, and the other productions that would shorten it now, the shallowest first.
    steps: Annotated[Array, np.int8, MAX_LISTED]
    depths: Annotated[Array, np.int8, MAX_LISTED]
    is_detour: Annotated[Array, np.int8, MAX_LISTED]
    gains: Annotated[Array, np.int8, s.MAX_PRODUCTIONS]  # by how much each possible production shortens the plan
    # By card, as the plan plays it from the hand.
    uses: Annotated[Array, np.int8, s.MAX_KINDS]
    first_depth: Annotated[Array, np.int8, s.MAX_KINDS]
    last_depth: Annotated[Array, np.int8, s.MAX_KINDS]
    is_vital: Annotated[Array, np.int8, s.MAX_KINDS]  # it is scarce, and no route does without it


class Memo(Plans):
    """The planner's workspace, and the index of the plans made so far."""

    filled: Int16
    buckets: Annotated[Array, np.int16, _BUCKETS]  # a plan's number, or 0
    # Scratch.
    trial: Annotated[Array, np.int8, s.MAX_SUBSTANCES]
    taken: Annotated[Array, np.int16, s.MAX_SUBSTANCES]
    made_at: Annotated[Array, np.int16, s.MAX_SUBSTANCES]


@jitable
def _distance(blanks: Array, setup: Setup, memo: Memo) -> int:
    """Plan for the table in `memo.tables[0]`."""
    memo.lengths[0] = 0
    if memo.tables[0, setup.goal] == 0:
        make_plan(blanks[0], setup, memo, 0)
    return int(memo.lengths[0])


@jitable
def _list_step(setup: Setup, plan: Plan, production: int, depth: int, is_detour: bool) -> None:
    for need in range(setup.hand_need_count[production]):
        card = setup.hand_needs[production, need, 0]
        plan.first_depth[card] = min(plan.first_depth[card], depth)
        if not is_detour:
            plan.uses[card] = min(plan.uses[card] + setup.hand_needs[production, need, 1], UNUSED)
            plan.last_depth[card] = max(plan.last_depth[card], depth)
    place = min(plan.listed, MAX_LISTED - 1)
    if plan.listed == MAX_LISTED and plan.depths[place] <= depth:
        return
    plan.listed = place + 1
    while place > 0 and plan.depths[place - 1] > depth:
        plan.steps[place], plan.depths[place] = plan.steps[place - 1], plan.depths[place - 1]
        plan.is_detour[place] = plan.is_detour[place - 1]
        place -= 1
    plan.steps[place], plan.depths[place], plan.is_detour[place] = production, depth, is_detour


@jitable
def _list_plan(setup: Setup, memo: Memo, plan: Plan) -> None:
    for card in range(setup.substances):
        memo.taken[card] = memo.made_at[card] = 0
    for step in range(plan.distance - 1, -1, -1):
        production, depth = memo.plans[0, step], 0
        for need in range(setup.table_need_count[production]):
            card = setup.table_needs[production, need, 0]
            memo.taken[card] += setup.table_needs[production, need, 1]
            if memo.taken[card] > plan.table[card]:
                depth = max(depth, memo.made_at[card] + 1)
        memo.made_at[setup.output[production]] = depth
        if setup.byproduct[production] != s.NO_CARD:
            memo.made_at[setup.byproduct[production]] = depth
        _list_step(setup, plan, production, depth, False)


@jitable
def _try_productions(blanks: Array, setup: Setup, memo: Memo, plan: Plan) -> None:
    for production in range(setup.discard):
        plan.gains[production] = 0
        if covers(plan.table, setup.table_needs[production], setup.table_need_count[production]):
            table = memo.tables[0]
            for card in range(setup.substances):
                table[card] = (
                    plan.table[card] + (card == setup.output[production]) + (card == setup.byproduct[production])
                )
            for need in range(setup.table_need_count[production]):
                table[setup.table_needs[production, need, 0]] -= setup.table_needs[production, need, 1]
            plan.gains[production] = max(-UNUSED, min(UNUSED, plan.distance - _distance(blanks, setup, memo)))
            is_listed = False
            for step in range(plan.listed):
                is_listed |= setup.output[plan.steps[step]] == setup.output[production] and plan.depths[step] == 0
            if plan.gains[production] > 0 and not is_listed:
                _list_step(setup, plan, production, 0, True)


@jitable
def _is_vital(setup: Setup, plan: Plan, card: int) -> bool:
    """Whether the goal is out of reach without this card, counting one copy on the table as enough."""
    reached = 0
    for substance in range(setup.substances):
        reached |= int(plan.table[substance] > 0) << substance
    for rank in range(setup.substances):
        substance = setup.order[rank]
        for production in range(setup.first_production[substance], setup.first_production[substance + 1]):
            possible = True
            for need in range(setup.hand_need_count[production]):
                possible &= setup.hand_needs[production, need, 0] != card
            for need in range(setup.table_need_count[production]):
                possible &= reached >> setup.table_needs[production, need, 0] & 1 == 1
            reached |= int(possible) << substance
    return bool(reached >> setup.goal & 1 == 0)


@jitable
def _write_plan(blanks: Array, setup: Setup, memo: Memo, plan: Plan, table: Array, avoided: int) -> None:
    plan.avoided = avoided
    for card in range(setup.kinds):
        blanks[0].known[1, card] = setup.copies[card] * (card == avoided)  # as if an opponent had shown every copy
    for card in range(setup.substances):
        plan.table[card] = memo.tables[0, card] = table[card]
    for card in range(setup.kinds):
        plan.uses[card], plan.first_depth[card], plan.last_depth[card] = 0, UNUSED, 0
    plan.distance, plan.listed = _distance(blanks, setup, memo), 0
    _list_plan(setup, memo, plan)
    _try_productions(blanks, setup, memo, plan)
    for card in range(setup.kinds):
        plan.is_vital[card] = (
            plan.uses[card] > 0 and setup.copies[card] <= SCARCE_COPIES and _is_vital(setup, plan, card)
        )


@inlined
def make_room(memo: Memo) -> None:
    """Call it between rows: the plans found since the last call stay valid until the next."""
    if memo.filled + _LOOKUPS_A_ROW >= _MOST_PLANS:
        memo.filled = 0
        for bucket in range(_BUCKETS):
            memo.buckets[bucket] = 0


@jitable
def find_plan(blanks: Array, setup: Setup, memo: Memo, plans: Array, table: Array, avoided: int) -> int:
    mixed = avoided + 1
    for card in range(setup.substances):
        mixed = (mixed * 1_000_003 + table[card] + 1) & 0xFF_FFFF_FFFF
    bucket = (mixed ^ mixed >> 20) % _BUCKETS
    while memo.buckets[bucket] != 0:
        number, same = memo.buckets[bucket], plans[memo.buckets[bucket]].avoided == avoided
        for card in range(setup.substances):
            same &= plans[number].table[card] == table[card]
        if same:
            return int(number)
        bucket = (bucket + 1) % _BUCKETS
    memo.filled += 1
    memo.buckets[bucket] = memo.filled
    _write_plan(blanks, setup, memo, plans[memo.filled], table, avoided)
    return int(memo.filled)


@jitable
def _readiness(setup: Setup, plan: Plan, hand: Array) -> float:
    """The largest share that the hand holds of a step that is open now. Scarce cards count for more."""
    best = 0.0
    for step in range(plan.listed):
        if plan.depths[step] == 0:
            production, held, whole = plan.steps[step], 0.0, 0.0
            for need in range(setup.hand_need_count[production]):
                card, count = setup.hand_needs[production, need, 0], setup.hand_needs[production, need, 1]
                held, whole = held + min(count, hand[card]) / setup.copies[card], whole + count / setup.copies[card]
            best = max(best, held / whole)
    return best


@kernel
def _measure(blanks: Array, memos: Array, plans: Array, setups: Array, states: Array, rows: Array, out: Array) -> None:
    for index, row in enumerate(rows):
        make_room(memos[0])
        for seat in range(out.shape[1]):
            plan = plans[find_plan(blanks, setups[0], memos[0], plans, states[row].tables[seat], s.NO_CARD)]
            out[index, seat] = _HAND_CREDIT * _readiness(setups[0], plan, states[row].hands[seat]) - plan.distance


class PlanCache:
    """The plans of one card set and goal. Hold `lock` while a kernel works on `arrays`."""

    def __init__(self, game: Opus) -> None:
        self._game, self.lock = game, threading.Lock()
        self.arrays = np.zeros(1, game.state_dtype), np.zeros(1, _MEMO_DTYPE), np.zeros(_MOST_PLANS, _PLAN_DTYPE)

    def progress(self, positions: Positions, rows: Array) -> Array:
        out = np.empty((len(rows), positions.game.num_players), np.float32)
        with self.lock:
            _measure(*self.arrays, self._game.setup, positions.states, positions.rows(rows), out)
        return out


_PLAN_DTYPE, _MEMO_DTYPE = record_dtype(Plan), record_dtype(Memo)
_caches: WeakValueDictionary[tuple[str, str], PlanCache] = WeakValueDictionary()


def cache_for(game: Opus) -> PlanCache:
    """Networks and rollouts of one card set and goal share a cache, for as long as any holds it."""
    key = game.cards_hash, game.options["goal"]
    return _caches.get(key) or _caches.setdefault(key, PlanCache(game))


def progress(games: Sequence[Opus]) -> Callable[[Positions, Array], Array]:
    """Minus each seat's productions to go, with some credit for holding the cards of the next."""
    caches = [cache_for(game) for game in games]

    def measure(positions: Positions, rows: Array) -> Array:
        setups, out = positions.states["setup"][rows], np.empty((len(rows), positions.game.num_players), np.float32)
        for setup in np.unique(setups):
            out[setups == setup] = caches[setup].progress(positions, rows[setups == setup])
        return out

    return measure


class Places:
    """Where these parts of an observation start."""

    hand: Int32
    discard_pile: Int32
    offer: Int32
    tables: Int32
    known: Int32
    last_offers: Int32
    last_outcomes: Int32
    hand_sizes: Int32
    seats: Int32
    draw_pile_size: Int32
    phase: Int32
    offers_left: Int32
    clock: Int32


@inlined
def size_at(seen: Array, start: int) -> int:
    return int(16 * seen[start] + seen[start + 1])
