"""What a sweep's runs are: those that a call asks for, or those of the stored sweep that it goes on with."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from alchemy_agents.core.classes import find_function
from alchemy_agents.evaluation.matches import resolve_games
from alchemy_agents.studies.folder import as_stored, stored_studies
from alchemy_agents.studies.players import Player, as_noted
from alchemy_agents.studies.samples import ADVICE, agent_mark, code_mark, marks_agree, source_hash
from alchemy_agents.training.config import Config, as_choice, flatten
from alchemy_agents.training.settings import given_settings, load_config
from alchemy_env import InputError
from alchemy_env.formats.files import FilePath

_CONTENTS = "cards, weights or code"


@dataclass
class Plan:
    """Making it checks every run's cards, agents and code before any work starts."""

    configs: dict[str, Config]  # by run
    given: dict[str, Any]  # by run: the settings that the call named
    noted: Collection[str | None] = ()  # the identities of a stored sweep's agents, which bare names go on meaning
    folder: Path | None = None  # of that sweep
    players: dict[str, dict[str, Player]] = field(default_factory=dict)  # by run and name
    contents: dict[str, Any] = field(default_factory=dict)  # by run

    def __post_init__(self) -> None:
        made: dict[tuple[str, str], tuple[Player, str | None]] = {}
        for run, config in self.configs.items():
            if not config.evaluation.opponents:
                raise InputError("evaluation.opponents: a sweep needs at least one to compare its runs by")
            games = resolve_games(config.game, **config.options)
            keys = {name: (name, repr(games[0])) for name in config.agent_names}
            for name, key in keys.items():
                if key not in made:
                    player = as_noted(name, games[0], self.noted)
                    made[key] = player, agent_mark(player)
            self.players[run] = {name: made[key][0] for name, key in keys.items()}
            self.contents[run] = {
                "cards": [game.cards_hash for game in games],
                "agents": {name: made[key][1] for name, key in keys.items()},
                "code": {name: code_mark(each) for name, each in own_code(config).items()},
            }

    def manifest(self) -> dict[str, Any]:
        settings = {run: config.model_dump(mode="json") for run, config in self.configs.items()}
        return {"settings": settings, "given": self.given, _CONTENTS: self.contents}


def own_code(config: Config) -> dict[str, Any]:
    """The user's classes and functions that these settings name."""
    return {name: find_function(name, "class or function", {}) for name in config.code}


def plan(game: str, file: FilePath | None, overrides: Mapping[str, Mapping[str, Any]], out: FilePath | None) -> Plan:
    """The same call goes on with the settings that it began with, even where the defaults have changed since."""
    given = as_stored({run: given_settings(file, each) for run, each in overrides.items()})
    for folder, kept in stored_studies(out, "sweep"):
        try:
            return _going_on(game, file, overrides, given, folder, kept, is_named=out is not None)
        except (AttributeError, LookupError, TypeError):
            if out is not None:
                raise InputError(f"{folder / 'sweep.json'}: it is damaged") from None
        except InputError:
            if out is not None:
                raise
    return Plan({run: _config(game, file, each) for run, each in overrides.items()}, given)


def _config(game: str, file: FilePath | None, overrides: Mapping[str, Any]) -> Config:
    """The runs fill the cores between them, so each takes one unless it is given a number."""
    is_counted = as_choice(given_settings(file, overrides).get("threads", "auto")) != "auto"
    return load_config(game, file, overrides if is_counted else {**overrides, "threads": 1})


def _going_on(
    game: str,
    file: FilePath | None,
    overrides: Mapping[str, Mapping[str, Any]],
    given: dict[str, Any],
    folder: Path,
    kept: dict[str, Any],
    is_named: bool,
) -> Plan:
    def other(what: str, advice: str = "name a new folder with --out") -> InputError:
        return InputError(f"{folder} holds a sweep with other {what}; {advice}")

    if kept["settings"].keys() != given.keys():
        raise other("settings or seeds")
    configs = {run: load_config(game, None, kept["settings"][run]) for run in given}
    for run, config in configs.items():
        if is_named and kept.get("given") == given:
            break
        before = flatten(config.model_dump(mode="json"))
        # Format 1 did not note which settings were named, so only those that are named now can be checked.
        named = {key: value for key, value in given[run].items() if key != "format"}
        is_lenient = is_named and "given" not in kept
        asked = load_config(game, None, before | named) if is_lenient else _config(game, file, overrides[run])
        after = flatten(asked.model_dump(mode="json"))
        if key := next((key for key in before | after if before.get(key) != after.get(key)), None):
            raise other(f"settings: {key} is {before.get(key)} there, and {after.get(key)} here")

    contents = kept[_CONTENTS]
    lists = (each["agents"] if kept["format"] == 1 else each["agents"].values() for each in contents.values())
    found = Plan(configs, given, {identity for each in lists for identity in each}, folder)
    for run, now in found.contents.items():
        then = _upgraded(contents[run], found, run) if kept["format"] == 1 else contents[run]
        if then["cards"] != now["cards"]:
            raise other("cards")
        for kind in ("agents", "code"):
            if name := next(
                (name for name in now[kind] if not marks_agree(then[kind].get(name), now[kind][name])), None
            ):
                raise other(f"weights or code for {name}", ADVICE)
    return found


def _upgraded(contents: dict[str, Any], found: Plan, run: str) -> dict[str, Any]:
    """Format 1 listed checksums without names, and those of users' agents prove nothing either way."""
    now, code = found.contents[run], own_code(found.configs[run])
    agents = [name for name, each in found.players[run].items() if each.is_plain and each.identity]
    changed = [name for name in agents if now["agents"][name] not in contents["agents"]]
    changed += [name for name, each in code.items() if source_hash(each) not in contents.get("code", ())]
    marks = {kind: now[kind] | dict.fromkeys(changed, "other") for kind in ("agents", "code")}
    return {"cards": contents["cards"], **marks}
