"""Duel's greedy player: one decision ahead, by the value of both inventories."""

import math

import numpy as np

from alchemy_agents.core.knowledge import Knowledge
from alchemy_env.duel.rules import apply
from alchemy_env.duel.state import ITEM_COUNT, Setup, State
from alchemy_env.jit.compiled import inlined, jitable
from alchemy_env.jit.fields import Array
from alchemy_env.jit.rng import below

# Energy, Lead, Copper, Silver. Each metal is worth a little more than the default transmute pays for it.
ITEM_VALUES = np.array([2, 3, 20, 80])
GOLD_VALUE = 10_000
# The lead in value at which `heuristic_value` gives tanh(1).
_LEAD_SCALE = 120.0


@inlined
def lead_of(state: State, seat: int) -> int:
    lead = 0
    for item in range(ITEM_COUNT):
        lead += ITEM_VALUES[item] * (state.inventories[seat, item] - state.inventories[1 - seat, item])
    return lead


@jitable
def advise(state: State, setup: Setup, work: Array, spare: Array, legal: Array, stream: Array, style: int) -> int:
    best_action, best_value, ties = 0, -GOLD_VALUE, 0
    for action in range(len(legal)):
        if legal[action]:
            spare[0] = state
            apply(spare[0], setup, action)
            value = GOLD_VALUE if spare[0].winner == state.player else lead_of(spare[0], state.player)
            if value > best_value:
                best_action, best_value, ties = action, value, 1
            elif value == best_value:
                ties += 1
                if below(stream, ties) == 0:
                    best_action = action
    return best_action


@jitable
def heuristic_value(state: State, setup: Setup, work: Array, out: Array) -> None:
    out[0] = math.tanh(lead_of(state, 0) / _LEAD_SCALE)
    out[1] = -out[0]


KNOWLEDGE = Knowledge(np.dtype(np.int8), ("greedy",), advise, heuristic_value, hides_cards=False, playout_steps=4)
