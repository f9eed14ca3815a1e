"""`engine` by name, from shipped weights or from a run of the value learner."""

import re
from pathlib import Path

from alchemy_agents.core.agent import Agent
from alchemy_agents.games.opus.engine.player import ValuePlayer
from alchemy_env import InputError
from alchemy_env.errors import unknown
from alchemy_env.opus.game import Opus

ENGINE = "engine-v0"
_SHIPPED = {None: "opus_engine", "market": "opus_engine_market"}  # by card set, each with its own goal
_NAME = re.compile(r"engine(?:-v0)?(?:\+(.+))?", re.IGNORECASE)
_HOW_TO_TRAIN = "alchemy train opus --preset value --cards CARDS --out FOLDER"


def make_engine(name: str, game: Opus, seed: int) -> Agent:
    if not (match := _NAME.fullmatch(name)):
        raise InputError(unknown("opus agent", name, ["engine", ENGINE, "engine+FOLDER"]))
    source, label = (match[1], f"{ENGINE}+{match[1]}") if match[1] else (_shipped(game), ENGINE)
    from alchemy_agents.networks.weights import load_agent  # torch takes seconds to import

    if not isinstance(agent := load_agent(source, label, game, seed), ValuePlayer):
        raise InputError(f"{source} holds no value network for the engine; train one with `{_HOW_TO_TRAIN}`")
    return agent


def _shipped(game: Opus) -> Path:
    for cards, stem in _SHIPPED.items():
        if Opus(cards).setup["recipes_key"] == game.setup["recipes_key"]:
            return Path(__file__).with_name("weights") / f"{stem}.safetensors"
    raise InputError(
        f"no engine is shipped for these cards and this goal; train one with `{_HOW_TO_TRAIN}`, and use engine+FOLDER"
    )
