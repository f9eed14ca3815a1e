"""What each card is worth to a seat on its way to the goal."""

import math
from typing import Annotated

import numpy as np

from alchemy_env.jit.bits import unsigned
from alchemy_env.jit.compiled import inlined, jitable
from alchemy_env.jit.fields import Array, record_dtype
from alchemy_env.opus import state as s
from alchemy_env.opus.planning import Plans, make_plan
from alchemy_env.opus.state import Setup, State

# Waits are in passes through the deck. These values gave the shortest games of greedy against itself.
_HORIZON = 1.2  # no card is held for a step that cannot start sooner
_STEP_WAIT = 0.03
_LEAST_WAIT = 0.06
_COMMON_WAIT = 0.1
_IMPATIENCE = 4.0  # extra weight on the wait for a step's inputs
_FOCUS_VALUE = 1.5
_TIMED_COPIES = 8


class Workspace(Plans):
    # By seat and card: what losing a copy would cost, and what gaining one would bring.
    keep: Annotated[Array, np.float64, s.MAX_PLAYERS, s.MAX_KINDS]
    want: Annotated[Array, np.float64, s.MAX_PLAYERS, s.MAX_KINDS]
    # Scratch for `value_cards`.
    used: Annotated[Array, np.int16, s.MAX_KINDS]
    taken: Annotated[Array, np.int16, s.MAX_SUBSTANCES]
    made: Annotated[Array, np.int16, s.MAX_SUBSTANCES]
    made_after: Annotated[Array, np.float64, s.MAX_SUBSTANCES, _TIMED_COPIES]


WORKSPACE_DTYPE = record_dtype(Workspace)


@inlined
def _wait_for(setup: Setup, card: int) -> float:
    """The wait for a card, in passes through the deck."""
    return float(1.0 / setup.copies[card])


@inlined
def _inputs_ready(setup: Setup, work: Workspace, seat: int, production: int) -> float:
    """Claim a step's input substances. Returns the wait for the last, or for the copy made before it."""
    output = unsigned(setup.output[production])
    wait = work.made_after[output, min(work.made[output], _TIMED_COPIES) - 1] if work.made[output] else 0.0
    for place in range(setup.table_need_count[production]):
        card = unsigned(setup.table_needs[production, place, 0])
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
        production = unsigned(work.plans[seat, step])
        needs, need_count = setup.hand_needs[production], setup.hand_need_count[production]
        start = _inputs_ready(setup, work, seat, production)
        # Missing cards are awaited side by side: the root of their squared waits is near the longest wait.
        squares = 0.0
        for place in range(need_count):
            card, count = unsigned(needs[place, 0]), needs[place, 1]
            missing = min(count, max(0, work.used[card] + count - hand[card]))
            squares += (missing * _wait_for(setup, card)) ** 2
        done = start + math.sqrt(squares)
        if start == 0.0 and done < soonest and hand[setup.procedure[production]] > 0:
            focus, soonest = production, done
        for place in range(need_count):
            card, count = unsigned(needs[place, 0]), needs[place, 1]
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
        output = unsigned(setup.output[production])
        work.made_after[output, min(work.made[output], _TIMED_COPIES - 1)] = done
        work.made[output] += 1
    return worth if focus < 0 else worth + _favour(setup, work, seat, focus)


@jitable
def study(state: State, setup: Setup, work: Workspace, seat: int) -> float:
    """Plan and value the cards noted for `seat`."""
    make_plan(state, setup, work, seat)
    return value_cards(setup, work, unsigned(seat))
