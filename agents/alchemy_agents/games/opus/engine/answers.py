"""What the second network reads. It gives the log-odds that one opponent accepts one card for another."""

import math
from itertools import accumulate

from alchemy_agents.games.opus.engine.afterstates import HAND, TABLE, Evaluator
from alchemy_agents.games.opus.engine.view import View, opponents_gain
from alchemy_env.jit.compiled import inlined, jitable
from alchemy_env.jit.counts import above, largest_member, total
from alchemy_env.jit.fields import Array
from alchemy_env.opus import state as s
from alchemy_env.opus.state import Setup, State
from alchemy_env.opus.trading import seat_after

_STEPS = 10  # of a number on a log scale
_COUNTS = 3
_LAST_OFFER = 4 * 16  # its outcome, and which of the two cards it gave and asked for
_SIZES = {
    "given": s.MAX_KINDS,
    "asked": s.MAX_KINDS,
    "opponent's table": s.MAX_SUBSTANCES,
    "opponent's gain from the given, and from the asked": 2 * _STEPS,
    "own score": _STEPS,
    "hidden copies of the asked that the opponent can be expected to hold": _STEPS,
    "the opponent's known copies of the given, and of the asked": 2 * _COUNTS,
    "the given has been shown before": 2,
    "own last offer, and the opponent's": 2 * _LAST_OFFER,
}
_GIVEN, _ASKED, _TABLE, _GAINS, _SCORE, _HIDDEN, _KNOWN, _SHOWN, _LAST, INPUTS = accumulate(_SIZES.values(), initial=0)


@inlined
def _step(number: float, least: float) -> int:
    """0 below `least`, and one more for each doubling."""
    return min(_STEPS - 1, largest_member(int(min(max(number, 0.0) / least, 1e9))) + 1)


@inlined
def _last_offer(state: State, setup: Setup, seat: int, given: int, asked: int) -> int:
    offer, code = state.last_offers[seat], int(state.last_outcome[seat])
    for part in (offer[:], offer[setup.ask_hand :]):
        code = 4 * code + 2 * (part[given] > 0) + (part[asked] > 0)
    return code


@inlined
def hidden_share(state: State, setup: Setup, view: View, opponent: int) -> float:
    """The chance that a given card whose place the mover does not know is in this opponent's hand."""
    unplaced = setup.deck_size - total(view.placed, setup.kinds) - total(state.discards, setup.kinds)
    hidden = state.hand_sizes[seat_after(setup, state.player, opponent)] - total(
        view.afterstates[opponent, HAND], setup.kinds
    )
    return float(max(0, hidden) / max(1, unplaced))


@jitable
def list_inputs(
    state: State,
    setup: Setup,
    evaluator: Evaluator,
    view: View,
    opponent: int,
    share: float,
    given: int,
    asked: int,
    out: Array,
) -> int:
    """Write the active inputs for an offer to the seat `opponent` seats on, whose `hidden_share` is `share`."""
    afterstate = view.afterstates[opponent]
    hidden = share * (setup.copies[asked] - view.placed[asked] - state.discards[asked])
    if setup.players > 2:
        hidden += view.counted[asked] / (setup.players - 1)
    out[0], out[1] = _GIVEN + given, _ASKED + asked
    out[2] = _GAINS + _step(opponents_gain(evaluator, setup, view, opponent, given), 0.004)
    out[3] = _GAINS + _STEPS + _step(opponents_gain(evaluator, setup, view, opponent, asked), 0.004)
    out[4] = _SCORE + _step(view.scores[0] ** 2, 0.05)
    out[5] = _HIDDEN + _step(math.sqrt(max(hidden, 0.0)) ** 3, 0.004)
    out[6] = _KNOWN + min(afterstate[HAND, given], _COUNTS - 1)
    out[7] = _KNOWN + _COUNTS + min(afterstate[HAND, asked], _COUNTS - 1)
    out[8] = _SHOWN + (state.known[state.player, given] > 0)
    out[9] = _LAST + _last_offer(state, setup, state.player, given, asked)
    out[10] = _LAST + _LAST_OFFER + _last_offer(state, setup, seat_after(setup, state.player, opponent), given, asked)
    count, laid = 11, above(afterstate[TABLE], 0, setup.substances)
    while laid:
        card = largest_member(laid)
        out[count], laid, count = _TABLE + card, laid ^ 1 << card, count + 1
    return count
