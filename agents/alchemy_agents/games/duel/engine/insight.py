"""What the engine is told about Duel."""

import numpy as np

from alchemy_agents.games.duel.inputs import COUNTS, MOST_ACTIVE, list_inputs
from alchemy_agents.search.insight import Insight
from alchemy_env.duel import state as s
from alchemy_env.duel.actions import ANSWER
from alchemy_env.duel.rules import apply, character_of, energy_on_offer, mover
from alchemy_env.duel.state import Setup, State
from alchemy_env.jit.compiled import inlined
from alchemy_env.jit.fields import Array


@inlined
def settle(state: State, setup: Setup) -> bool:
    """A question about Energy is judged as if all were taken, so one network serves both `optional_energy` rules."""
    if not state.asked:
        return False
    apply(state, setup, ANSWER + energy_on_offer(state, mover(state)))
    return True


def actions_to_gold(setups: Array) -> Array:
    """By setup, character, item and count: a lower bound on the paid actions that gold is away."""
    effects = setups["effects"].astype(int)
    price = np.where(effects[..., s.GOLD, None] > 0, effects[..., s.PAY : s.GAIN], s.CAPACITY).min(axis=2)
    price[:, s.CHEMIST, s.LEAD] -= 1  # the ability is free
    most = np.maximum(effects[..., s.GAIN : s.GOLD].max(axis=2), 1)
    most[:, [s.SILVERSMITH, s.THIEF], s.ENERGY] = s.CAPACITY
    most[:, s.MINER, s.LEAD] = np.maximum(most[:, s.MINER, s.LEAD], s.MINER_LEAD)
    most[:, s.SMELTER, s.COPPER] = np.maximum(most[:, s.SMELTER, s.COPPER], s.SMELTER_COPPER)
    lacking = np.maximum(price[..., None] - np.arange(COUNTS), 0)
    return np.ascontiguousarray(1 - (-lacking // most[..., None]))


@inlined
def could_win(state: State, to_gold: Array) -> bool:
    if state.asked:
        return True
    seat, needed = mover(state), 0
    for item in range(s.ITEM_COUNT):
        needed = max(needed, to_gold[state.setup, character_of(state, seat), item, state.inventories[seat, item]])
    return needed <= state.actions_left


def turn_owner(states: Array) -> int:
    return int(states["player"][0] ^ states["out_of_turn"][0])


INSIGHT = Insight(MOST_ACTIVE, list_inputs, settle, could_win, actions_to_gold, turn_owner)
