"""What the agents know of the game beyond its rules."""

import numpy as np

from alchemy_agents import Kit
from alchemy_agents.core.knowledge import Knowledge
from alchemy_env.jit.compiled import jitable
from alchemy_env.jit.fields import Array
from alchemy_env.jit.rng import below

from .rules import ALL_CHIPS, BET, CALL, CHECK, FOLD, JACK, KING, QUEEN, Setup, State


@jitable
def advise(state: State, setup: Setup, work: Array, spare: Array, legal: Array, stream: Array, style: int) -> int:
    """Greedy bets and calls with the king. One time in three, it bluffs with the jack and calls with the queen."""
    card, dares = state.hands[state.player], below(stream, 3) == 0
    if state.bet:
        return CALL if card == KING or (card == QUEEN and dares) else FOLD
    return BET if card == KING or (card == JACK and dares) else CHECK


@jitable
def heuristic_value(state: State, setup: Setup, work: Array, out: Array) -> None:
    for seat in range(2):
        out[seat] = 2 * state.chips[seat] / ALL_CHIPS - 1


# Search lets greedy finish the hand before it counts the chips.
KIT = Kit(Knowledge(np.dtype(np.int8), ("greedy",), advise, heuristic_value, playout_steps=3))
