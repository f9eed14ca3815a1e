"""Duel's `engine`: what minimax is told about the game, and its versions by name."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file

from alchemy_agents.core.names import AgentName
from alchemy_agents.formats.weights import upgrade
from alchemy_agents.games.duel.inputs import COUNTS, MOST_ACTIVE, list_inputs
from alchemy_agents.registry import make_agent
from alchemy_agents.search.engine import DEFAULT_BUDGET, MAX_BUDGET, Engine, Fit
from alchemy_agents.search.lookahead import GameHooks, OnePlyAgent
from alchemy_env import Game, InputError
from alchemy_env.duel import state as s
from alchemy_env.duel.actions import ANSWER
from alchemy_env.duel.rules import apply, character_of, energy_on_offer, mover
from alchemy_env.duel.state import Setup, State
from alchemy_env.jit.compiled import inlined
from alchemy_env.jit.fields import Array

SHIPPED = Path(__file__).with_name("weights")
_HOW_TO_TRAIN = "alchemy train duel --cards CARDS --preset value --out FOLDER"


class _Version(NamedTuple):
    stem: str  # of its weights files, of which the one for the balanced cards has a suffix
    fit: Fit  # as experiments/figures/chances.py fits it
    doubt: float  # as in `Engine`


_VERSIONS = {1: _Version("duel_engine_v1", Fit(1.64, 0.08), 0.3), 0: _Version("duel_engine", Fit(1.67), 0.0)}


@inlined
def settle(state: State, setup: Setup) -> bool:
    """A question about Energy is evaluated as if all were taken, so one network serves both `optional_energy` rules."""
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


HOOKS = GameHooks(MOST_ACTIVE, list_inputs, settle, could_win, actions_to_gold, turn_owner)


def make_engine(text: str, game: Game, seed: int) -> Engine:
    name = AgentName.parse(text).versioned(_VERSIONS, setting=True, source=True)
    budget = name.budget(DEFAULT_BUDGET, MAX_BUDGET)
    stem, fit, doubt = _VERSIONS[name.version or 0]
    if name.source is None:
        arrays, trained_for = _shipped(stem, game)
    else:
        arrays, trained_for = _trained(name.source, game)
        fit = _VERSIONS[0].fit  # that network learnt as the preset does
    engine = Engine(str(name._replace(setting=str(budget))), game, seed, HOOKS, arrays, budget, fit, doubt)
    engine.trained_for = {**trained_for, "uses_simulator": True}
    return engine


def _shipped(stem: str, game: Game) -> tuple[Mapping[str, Array], Mapping[str, Any]]:
    """Read without torch, which takes seconds to import."""
    for path in (SHIPPED / f"{stem}{cards}.safetensors" for cards in ("", "_balanced")):
        with safe_open(path, "np") as file:
            about = upgrade(json.loads(file.metadata()["alchemy"]), path)
        if game.cards_hash in about["cards_hashes"]:
            return load_file(path), about["trained_for"]
    raise InputError(f"no engine is shipped for these cards; train one with `{_HOW_TO_TRAIN}`, and use engine+FOLDER")


def _trained(folder: str, game: Game) -> tuple[Mapping[str, Array], Mapping[str, Any]]:
    from alchemy_agents.networks.weights import load_agent

    is_test_opponent = AgentName.parse(folder).family == "heldout"
    agent = make_agent(folder, game) if is_test_opponent else load_agent(folder, folder, game, 0)
    if not isinstance(agent, OnePlyAgent):
        raise InputError(f"{folder} holds no value network for the engine; train one with `{_HOW_TO_TRAIN}`")
    return agent.arrays, agent.trained_for
