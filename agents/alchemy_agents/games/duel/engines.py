"""`engine` by name, from shipped weights or from a run of the value learner."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.numpy import load_file

from alchemy_agents.games.duel.insight import INSIGHT
from alchemy_agents.search.engine import DEFAULT_BUDGET, Engine
from alchemy_agents.search.insight import InsightAgent
from alchemy_env import Game, InputError
from alchemy_env.errors import unknown
from alchemy_env.jit.fields import Array

SHIPPED = Path(__file__).with_name("weights")
ENGINE = "engine-v0"
_NAME = re.compile(r"engine(?:-v0)?(?::([^+]*))?(?:\+(.+))?", re.IGNORECASE)
_HOW_TO_TRAIN = "alchemy train duel --cards CARDS --preset value --out FOLDER"


def make_engine(name: str, game: Game, seed: int) -> Engine:
    if not (match := _NAME.fullmatch(name)):
        raise InputError(unknown("duel agent", name, ["engine", ENGINE, "engine:N", "engine:N+FOLDER"]))
    typed, folder = match.groups()
    budget: Any = DEFAULT_BUDGET if typed is None else int(typed) if typed.isdecimal() and len(typed) < 20 else typed
    if folder is None:
        label, (arrays, trained_for) = f"{ENGINE}:{budget}", _shipped(game)
    else:
        label, (arrays, trained_for) = f"{ENGINE}:{budget}+{folder}", _trained(folder, game)
    engine = Engine(label, game, seed, INSIGHT, arrays, budget)
    engine.trained_for = trained_for
    return engine


def _shipped(game: Game) -> tuple[Mapping[str, Array], Mapping[str, Any]]:
    """Read without torch, which takes seconds to import."""
    for path in sorted(SHIPPED.glob("duel_engine*.safetensors")):
        with safe_open(path, "np") as file:
            about = json.loads(file.metadata()["alchemy"])
        if game.cards_hash in about["cards_hashes"]:
            return load_file(path), {"track": "plain", "uses_simulator": True} | about["trained_for"]
    raise InputError(f"no engine is shipped for these cards; train one with `{_HOW_TO_TRAIN}`, and use engine+FOLDER")


def _trained(folder: str, game: Game) -> tuple[Mapping[str, Array], Mapping[str, Any]]:
    from alchemy_agents.networks.weights import load_agent

    agent = load_agent(folder, folder, game, 0)
    if not isinstance(agent, InsightAgent):
        raise InputError(f"{folder} holds no value network for the engine; train one with `{_HOW_TO_TRAIN}`")
    return agent.arrays, agent.trained_for
