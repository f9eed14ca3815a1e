"""The server's lists of games, card sets and agents, and its records. The browser can pick from nothing else."""

import os
import re
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.records import Record, nth_record, read_records
from alchemy_agents.registry import make_agent
from alchemy_app.guides import guide_for
from alchemy_app.guides.base import Setting
from alchemy_app.play.roster import baselines, caveat, is_baseline, usual_opponent
from alchemy_app.play.session import HUMAN
from alchemy_app.web.about import introduce
from alchemy_app.web.shelf import Shelf, stamp_of, summary
from alchemy_env import Game, InputError, make_game
from alchemy_env.catalog import GAMES, game_id
from alchemy_env.errors import shown, unknown, whole_number
from alchemy_env.render.words import title

DEFAULT_CARDS = "default"


class Opened(NamedTuple):
    record: Record
    games: int  # the whole ones in its file
    is_cut_off: bool  # the file ends with part of another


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
            is_built_in = name in (DEFAULT_CARDS, *game.built_in_cards)
            line = guide_for(game).card_sets.get(name, "") if is_built_in else "You offered this file with --cards."
            facts = {"name": name, "line": line, "players": game.num_players, "settings": settings}
            return facts | self.offer(game, runs)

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

    def agents(self, game: Game, runs: dict[str, list[str]] | None = None) -> dict[str, str]:
        """A line on each. The package's own come first, the weakest at the top."""
        trained = (self.shelf.survey()[0] if runs is None else runs).get(game.id, [])
        own = baselines(game)
        others = dict.fromkeys(self._agents, "You offered it with --agent.")
        return own | others | dict.fromkeys(trained, "The latest weights of one of your training runs.") | own

    def offer(self, game: Game, runs: dict[str, list[str]] | None = None) -> dict[str, Any]:
        """The opponents, as a page takes them."""
        agents = self.agents(game, runs)
        return {"agents": list(agents), "lines": list(agents.values()), "usual": usual_opponent(game)}

    def caveats(self, names: Sequence[str], game: Game) -> dict[str, str]:
        """On those of these agents that need one. A user's code or model is left alone until a game starts."""
        found = {}
        for name in {self.picked_agent(name, game) for name in names} - {HUMAN, *self._agents}:
            with suppress(InputError):  # Start says what to change
                found[name] = caveat(make_agent(name, game))
        return {name: words for name, words in found.items() if words}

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

    def misfit(self, names: Sequence[str], game: Game, error: InputError, is_fixed: bool) -> str:
        """Why a game did not start, with the fewest changes after which it does. A record's settings are fixed."""
        agents, label = [name for name in dict.fromkeys(names) if name != HUMAN], guide_for(game).label
        if not (unfit := [f"“{label(name)}”" for name in agents if not _can_play(name, game)]):
            return str(error)
        problem = f"{' and '.join(unfit)} cannot play with these settings"
        swap = f"pick another opponent, such as “{label(usual_opponent(game))}”"
        if is_fixed:
            return f"{problem}: {swap}"
        for changes, base, options in sorted(self._variants(game), key=lambda each: len(each[0])):
            with suppress(InputError):  # a small deck does not go round a large table
                variant = base.replace(**options)
                if all(_can_play(name, variant) for name in agents):
                    return f"{problem}: set {' and '.join(changes)}, or {swap}"
        return f"{problem} ({error}): {swap}"

    def record(self, path: Path, number: int) -> Opened:
        """A file's game, counted from 1."""
        about = summary(path, stamp_of(path)) or {"game": "", "games": 1, "cut_off": False}
        number = whole_number("the game's number", number, 1, about["games"])
        try:
            record = nth_record(path, number, self._own_cards.get(about["game"]))
        except InputError as error:
            raise InputError(_for_a_page(str(error))) from None
        return Opened(record, about["games"], about["cut_off"])

    def record_to_review(self, key: str, number: int) -> Opened:
        path = self.shelf.path_of(key)
        record = (opened := _read_once(self, path, number, stamp_of(path))).record
        is_in_play = HUMAN in record.agents and not record.finished and record.forfeit is None
        if is_in_play and path.parent != self.shelf.uploads and kit_for(record.game).knowledge.hides_cards:
            raise InputError("this game is still being played, and a review would show the hidden cards")
        return opened

    def add_upload(self, data: bytes, name: str) -> str:
        """Keep an uploaded record file, if it is one, and return its key."""
        self.shelf.uploads.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=self.shelf.uploads) as folder:
            (scratch := Path(folder, "upload")).write_bytes(data)
            if (about := summary(scratch, None)) is None:
                if re.match(rb'{"format":\d+,"game":[^\n]*[^}\s]\s*\Z', data):
                    raise InputError("its only game is cut off")
                raise InputError("it is not a record of a game, such as the app saves or --record writes")
            try:
                with warnings.catch_warnings(action="ignore"):  # the page tells of a last game that is cut off
                    read_records(scratch, self._own_cards.get(about["game"]))
            except InputError as error:
                raise InputError(_for_a_page(str(error).removeprefix(str(scratch)).lstrip(",: "))) from None
            return self.shelf.keep_upload(scratch, name)

    def _needs_no_run(self, name: str, game: Game) -> bool:
        return name == HUMAN or name in self._agents or is_baseline(name, game)

    def _variants(self, game: Game) -> Iterator[tuple[list[str], Game, dict[str, int | str]]]:
        """What the start page can set up: the changes to make there, a game with those cards, and its options."""
        now = {each.name: each.default for each in _settings(game)} | game.options
        for cards, base in self._games.get(game.id, {}).items():
            is_same, settings = base.cards_hash == game.cards_hash, _settings(base)
            first = [] if is_same else [f"“Cards” to {title(cards) if cards.isidentifier() else cards}"]
            kept = [now[each.name] if now[each.name] in each.values else each.default for each in settings]
            tried = [s.values if s.shapes_agents else [old, s.default] for s, old in zip(settings, kept, strict=True)]
            for values in product(*map(dict.fromkeys, tried)):
                changes = list(first)
                for setting, old, new in zip(settings, kept, values, strict=True):
                    # With other cards, the page keeps a value that the person chose and resets one that they did not.
                    if new != old or (not is_same and new != setting.default):
                        changes.append(f"“{setting.label}” to {title(str(new))}")
                yield changes, base, {setting.name: new for setting, new in zip(settings, values, strict=True)}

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


def _for_a_page(problem: str) -> str:
    """A record's fault, without the parser's details, and with advice that holds in the app."""
    problem = problem.replace("give that card file", "start the server with --cards and that card file")
    return re.sub(r"(not JSON) \(.*", r"\1", problem)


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
def _read_once(library: Library, path: Path, number: int, _stamp: object) -> Opened:
    """The same object each time, by which its review is remembered."""
    return library.record(path, number)
