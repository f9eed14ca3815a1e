"""Which runs a study trains: those that a call asks for, or those of the stored study that it goes on with."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from alchemy_agents.core.classes import find_function
from alchemy_agents.core.names import with_versions_of
from alchemy_agents.evaluation.matches import resolve_games
from alchemy_agents.studies.folder import as_stored, stored_studies
from alchemy_agents.studies.players import Player, code_identity
from alchemy_agents.training.config import Config, as_choice, flatten
from alchemy_agents.training.settings import given_settings, load_config
from alchemy_env import InputError
from alchemy_env.formats.files import FilePath


def other_study(what: str) -> InputError:
    return InputError(f"this folder's runs began with other {what}; name a new folder with --out")


class Plan:
    """Runs by name. Making it checks their cards, agents and code, also against what they `began` with."""

    def __init__(self, configs: dict[str, Config], began: Mapping[str, Any] | None = None) -> None:
        self.configs = configs
        self.players: dict[str, dict[str, Player]] = {}  # by run and name
        self.contents: dict[str, Any] = {}  # by run
        made: dict[tuple[str, str], Player] = {}
        for run, config in configs.items():
            games, players = resolve_games(config.game, **config.options), self.players.setdefault(run, {})
            notes = began[run]["agents"] if began else {}
            for name in config.agent_names:
                spec = with_versions_of(name, notes[name]["name"]) if name in notes else name
                if (key := (spec, repr(games[0]))) not in made:
                    made[key] = Player(spec, games[0])
                    made[key].identify_by_play()
                players[name] = made[key]
            self.contents[run] = {
                "cards": [game.cards_hash for game in games],
                "agents": {name: player.note() for name, player in players.items()},
                "code": {name: code_identity(code) for name, code in own_code(config).items()},
            }
            if began:
                self._require_same(run, began[run])

    def _require_same(self, run: str, then: Mapping[str, Any]) -> None:
        now, players = self.contents[run], self.players[run]
        if then["cards"] != now["cards"]:
            raise other_study("cards")
        changed = [name for name, note in then["agents"].items() if name in players and players[name].contradicts(note)]
        changed += [name for name, identity in now["code"].items() if then["code"].get(name) != identity]
        if changed:
            raise other_study(f"weights or code for {changed[0]}")


def own_code(config: Config) -> dict[str, Any]:
    """The user's classes and functions that these settings name."""
    return {name: find_function(name, "class or function", {}) for name in config.code}


def plan(
    kind: str, game: str, file: FilePath | None, overrides: Mapping[str, Mapping[str, Any]], out: FilePath | None
) -> tuple[Plan, FilePath | None, dict[str, Any]]:
    """The runs with these `overrides`, the folder of the study that they belong to, and what to note there.

    In a folder that it names, a call keeps the defaults that the study began with.
    """
    given = as_stored({run: given_settings(file, each) for run, each in overrides.items()})

    def planned(found: Plan, folder: FilePath | None) -> tuple[Plan, FilePath | None, dict[str, Any]]:
        settings = {run: config.model_dump(mode="json") for run, config in found.configs.items()}
        return found, folder, {"settings": settings, "given": given, "contents": found.contents}

    for folder, kept in stored_studies(out, kind):
        try:
            if kept["settings"].keys() != given.keys():
                raise other_study("settings or seeds")
            configs = {run: load_config(game, None, kept["settings"][run]) for run in given}
            for run in given if out is None or kept["given"] != given else ():
                named = None if out is None else given[run] | kept["given"].get(run, {})
                _require_same(configs[run], _config(game, file, overrides[run]), named)
            return planned(Plan(configs, kept["contents"]), folder)
        except (AttributeError, LookupError, TypeError):
            if out is not None:
                raise InputError(f"{Path(folder, kind)}.json: it is damaged") from None
        except InputError:
            if out is not None:
                raise
    return planned(Plan({run: _config(game, file, each) for run, each in overrides.items()}), out)


def _config(game: str, file: FilePath | None, overrides: Mapping[str, Any]) -> Config:
    """A run takes one core unless it is given a number, so that it is the same run on any worker."""
    is_counted = as_choice(given_settings(file, overrides).get("threads", "auto")) != "auto"
    return load_config(game, file, overrides if is_counted else {**overrides, "threads": 1})


def _require_same(stored: Config, asked: Config, keys: Iterable[str] | None) -> None:
    before, after = (flatten(each.model_dump(mode="json")) for each in (stored, asked))
    if key := next((key for key in keys or before | after if before.get(key) != after.get(key)), None):
        raise other_study(f"settings: {key} is {before.get(key)} there, and {after.get(key)} here")
