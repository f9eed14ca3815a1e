"""Stored configs of earlier formats, in today's terms."""

import re
from collections.abc import Mapping
from typing import Any

CONFIG_FORMAT = 4

# What a file of format 1 meant by leaving a setting out. It had no presets, so all else is the general default.
_FORMAT_1: dict[str, dict[str, Any]] = {
    "duel_v0": {"preset": "slots", "network": "slots", "steps": 6_000_000, "ppo.slot_width": 32, "shaping.weight": 0.5},
    "opus_v0": {
        "steps": 6_000_000,
        "opponents": {"greedy": 0.9, "random": 0.1},
        "checkpoint_seconds": 20.0,
        "ppo.rollout_steps": 64,
        "ppo.minibatch": 2048,
        "ppo.learning_rate": 5e-4,
        "ppo.gamma": 0.9995,
        "ppo.gae_lambda": 0.97,
        "ppo.entropy": 0.0,
        "ppo.hidden": [256, 256],
        "shaping.weight": 1.0,
        "league.every": 1_000_000,
        "imitation.share": 0.35,
        "imitation.keep_against": ["random"],
        "imitation.sharpness": 2.0,
        "evaluation.curve_opponents": ["greedy"],
        "evaluation.curve_points": 5,
    },
}
_SIZED_BY_STEPS = "evaluation.games", "evaluation.curve_games"
_MARKET = {"options.cards": "market", "options.num_players": 4, "options.offers": "pairs"}


def upgrade(game_id: str, settings: Mapping[str, Any], general: Mapping[str, Any]) -> dict[str, Any]:
    """Settings by dotted name, in the newest format. `general` are the defaults that every preset is laid over."""
    settings, version = dict(settings), settings.get("format")
    if game_id == "opus_v0" and settings.get("preset") == "plain":  # typed, as well as stored
        settings["preset"] = "distil"
    if type(version) is not int or not 1 <= version < CONFIG_FORMAT:
        return settings
    if version == 1:
        settings = _from_format_1(game_id, settings, general)
    if version <= 2:
        settings = {"threads": 1} | settings
    return _from_format_3(game_id, settings) | {"format": CONFIG_FORMAT}


def _from_format_1(game_id: str, settings: dict[str, Any], general: Mapping[str, Any]) -> dict[str, Any]:
    """It knew only PPO and no presets, so a run that names either gets what it names."""
    if game_id not in _FORMAT_1 or "preset" in settings or settings.get("learner", "ppo") != "ppo":
        return settings
    implied = {key: value for key, value in general.items() if key not in _SIZED_BY_STEPS}
    settings = implied | {"threads": 1} | _FORMAT_1[game_id] | settings
    if isinstance(settings["start_from"], str):
        settings["start_from"] = agent_of_format_1(settings["start_from"])
    return settings


def _from_format_3(game_id: str, settings: dict[str, Any]) -> dict[str, Any]:
    """The default run of both games was what is now `assisted`, and `mmd` had a slower reference."""
    if settings.get("learner") == "mmd":
        settings = {"learner_settings.weight": 0.2, "learner_settings.renew_every": 32} | settings
    if "ppo.entropy" in settings:
        settings = {"ppo.final_entropy": settings["ppo.entropy"]} | settings
    if game_id not in _FORMAT_1:
        return settings
    preset, cards = settings.get("preset"), settings.get("options.cards")
    has_own_preset = settings.get("learner") in ("value", "alphazero") or (
        game_id == "duel_v0" and isinstance(cards, list) and len(cards) > 1
    )
    if preset == "ppo" or (preset is None and not has_own_preset):
        return settings | {"preset": "assisted"}
    if preset in ("ppo-market", "market"):
        return (_MARKET if preset == "market" else {}) | settings | {"preset": "assisted-market"}
    return settings


def agent_of_format_1(name: str) -> str:
    """Only one policy was shipped then."""
    return re.sub(r"(^|^mcts[^+]*\+)ppo$", r"\1ppo-v0", name.strip(), flags=re.IGNORECASE)
