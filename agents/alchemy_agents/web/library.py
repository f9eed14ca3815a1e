"""The server's lists of games, card sets, agents and record files. The browser can pick from nothing else."""

import json
import os
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from alchemy_agents.core.guide import Setting
from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.records import MAX_RECORD_LENGTH, Record, nth_record, read_records
from alchemy_agents.core.storage import replacing
from alchemy_agents.play.roster import baselines, is_baseline
from alchemy_agents.play.session import HUMAN
from alchemy_agents.web.about import introduce
from alchemy_env import Game, InputError, make_game
from alchemy_env.catalog import GAMES, game_id
from alchemy_env.errors import shown, unknown
from alchemy_env.formats.files import content_hash, read_lines

MAX_UPLOAD_BYTES = 4 * 2**20
DEFAULT_CARDS = "default"


class Library:
    """`agents` and `cards` are further names and card files that the person who started the server allows."""

    def __init__(self, runs: Path, agents: Sequence[str] = (), cards: Sequence[str] = ()) -> None:
        self.runs, self._agents = runs, tuple(agents)
        self.saves, self.uploads = runs / "games", runs / "uploads"
        self._own_cards: dict[str, list[Any]] = {}  # by game id
        self._files: dict[str, Path] = {}
        # By game id and then by the set's name: that game with its default options.
        self._games = {
            key: {DEFAULT_CARDS: make_game(key)} | {name: make_game(key, cards=name) for name in rules.built_in_cards}
            for key, rules in GAMES.items()
            if key == game_id(key) and _has_kit(key)
        }
        for file in cards:
            self._add_cards(file)

    def games(self) -> list[dict[str, Any]]:
        def card_set(name: str, game: Game) -> dict[str, Any]:
            settings = [each._asdict() | {"values": list(each.values)} for each in _settings(game)]
            return {"name": name, "players": game.num_players, "settings": settings, "agents": self.agents(game)}

        return [
            introduce(sets[DEFAULT_CARDS]) | {"card_sets": [card_set(*each) for each in sets.items()]}
            for sets in self._games.values()
        ]

    def new_game(self, key: str, cards: str, options: dict[str, int | str]) -> Game:
        game = self._games[_listed("game", key, self._games)][_listed("card set", cards, self._games[key])]
        settings = {setting.name: setting.values for setting in _settings(game)}
        for name, value in options.items():
            if value not in settings[_listed("option", name, settings)]:
                raise InputError(unknown(name, value, map(str, settings[name])))
        return game.replace(**options)

    def agents(self, game: Game) -> list[str]:
        trained = [str(file.parent) for file in self._find("weights.safetensors") if _trained_on(file) == game.id]
        return list(dict.fromkeys([*baselines(game), *self._agents, *sorted(trained)]))

    def picked_agent(self, name: str, game: Game) -> str:
        return _listed("agent", name, [HUMAN, *self.agents(game)])

    def saved_agent(self, name: str, game: Game) -> str:
        """The agent that a saved game names. The file may be anyone's, so it too is held to the list."""
        if name == HUMAN or name in self._agents or is_baseline(name, game):
            return name
        for listed in self.agents(game):
            # The server may have been started from another folder, or with another spelling of --runs.
            if os.path.isdir(listed) and _is_same_run(Path(name), Path(listed), self.runs):
                return listed
        raise InputError(f"this game was played with {shown(name)}, which is not on this server's list; see --agent")

    def files(self) -> list[dict[str, Any]]:
        """The record files, newest first, with a line about the first game of each."""
        found, entries = {}, []
        for path in self._find("*.jsonl"):
            if (stamp := stamp_of(path)) and (summary := _summary(path, stamp)):
                found[key := self.key_of(path)] = path
                can_resume = path.parent == self.saves and summary["games"] == 1 and not summary["finished"]
                name = path.relative_to(self.runs).as_posix()
                entries.append(summary | {"id": key, "name": name, "time": stamp[0] / 1e9, "resume": can_resume})
        self._files = found
        return sorted(entries, key=lambda entry: -entry["time"])

    def key_of(self, path: Path) -> str:
        return content_hash(path.relative_to(self.runs).as_posix())

    def path_of(self, key: str) -> Path:
        if key not in self._files:
            self.files()
        if (path := self._files.get(key)) is None or not path.is_file():
            raise InputError(f"there is no such game under {self.runs}")
        return path

    def record(self, path: Path, number: int) -> tuple[Record, int]:
        """A file's game, from 1, and how many it holds."""
        summary = _summary(path, stamp_of(path)) or {}
        return nth_record(path, number, self._cards_for(path)), summary.get("games", 1)

    def record_to_review(self, key: str, number: int) -> tuple[Record, int]:
        path = self.path_of(key)
        record, games = _read_once(self, path, number, stamp_of(path))
        is_in_play = HUMAN in record.agents and not record.finished and record.forfeit is None
        if is_in_play and path.parent != self.uploads and kit_for(record.game).knowledge.hides_cards:
            raise InputError("this game is still being played, and a review would show the hidden cards")
        return record, games

    def add_upload(self, data: bytes) -> str:
        """Keep an uploaded record file, if it is one, and return its key."""
        path = self.uploads / f"{content_hash(data.hex())}.jsonl"
        self.uploads.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            scratch.write_bytes(data)
            try:
                read_records(scratch, self._cards_for(scratch))
            except InputError as error:
                raise InputError(str(error).replace(str(scratch), "the file")) from None
        return self.key_of(path)

    def _cards_for(self, path: Path) -> list[Any] | None:
        return self._own_cards.get((_summary(path, stamp_of(path)) or {}).get("game", ""))

    def _add_cards(self, file: str) -> None:
        problems = []
        for key, sets in self._games.items():
            try:
                sets[file] = kit_for(key).guide().with_cards(key, file)
                self._own_cards.setdefault(key, []).append(sets[file].cards)
                return
            except InputError as error:
                problems.append(f"for {key}, {error}")
        raise InputError(f"--cards fits no game: {'; '.join(problems)}")

    def _find(self, pattern: str) -> Iterator[Path]:
        return (path for path in self.runs.rglob(pattern) if not path.name.startswith("."))


