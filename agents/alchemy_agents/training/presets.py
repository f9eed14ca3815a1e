"""Presets: named blocks of settings. One that names a `preset` of its own is laid over that."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from alchemy_agents.core.kit import kit_for
from alchemy_agents.training.config import flatten
from alchemy_env import InputError
from alchemy_env.errors import unknown
from alchemy_env.formats.files import read_toml

DEFAULTS_FILE = Path(__file__).with_name("defaults.toml")
DEFAULT_PRESET = "ppo"
# Laid over any preset, for a learner that has none of its own.
_OF_LEARNERS = {"mmd": {"ppo.entropy": 0.05, "ppo.final_entropy": "same"}}


def general_settings() -> dict[str, Any]:
    return flatten(read_toml(DEFAULTS_FILE))


def _files(game: str) -> dict[str, Path]:
    folder = kit_for(game).presets
    return {DEFAULT_PRESET: DEFAULTS_FILE} | {
        file.stem: file for file in sorted(folder.glob("*.toml") if folder else ())
    }


def described_presets(game: str) -> dict[str, str]:
    """A line on each preset of a game."""
    lines = {name: file.read_text("utf-8").partition("\n")[0].lstrip("# ") for name, file in _files(game).items()}
    return lines | ({DEFAULT_PRESET: "PPO in self-play."} if _files(game)[DEFAULT_PRESET] == DEFAULTS_FILE else {})


def preset_settings(game: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Every setting of the preset that `given` calls for. Only its preset, learner, cards and steps have a say."""
    files, name = _files(game), given.get("preset")
    if name is None and str(given.get("learner")) in files.keys() - {DEFAULT_PRESET}:
        name = given["learner"]
    own = kit_for(game).defaults({key: given[key] for key in ("learner", "options.cards") if key in given})
    if own and name in (None, own[-1].stem):
        chosen, name = list(own), own[-1].stem
    else:
        name = DEFAULT_PRESET if name is None else name
        if not isinstance(name, str) or name not in files:
            raise InputError(unknown("preset", name, files))
        name = variant if (variant := f"{name}-{given.get('options.cards')}") in files else name
        chosen = [files[name]]
    settings = general_settings()
    for file in chosen:
        settings |= _block(file, files)
    settings |= _OF_LEARNERS.get(str(given.get("learner")), {}) | {"preset": name}
    steps = steps if type(steps := given.get("steps")) is int and steps > 0 else settings["steps"]
    return {key: _at_length(value, steps) for key, value in settings.items()}


def _at_length(value: Any, steps: int) -> Any:
    """`{ by_steps = [[steps, value], ...] }` follows the log of the run's length. A count takes the nearest entry."""
    if not (isinstance(value, dict) and "by_steps" in value):
        return value
    lengths, values = zip(*value["by_steps"], strict=True)
    if not all(isinstance(each, float) for each in values):
        return values[np.abs(np.log(lengths) - np.log(float(steps))).argmin()]
    return float(f"{np.interp(np.log(float(steps)), np.log(lengths), values):.3g}")


def _block(file: Path, files: Mapping[str, Path]) -> dict[str, Any]:
    block = flatten(read_toml(file), file)
    below = files.get(block.get("preset", ""), file)
    return block if below == file else laid_over(_block(below, files), block)


def laid_over(below: Mapping[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    """Key by key, except that the keywords of a network or a learner leave with it."""
    gone = tuple(
        f"{key}_settings." for key in ("network", "learner") if above.get(key, below.get(key)) != below.get(key)
    )
    return {key: value for key, value in below.items() if not key.startswith(gone)} | dict(above)
