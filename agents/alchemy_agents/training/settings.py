"""Where a run's settings come from: the defaults, then a user's TOML file, then flags."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from alchemy_agents.core.classes import name_of
from alchemy_agents.core.kit import DEFAULTS, kit_for
from alchemy_agents.evaluation.matches import resolve_games
from alchemy_agents.registry import first_release_name, make_agent
from alchemy_agents.training.config import CONFIG_FORMAT, Config, as_choice
from alchemy_env import GAMES, InputError
from alchemy_env.catalog import game_class, game_id
from alchemy_env.errors import shown
from alchemy_env.formats.files import FilePath, parse, plain_keys, plain_name, read_toml, user_path

_LEAST_EVALUATION_GAMES = 20
_KEPT_BY_DEFAULT = 10
# The settings, and sections, that format 1 lacked.
_SINCE_FORMAT_2 = (
    *("network", "learner", "optimizer", "tables", "keep_every", "exploration"),
    *("ppo.skip_forced", "ppo.by_round", "ppo.outlook_weight", "shaping.progress"),
)
# These were made for format 1's networks, so a program that sets one expects those.
_OF_FORMAT_1 = ("ppo.slot_width", "ppo.action_bias", "imitation.")


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Turn flags such as "ppo.entropy=0.02" into settings. A value that is not TOML is taken as text."""
    settings = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"expected NAME=VALUE, not {shown(assignment)}")
        try:
            settings[key.strip()] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key.strip()] = text.strip()
    return settings


def flatten(settings: Mapping[str, Any], source: object = "settings") -> dict[str, Any]:
    """Settings by dotted name. `opponents` stays whole: a new mix replaces the old, and its keys may be paths."""
    flat: dict[str, Any] = {}
    try:
        for key, value in plain_keys(dict(settings), "setting").items():
            if isinstance(value, dict) and key != "opponents" and "." not in key:
                entries = value if key.endswith("_settings") else plain_keys(value, "setting")
                flat |= {f"{key}.{name}": entry for name, entry in entries.items()}
            else:
                flat[key] = value
    except ValueError as error:
        raise InputError(f"{source}: {error}") from None
    return flat


def _as_plain(value: Any) -> Any:
    """What a program passes, as a file would give it."""
    if isinstance(value, Mapping):
        return {_as_plain(key): _as_plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_as_plain(entry) for entry in value]
    if isinstance(value, np.generic):
        return value.item()
    return name_of(value) if isinstance(value, type) else os.fspath(value) if isinstance(value, Path) else value


def _with_cards_from(folder: Path, settings: dict[str, Any]) -> dict[str, Any]:
    built_in = {name for rules in GAMES.values() for name in rules.built_in_cards}

    def resolve(cards: object) -> object:
        if isinstance(cards, list | tuple):
            return [resolve(entry) for entry in cards]
        if not isinstance(cards, str):
            raise InputError(f"options.cards must be a path or a list of paths, not {shown(cards)}")
        return plain_name(cards) if plain_name(cards) in built_in else str((folder / user_path(cards)).resolve())

    return {key: resolve(value) if key == "options.cards" else value for key, value in settings.items()}


def _checked(flat: dict[str, Any], source: object) -> Config:
    nested: dict[str, Any] = {"options": {}, "network_settings": {}, "learner_settings": {}}
    for key, value in flat.items():
        section, dot, name = key.partition(".")
        if not dot:
            nested[key] = value
        elif isinstance(nested.setdefault(section, {}), dict) and section != "opponents":
            nested[section][name] = value
        else:
            raise InputError(f"{source}: unknown setting {shown(key)}; {section} takes one value")
    return parse(Config, nested, source)


