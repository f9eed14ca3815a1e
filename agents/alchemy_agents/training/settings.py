"""Where a run's settings come from: a preset, then a user's TOML file, then flags."""

import os
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import loky
import numpy as np

from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.names import AgentName
from alchemy_agents.core.user_code import is_importable, name_of
from alchemy_agents.evaluation.matches import resolve_games
from alchemy_agents.formats.configs import upgrade
from alchemy_agents.registry import make_agent
from alchemy_agents.training.config import SELF, Config, as_choice, flatten
from alchemy_agents.training.presets import general_settings, laid_over, preset_settings
from alchemy_env import GAMES, InputError, make_game
from alchemy_env.catalog import game_class, game_id
from alchemy_env.errors import shown
from alchemy_env.formats.files import FilePath, parse, plain_name, read_toml, user_path

_LEAST_EVALUATION_GAMES = 20
_KEPT_BY_DEFAULT = 10
# With less than this, a further process saves less than it costs to start and to keep in step.
_LEAST_STEPS_TO_SHARE, _LEAST_GAMES_EACH = 1_500_000, 256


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


def _as_plain(value: Any) -> Any:
    """What a program passes, as a file would give it."""
    if isinstance(value, Mapping):
        return {_as_plain(key): _as_plain(entry) for key, entry in value.items()}
    if isinstance(value, Sequence | np.ndarray) and not isinstance(value, str | bytes):
        return [_as_plain(entry) for entry in value]
    if isinstance(value, np.generic):
        return value.item()
    return name_of(value) if callable(value) else os.fspath(value) if isinstance(value, Path) else value


def _with_cards_from(folder: Path, settings: dict[str, Any]) -> dict[str, Any]:
    built_in = {name for rules in GAMES.values() for name in rules.built_in_cards}

    def resolve(cards: object) -> object:
        if isinstance(cards, list | tuple):
            return [resolve(entry) for entry in cards]
        if not isinstance(cards, str):
            raise InputError(f"options.cards must be a path or a list of paths, not {shown(cards)}")
        return plain_name(cards) if plain_name(cards) in built_in else str((folder / user_path(cards)).resolve())

    return {key: resolve(value) if key == "options.cards" else value for key, value in settings.items()}


def as_config(flat: dict[str, Any], source: object) -> Config:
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
    return given | {key: as_choice(given[key]) for key in ("preset", "network", "learner") if key in given}


def load_config(game: str, file: FilePath | None = None, overrides: Mapping[str, Any] | None = None) -> Config:
    """The full settings for a run. `overrides` go by dotted name, such as `{"ppo.entropy": 0.02}`."""
    given = given_settings(file, overrides)
    if game_class(given.pop("game", game)) is not game_class(game):
        raise InputError(f"{file or 'settings'}: it is for another game, not for {plain_name(game)}")
    if file is not None:
        _merged(game, given_settings(file), file)  # so that an error in the file names it
    config = _merged(game, given, "settings")
    # A stored config has its network spelled out, and the run that it started from may be gone.
    if config.start_from and not {"network", "ppo.hidden", "ppo.slot_width"} <= given.keys():
        config = _merged(game, laid_over(_settings_of_start(config, given.get("network")), given), "settings")
    return config


def _merged(game: str, given: Mapping[str, Any], source: object) -> Config:
    """The one merge: the general defaults, a preset, and then what the user gave."""
    given = upgrade(game_id(game), given, general_settings())
    preset = preset_settings(game, given)
    name = plain_name(game) if game_class(game).version else game_class(game).name
    settings = laid_over(preset, given) | {"game": name, "preset": preset["preset"]}
    if isinstance(steps := settings["steps"], int) and steps > 0:
        if settings["keep_every"] == "auto":
            settings["keep_every"] = -(-steps // _KEPT_BY_DEFAULT)
        # A trial run of under a tenth of the usual length should not spend most of its time on evaluation.
        for key in {"evaluation.games", "evaluation.curve_games"} - given.keys():
            settings[key] = max(_LEAST_EVALUATION_GAMES, round(min(1, 10 * steps / preset["steps"]) * preset[key]))
    entropy, final_entropy = settings["ppo.entropy"], settings["ppo.final_entropy"]
    if as_choice(final_entropy) == "same":
        settings["ppo.final_entropy"] = entropy
    elif "ppo.final_entropy" not in given and isinstance(entropy, int | float):
        settings["ppo.final_entropy"] = min(entropy, final_entropy)
    if as_choice(settings["threads"]) == "auto":
        settings["threads"] = _cores_that_pay(as_config(settings | {"threads": 1}, source))
    return _without_misfits(as_config(settings, source), given)


def _without_misfits(config: Config, given: Mapping[str, Any]) -> Config:
    """A preset's shipped policies are no measure on other cards, and may not fit other options."""
    for key in {"evaluation.opponents", "evaluation.curve_opponents"} - given.keys():
        names = getattr(config.evaluation, name := key.removeprefix("evaluation."))
        config = config.changed("evaluation", **{name: tuple(each for each in names if _fits(each, config))})
    return config


def _fits(agent: str, config: Config) -> bool:
    if AgentName.parse(agent).family != "ppo":
        return True
    usual, games = make_game(config.game), resolve_games(config.game, **config.options)
    is_usual = all((each.layout_hash, each.cards_hash) == (usual.layout_hash, usual.cards_hash) for each in games)
    return is_usual and bool(kit_for(usual).policies(usual))


def is_built_in_game(config: Config) -> bool:
    return game_class(config.game).__module__.startswith("alchemy_env.")


def splits_evenly(config: Config, processes: int) -> bool:
    settings = config.ppo
    return settings.games % processes == settings.minibatch % processes == 0 and settings.minibatch >= 2 * processes


def _cores_that_pay(config: Config) -> int:
    """Only built-in PPO against scripts is shared unasked: users' code may keep anything between its calls."""
    scripted = {SELF, "random", "passive", *kit_for(config.game).knowledge.styles}
    is_simple = config.learner == "ppo" and not config.imitation.share and set(config.opponent_names) <= scripted
    if config.code or not (is_simple and is_built_in_game(config) and config.steps >= _LEAST_STEPS_TO_SHARE):
        return 1
    most = min(loky.cpu_count(), config.ppo.games // _LEAST_GAMES_EACH)
    return next((count for count in range(most, 1, -1) if splits_evenly(config, count)), 1)


def _settings_of_start(config: Config, given: str | None) -> dict[str, Any]:
    """The settings that describe the network of `start_from`, unless `given` names another class of the user's."""
    from alchemy_agents.networks.agent import actor_of  # torch takes seconds to import

    actor = actor_of(make_agent(config.start_from, resolve_games(config.game, **config.options)[0]))
    blueprint = actor.blueprint
    if ":" in (given or "") and ":" not in blueprint.name:
        return {}
    sections = dict.fromkeys(() if ":" in blueprint.name else ("hidden", "slot_width"), "ppo")
    settings = {f"{sections.get(key, 'network_settings')}.{key}": value for key, value in blueprint.settings.items()}
    if actor.traits.assisted and ":" not in blueprint.name:  # its value is for that preset's shaped reward
        settings["preset"] = "assisted"
    # A class from a notebook or a script is handed over again, perhaps under another name.
    return settings | {"network": given if given and not is_importable(blueprint.name) else blueprint.name}