def stamp_of(path: Path) -> tuple[int, int] | None:
    """Changes whenever the file is written; None if it has gone."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


@lru_cache(64)
def _settings(game: Game) -> list[Setting]:
    return kit_for(game).guide().settings(game)


def _listed(what: str, name: str, choices: Any) -> str:
    if name not in choices:
        raise InputError(unknown(what, name, choices))
    return name


def _has_kit(key: str) -> bool:
    try:
        kit_for(key)
    except InputError:
        return False
    return True


def _is_same_run(saved: Path, listed: Path, runs: Path) -> bool:
    inner = listed.relative_to(runs).parts if listed.is_relative_to(runs) else ()
    return saved == listed or (bool(inner) and saved.parts[-len(inner) :] == inner)


def _trained_on(file: Path) -> str | None:
    try:
        with safe_open(file, "numpy") as weights:
            return str(json.loads(weights.metadata()["alchemy"])["game"])
    except (SafetensorError, OSError, KeyError, TypeError, ValueError):
        return None


@lru_cache(8)
def _read_once(library: Library, path: Path, number: int, _stamp: object) -> tuple[Record, int]:
    """The same object each time, by which its review is remembered."""
    return library.record(path, number)


@lru_cache(4096)
def _summary(path: Path, _stamp: object) -> dict[str, Any] | None:
    """None for a file that holds something else than records."""
    try:
        lines = read_lines(path, MAX_RECORD_LENGTH)
        first = json.loads(next(lines)[1])
        return {
            "game": str(first["game"]),
            "agents": list(map(str, first["agents"])),
            "winner": None if first["winner"] is None else int(first["winner"]),
            "finished": bool(first["finished"]) or "forfeit" in first,
            "moves": len(first["actions"]),
            "games": 1 + sum(1 for _ in lines),
        }
    except (StopIteration, ValueError, LookupError, TypeError, RecursionError, OverflowError):
        return None