def given_settings(file: FilePath | None, overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """What a user's file and flags set. A card file is found from the config's folder, or the current one."""
    from_file = {} if file is None else _with_cards_from(Path(file).parent, flatten(read_toml(file), file))
    given = from_file | _with_cards_from(Path(), flatten(_as_plain(overrides or {})))
    given |= {key: as_choice(given[key]) for key in ("network", "learner") if key in given}
    is_new = {"network", "learner"} & given.keys() or any(key.startswith(_SINCE_FORMAT_2) for key in from_file)
    if not is_new and (file is not None or any(key.startswith(_OF_FORMAT_1) for key in given)):
        given.setdefault("format", 1)  # stating the format was optional then
    return given


def _defaults(game: str, given: Mapping[str, Any]) -> dict[str, Any]:
    first = DEFAULTS / f"{game_id(game)}-format1.toml"
    is_first = given.get("format") == 1 and given.get("learner", "ppo") == "ppo" and first.exists()
    defaults: dict[str, Any] = {"game": plain_name(game) if game_class(game).version else game_class(game).name}
    for file in (DEFAULTS / "general.toml", *([first] if is_first else kit_for(game).defaults(given))):
        defaults |= flatten(read_toml(file), file)
    if "network" not in given and given.get("ppo.slot_width"):
        defaults["network"] = "slots"
    return defaults


def _complete(game: str, given: Mapping[str, Any], source: object) -> Config:
    defaults = _defaults(game, given)
    settings = {**defaults, **given}
    if isinstance(steps := settings["steps"], int) and steps > 0:
        if settings["keep_every"] == "auto":
            settings["keep_every"] = -(-steps // _KEPT_BY_DEFAULT)
        # A trial run of under a tenth of the usual length should not spend most of its time on evaluation.
        for key in {"evaluation.games", "evaluation.curve_games"} - given.keys():
            settings[key] = max(_LEAST_EVALUATION_GAMES, round(min(1, 10 * steps / defaults["steps"]) * defaults[key]))
    # With every setting spelled out, the older format's defaults no longer matter.
    return _checked(settings, source).model_copy(update={"format": CONFIG_FORMAT})


def _network_of_start(game: str, config: Config) -> dict[str, Any]:
    """The settings that describe the network of `start_from`."""
    agent = make_agent(config.start_from, resolve_games(game, **config.options)[0])
    if (blueprint := getattr(getattr(agent, "policy", None), "blueprint", None)) is None:
        raise InputError(f'start_from: {agent.name} has no policy to train further; name a run folder or "ppo"')
    sections = dict.fromkeys(() if ":" in blueprint.name else ("hidden", "slot_width"), "ppo")
    settings = {f"{sections.get(key, 'network_settings')}.{key}": value for key, value in blueprint.settings.items()}
    return settings | {"network": blueprint.name} | ({"format": 1} if blueprint.name in ("slots", "mlp") else {})


def load_config(game: str, file: FilePath | None = None, overrides: Mapping[str, Any] | None = None) -> Config:
    """The full settings for a run. `overrides` go by dotted name, such as `{"ppo.entropy": 0.02}`."""
    given = given_settings(file, overrides)
    if game_class(given.pop("game", game)) is not game_class(game):
        raise InputError(f"{file or 'settings'}: it is for another game, not for {plain_name(game)}")
    if file is not None:
        _complete(game, given_settings(file), file)
    if given.get("format") == 1 and isinstance(given.get("start_from"), str):
        given["start_from"] = first_release_name(given["start_from"])
    config = _complete(game, given, "settings")
    if config.start_from and not {"network", "ppo.slot_width"} & given.keys():
        config = _complete(game, _network_of_start(game, config) | given, "settings")
    return config


def in_format_1(config: Config) -> dict[str, Any]:
    """The settings as the first release wrote them down."""
    settings = {
        key: value for key, value in config.model_dump(mode="json").items() if not key.startswith(_SINCE_FORMAT_2)
    }
    for section, _, name in (key.partition(".") for key in _SINCE_FORMAT_2 if "." in key):
        del settings[section][name]
    return settings | {"format": 1}
