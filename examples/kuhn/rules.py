"""The rules, as functions that Numba compiles.

Each hand, both players stake a chip and get one of three cards. The opener checks or bets one more, and after a check
so does the other. A bet is called or folded to. Unless somebody folds, the higher card takes the stakes. The players
open in turn, and whoever can no longer cover a bet has lost.
"""

from typing import Annotated

import numpy as np

from alchemy_env.core.kernels import Rules
from alchemy_env.core.layout import Layout, Part
from alchemy_env.jit.compiled import jitable
from alchemy_env.jit.fields import NOBODY, Array, CommonState, Flag, Int32
from alchemy_env.jit.rng import below, start_stream

CARDS = ("jack", "queen", "king")
JACK, QUEEN, KING = range(3)
ACTIONS = ("check", "bet", "call", "fold")
CHECK, BET, CALL, FOLD = range(4)
ALL_CHIPS, ANTE, ANTE_AND_BET = 10, 1, 2


class State(CommonState):  # `turn` counts the hands played
    hands: Annotated[Array, np.int8, 2]
    chips: Annotated[Array, np.int8, 2]  # before this hand's stakes
    checked: Flag
    bet: Flag
    rng: Annotated[Array, np.uint64, 1]


class Setup:
    max_hands: Int32


OBSERVATION = Layout(
    [
        Part("card", (3,), "Your card, one-hot"),
        Part("chips", (1,), "Your chips", high=ALL_CHIPS, unit=ALL_CHIPS),
        Part("betting", (3,), "You opened this hand; the opener has checked; somebody has bet"),
        Part("clock", (1,), "Hands left, capped at 127", high=127, unit=127),
    ]
)
FULL_STATE = Layout([*OBSERVATION.parts, Part("rival_card", (1,), "player_1's card; the rest is player_0's", high=2)])
FAULTS = (
    "",
    "the hands must be two different cards from 0 to 2",
    f"the chips must be at least 0 and add up to {ALL_CHIPS}",
    "the player, the winner or the end does not follow from the rest",
)


@jitable
def another_card(state: State, card: int) -> int:
    return (card + 1 + below(state.rng, 2)) % 3


@jitable
def start_hand(state: State) -> None:
    state.hands[0] = below(state.rng, 3)
    state.hands[1] = another_card(state, state.hands[0])
    state.player, state.checked, state.bet = state.turn % 2, False, False


@jitable
def winner_by_chips(state: State) -> int:
    return 1 if state.chips[0] < ANTE_AND_BET else 0 if state.chips[1] < ANTE_AND_BET else NOBODY


@jitable
def settle(state: State, setup: Setup, taker: int, stake: int) -> None:
    state.chips[taker] += stake
    state.chips[1 - taker] -= stake
    state.turn += 1
    state.winner = winner_by_chips(state)
    state.over = state.winner != NOBODY or state.turn >= setup.max_hands
    start_hand(state)


@jitable
def deal(state: State, setup: Setup, seed: int) -> None:
    start_stream(state.rng, seed)
    state.winner = NOBODY
    state.chips[:] = ALL_CHIPS // 2
    start_hand(state)


@jitable
def list_legal(state: State, setup: Setup, mask: Array) -> None:
    mask[CHECK] = mask[BET] = not state.over and not state.bet
    mask[CALL] = mask[FOLD] = not state.over and state.bet


@jitable
def apply(state: State, setup: Setup, action: int) -> None:
    rival = 1 - state.player
    if action == FOLD:
        settle(state, setup, rival, ANTE)
    elif action == CALL or (action == CHECK and state.checked):
        settle(state, setup, int(state.hands[1] > state.hands[0]), ANTE_AND_BET if action == CALL else ANTE)
    else:
        state.checked, state.bet, state.player = state.checked or action == CHECK, action == BET, rival


@jitable
def observe(state: State, setup: Setup, seat: int, out: Array) -> None:
    for card in range(3):
        out[card] = state.hands[seat] == card
    out[3] = state.chips[seat]
    out[4], out[5], out[6] = state.turn % 2 == seat, state.checked, state.bet
    out[7] = min(setup.max_hands - state.turn, 127)


@jitable
def reveal(state: State, setup: Setup, out: Array) -> None:
    observe(state, setup, 0, out)
    out[-1] = state.hands[1]


@jitable
def determinize(state: State, setup: Setup, seat: int, seed: int) -> None:
    """Draw afresh all that `seat` cannot know: the rival's card and the hands to come."""
    start_stream(state.rng, seed)
    state.hands[1 - seat] = another_card(state, state.hands[seat])


@jitable
def find_fault(state: State, setup: Setup) -> int:
    """Compiled code checks no bounds, so a state from outside must pass this first."""
    if not (JACK <= state.hands[0] <= KING and JACK <= state.hands[1] <= KING and state.hands[0] != state.hands[1]):
        return 1
    if min(state.chips[0], state.chips[1]) < 0 or state.chips[0] + state.chips[1] != ALL_CHIPS:
        return 2
    mover = (state.turn + int(state.checked) + int(state.bet)) % 2
    over = state.winner != NOBODY or state.turn == setup.max_hands
    follows = state.player == mover and state.winner == winner_by_chips(state) and state.over == over
    return 0 if follows and 0 <= state.turn <= setup.max_hands else 3


RULES = Rules(deal, list_legal, apply, observe, reveal, determinize, find_fault)
