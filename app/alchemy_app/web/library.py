"""The server's lists of games, card sets and agents, and its records. The browser can pick from nothing else."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.records import Record, nth_record, read_records
from alchemy_agents.registry import make_agent
from alchemy_app.guides import guide_for
from alchemy_app.guides.base import Setting
from alchemy_app.play.roster import baselines, is_baseline
from alchemy_app.play.session import HUMAN
from alchemy_app.web.about import introduce
from alchemy_app.web.shelf import Shelf, stamp_of, summary
from alchemy_env import Game, InputError, make_game
from alchemy_env.catalog import GAMES, game_id
from alchemy_env.errors import shown, unknown
from alchemy_env.render.words import title

DEFAULT_CARDS = "default"


class Library:
    """`agents` and `cards` are further names and card files that the person who started the server allows."""

    def __init__(self, runs: Path, agents: Sequence[str] = (), cards: Sequence[str] = ()) -> None:
        self.shelf, self._agents = Shelf(runs), tuple(agents)
        self._own_cards: dict[str, list[Any]] = {}  # by game id
        # By game id and then by the set's name: that game with its default options.
        self._games = {
            key: {DEFAULT_CARDS: make_game(key)} | {name: make_game(key, cards=name) for name in rules.built_in_cards}
            for key, rules in GAMES.items()
            if key == game_id(key) and _has_kit(key)
        }
        for file in cards:
            self._add_cards(file)

    def lobby(self, most: int) -> dict[str, Any]:
        """What the start page offers, with `most` files in each of its lists."""
        runs, files = self.shelf.survey(most)

        def card_set(name: str, game: Game) -> dict[str, Any]:
            settings = [each._asdict() | {"values": list(each.values)} for each in _settings(game)]
            return {"name": name, "players": game.num_players, "settings": settings, "agents": self.agents(game, runs)}

        games = [
            introduce(sets[DEFAULT_CARDS]) | {"card_sets": [card_set(*each) for each in sets.items()]}
            for sets in self._games.values()
        ]
        return {"games": games, "files": files}

    def new_game(self, key: str, cards: str, options: dict[str, int | str]) -> Game:
        game = self._games[_listed("game", key, self._games)][_listed("card set", cards, self._games[key])]
        settings = {setting.name: setting.values for setting in _settings(game)}
        for name, value in options.items():
            if value not in settings[_listed("option", name, settings)]:
                raise InputError(unknown(name, value, map(str, settings[name])))
        return game.replace(**options)

    def agents(self, game: Game, runs: dict[str, list[str]] | None = None) -> list[str]:
        trained = (self.shelf.survey()[0] if runs is None else runs).get(game.id, [])
        return list(dict.fromkeys([*baselines(game), *self._agents, *trained]))

    def picked_agent(self, name: str, game: Game) -> str:
        """The agent that a page asks for. One of the package's own may have any version or budget."""
        return name if self._needs_no_run(name, game) else _listed("agent", name, self.agents(game))

    def saved_agent(self, name: str, game: Game) -> str:
        """The agent that a saved game names. The file may be anyone's, so it too is held to the list."""
        if self._needs_no_run(name, game):
            return name
        if run := _same_run(Path(name), self.shelf.survey()[0].get(game.id, []), self.shelf.runs):
            return run
        raise InputError(f"this game was played with {shown(name)}, which is not on this server's list; see --agent")

    def require_fit(self, name: str, game: Game) -> None:
        """If an agent cannot play `game`, but could with other settings, raise an error that names the fewest."""
        if name == HUMAN or _can_play(name, game):
            return
        for changes, variant in sorted(self._variants(game), key=lambda each: len(each[0])):
            if _can_play(name, variant):
                fix = f"set {' and '.join(changes)}, or pick another opponent"
                raise InputError(f"“{name}” cannot play with these settings: {fix}")

    def record(self, path: Path, number: int) -> tuple[Record, int]:
        """A file's game, from 1, and how many it holds."""
        about = summary(path, stamp_of(path)) or {}
        return nth_record(path, number, self._own_cards.get(about.get("game", ""))), about.get("games", 1)

    def record_to_review(self, key: str, number: int) -> tuple[Record, int]:
        path = self.shelf.path_of(key)
        record, games = _read_once(self, path, number, stamp_of(path))
        is_in_play = HUMAN in record.agents and not record.finished and record.forfeit is None
        if is_in_play and path.parent != self.shelf.uploads and kit_for(record.game).knowledge.hides_cards:
            raise InputError("this game is still being played, and a review would show the hidden cards")
        return record, games

    def add_upload(self, data: bytes, name: str) -> str:
        """Keep an uploaded record file, if it is one, and return its key."""
        self.shelf.uploads.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=self.shelf.uploads) as folder:
            (scratch := Path(folder, "upload")).write_bytes(data)
            if (about := summary(scratch, None)) is None:
                raise InputError("it is not a record of a game, such as the app saves or --record writes")
            try:
                read_records(scratch, self._own_cards.get(about["game"]))
            except InputError as error:
                cause = re.sub(r"(not JSON) \(.*", r"\1", str(error).removeprefix(str(scratch)).lstrip(",: "))
                raise InputError(cause) from None
            return self.shelf.keep_upload(scratch, name)

    def _needs_no_run(self, name: str, game: Game) -> bool:
        return name == HUMAN or name in self._agents or is_baseline(name, game)

    def _variants(self, game: Game) -> Iterator[tuple[list[str], Game]]:
        """The games that the start page can set up, each with what to change there."""
        for cards, base in self._games.get(game.id, {}).items():
            is_same = base.cards_hash == game.cards_hash
            first = [] if is_same else [f"“Cards” to {title(cards) if cards.isidentifier() else cards}"]
            settings = [each for each in _settings(base) if each.shapes_agents]
            now = {each.name: each.default for each in _settings(game)} | game.options
            for values in product(*(each.values for each in settings)):
                chosen = list(zip(settings, values, strict=True))
                changes = [f"“{each.label}” to {title(str(new))}" for each, new in chosen if new != now[each.name]]
                try:
                    yield first + changes, (game if is_same else base).replace(**{s.name: new for s, new in chosen})
                except InputError:  # a small deck does not go round a large table
                    continue

    def _add_cards(self, file: str) -> None:
        problems = []
        for key, sets in self._games.items():
            try:
                sets[file] = guide_for(key).with_cards(key, file)
                self._own_cards.setdefault(key, []).append(sets[file].cards)
                return
            except InputError as error:
                problems.append(f"for {key}, {error}")
        raise InputError(f"--cards fits no game: {'; '.join(problems)}")


@lru_cache(64)
def _settings(game: Game) -> list[Setting]:
    return guide_for(game).settings(game)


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


def _can_play(name: str, game: Game) -> bool:
    try:
        make_agent(name, game)
    except InputError:
        return False
    return True


def _same_run(saved: Path, folders: Sequence[str], runs: Path) -> str | None:
    """The server may have been started from another folder since, or the runs folder may have been moved."""
    inner = {Path(folder).relative_to(runs).parts: folder for folder in folders}
    whole, root = (Path(os.path.abspath(each)) for each in (saved, runs))
    if whole.is_relative_to(root) and (whole.exists() or root.name not in saved.parts):
        return inner.get(whole.relative_to(root).parts)
    # Where the path names the runs folder, the run lies just under that. Elsewhere, the longest likeness counts.
    starts = [place + 1 for place, part in enumerate(saved.parts) if part == root.name] or range(len(saved.parts))
    return next((inner[rest] for start in starts if (rest := saved.parts[start:]) in inner), None)


@lru_cache(8)
def _read_once(library: Library, path: Path, number: int, _stamp: object) -> tuple[Record, int]:
    """The same object each time, by which its review is remembered."""
    return library.record(path, number)
