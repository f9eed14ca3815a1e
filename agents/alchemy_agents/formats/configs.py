"""Stored configs of earlier formats, in today's terms. Nothing else knows those formats."""

import re
from collections.abc import Mapping
from typing import Any

from alchemy_agents.training.config import CONFIG_FORMAT, flatten
from alchemy_agents.training.presets import general_settings

# What a file of format 1 meant by leaving a setting out, where that is not the general default.
_FORMAT_1: dict[str, dict[str, Any]] = {
    "duel_v0": {"preset": "slots", "network": "slots", "steps": 6_000_000, "ppo.slot_width": 32, "shaping.weight": 0.5},
    "opus_v0": {
        **{"steps": 6_000_000, "opponents": {"greedy": 0.9, "random": 0.1}, "checkpoint_seconds": 20.0},
        "ppo": {"rollout_steps": 64, "minibatch": 2048, "learning_rate": 5e-4, "gamma": 0.9995, "gae_lambda": 0.97},
        **{"ppo.entropy": 0.0, "ppo.hidden": [256, 256], "shaping.weight": 1.0, "league.every": 1_000_000},
        "imitation": {"share": 0.35, "keep_against": ["random"], "sharpness": 2.0},
        "evaluation": {"curve_opponents": ["greedy"], "curve_points": 5},
    },
}
_SIZED_BY_STEPS = "evaluation.games", "evaluation.curve_games"


def upgrade(game_id: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings by dotted name, in the newest format. Format 2 only lacks some keys. Both had one thread."""
    if type(version := settings.get("format")) is not int or not 1 <= version < CONFIG_FORMAT:
        return dict(settings)
    settings = {"threads": 1, **settings}
    # Format 1 knew only PPO and no presets, so a run that names either gets what it names.
    if version == 1 and game_id in _FORMAT_1 and "preset" not in settings and settings.get("learner", "ppo") == "ppo":
        implied = general_settings() | flatten(_FORMAT_1[game_id])
        settings = {key: value for key, value in implied.items() if key not in _SIZED_BY_STEPS} | dict(settings)
        if isinstance(settings["start_from"], str):
            settings["start_from"] = agent_of_format_1(settings["start_from"])
    return {**settings, "format": CONFIG_FORMAT}


def agent_of_format_1(name: str) -> str:
    """Only one policy was shipped then."""
    return re.sub(r"(^|^mcts[^+]*\+)ppo$", r"\1ppo-v0", name.strip(), flags=re.IGNORECASE)


def with_engine_version(stored: str) -> str:
    """A run stored an engine's name without a version while there was only one."""
    return re.sub(r"^engine(?=[:+]|$)", "engine-v0", stored.strip(), flags=re.IGNORECASE)
