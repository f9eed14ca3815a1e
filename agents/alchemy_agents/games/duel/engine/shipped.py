"""`engine` by name, from shipped weights or from a run of the value learner."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from safetensors import safe_open
from safetensors.numpy import load_file

from alchemy_agents.games.duel.engine.insight import INSIGHT
from alchemy_agents.search.engine import DEFAULT_BUDGET, Engine, Fit
from alchemy_agents.search.insight import InsightAgent
from alchemy_env import Game, InputError
from alchemy_env.errors import unknown
from alchemy_env.jit.fields import Array

SHIPPED = Path(__file__).parents[1] / "weights"
_NAME = re.compile(r"engine(-v[01])?(?::([^+]*))?(?:\+(.+))?", re.IGNORECASE)
_HOW_TO_TRAIN = "alchemy train duel --cards CARDS --preset value --out FOLDER"


class _Version(NamedTuple):
    stem: str  # of its weights files, of which the one for the balanced cards has a suffix
    fit: Fit  # as experiments/figures/chances.py fits it
    doubt: float  # as in `Engine`


_FIRST, _NEWEST = "-v0", "-v1"
_VERSIONS = {_FIRST: _Version("duel_engine", Fit(1.67), 0.0), _NEWEST: _Version("duel_engine_v1", Fit(1.64, 0.08), 0.3)}


def make_engine(name: str, game: Game, seed: int) -> Engine:
    if not (match := _NAME.fullmatch(name)):
        known = ["engine", *(f"engine{each}" for each in _VERSIONS), "engine:N", "engine:N+FOLDER"]
        raise InputError(unknown("duel agent", name, known))
    given, typed, folder = match.groups()
    budget: Any = DEFAULT_BUDGET if typed is None else int(typed) if typed.isdecimal() and len(typed) < 20 else typed
    version = (given or _NEWEST).lower()
    stem, fit, doubt = _VERSIONS[version]
    if folder is None:
        label, (arrays, trained_for) = f"engine{version}:{budget}", _shipped(stem, game)
    else:
        label, (arrays, trained_for) = f"engine{version}:{budget}+{folder}", _trained(folder, game)
        fit = _VERSIONS[_FIRST].fit  # that network learnt as the preset does
    engine = Engine(label, game, seed, INSIGHT, arrays, budget, fit, doubt)
    engine.trained_for = trained_for
    return engine


def _shipped(stem: str, game: Game) -> tuple[Mapping[str, Array], Mapping[str, Any]]:
    """Read without torch, which takes seconds to import."""
    for path in (SHIPPED / f"{stem}{cards}.safetensors" for cards in ("", "_balanced")):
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
