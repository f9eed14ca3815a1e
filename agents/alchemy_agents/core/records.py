"""Reading and writing game records: JSON Lines, one whole game a line."""

import json
import os
import pkgutil
import warnings
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, BinaryIO, ClassVar, Self, TypeAlias

import numpy as np
from pydantic import Field, StrictBool, StrictInt, StrictStr

from alchemy_agents.core.storage import replacing
from alchemy_env import AlchemyEnv, Game, InputError, make_game
from alchemy_env.catalog import game_class, option_names
from alchemy_env.core.aec import ONLY_ROW
from alchemy_env.core.positions import Positions
from alchemy_env.errors import is_list, shown
from alchemy_env.formats.files import FilePath, Format1, Table, parse, read_lines, user_path
from alchemy_env.jit.fields import NOBODY, Array

RECORD_FORMAT = 1
MAX_RECORD_LENGTH = 2**26  # characters, which is over ten million moves


class _Line(Table):
    format: Format1
    game: StrictStr
    options: dict[str, StrictInt | StrictStr]
    cards_hash: StrictStr
    seed: Annotated[StrictInt, Field(ge=0, lt=2**63)]
    agents: list[StrictStr]
    winner: StrictInt | None
    finished: StrictBool
    forfeit: StrictInt | None = None
    actions: list[Annotated[StrictInt, Field(ge=0, lt=2**15)]]


@dataclass(frozen=True)
class Record:
    """One game, checked by replay when it was read."""

    game: Game
    seed: int
    agents: tuple[str, ...]  # by seat
    actions: tuple[int, ...]
    winner: int | None  # the seat that won by the rules; `winners` also knows of forfeits
    finished: bool
    forfeit: int | None = None  # the seat that gave up after the last action
    viewer: ClassVar[str] = "alchemy_app.web.page:inline"  # the function that shows a record in a notebook

    @property
    def returns(self) -> tuple[float, ...]:
        """Each seat's final reward. A seat that forfeits gets -1, and the others share +1."""
        seat, reward = (self.winner, 1.0) if self.forfeit is None else (self.forfeit, -1.0)
        players = self.game.num_players
        others = 0.0 if seat is None else -reward / (players - 1)
        return tuple(reward if each == seat else others for each in range(players))

    @property
    def winners(self) -> tuple[int, ...]:
        """The seats whose return is positive: the winner, or all but the seat that forfeited."""
        return tuple(seat for seat, reward in enumerate(self.returns) if reward > 0)

    def _repr_html_(self) -> str:
        return str(pkgutil.resolve_name(self.viewer)(self))

    def replay(self, **settings: Any) -> Iterator[AlchemyEnv]:
        """Yield one environment after the deal and again after each action. Keywords go to it."""
        env = AlchemyEnv(self.game, **settings)
        env.reset(seed=self.seed)
        yield env
        for action in self.actions:
            env.step(action)
            yield env


Records: TypeAlias = FilePath | Sequence[FilePath] | Record | Sequence[Record]


def distinct(records: Sequence[Record]) -> list[Record]:
    """Each game once. An agent that draws no random numbers plays a deal against itself the same from either seat."""
    return list({(repr(each.game), each.seed, each.agents, tuple(each.actions)): each for each in records}.values())


def record_line(
    game: Game, seed: int, agents: Sequence[str], actions: Any, final_state: Any, forfeit: int | None = None
) -> str:
    line = {
        "format": RECORD_FORMAT,
        "game": game.id,
        "options": game.options,
        "cards_hash": game.cards_hash,
        "seed": seed,
        "agents": list(agents),
        "winner": None if final_state["winner"] == NOBODY else int(final_state["winner"]),
        "finished": bool(final_state["over"]),
        **({} if forfeit is None else {"forfeit": int(forfeit)}),
        "actions": np.asarray(actions, int).tolist(),
    }
    return json.dumps(line, separators=(",", ":")) + "\n"


def read_records(paths: FilePath | Sequence[FilePath], cards: Any = None) -> list[Record]:
    """Every game in one or more files. Pass `cards`, a set or a list of sets, if they had other cards.

    A last line that is cut off, as by a crash, is left out with a warning.
    """
    return list(iter_records(paths, cards))


def as_records(source: Any, cards: Any) -> list[Record]:
    """From `Records`, which may be loaded already."""
    listed = list(source) if is_list(source) else [source]
    if not listed:
        raise InputError("the list of records is empty")
    return listed if all(isinstance(each, Record) for each in listed) else read_records(listed, cards)


def iter_records(paths: FilePath | Sequence[FilePath], cards: Any = None) -> Iterator[Record]:
    """Like `read_records`, with only one game in memory at a time."""
    games = _Games(cards)
    for path in paths if is_list(paths) else [paths]:
        whole, broken = 0, None
        for number, text in read_lines(path, MAX_RECORD_LENGTH):  # type: ignore[arg-type]
            if broken is not None:
                raise InputError(broken)
            try:
                data = _parsed(text)
            except InputError as error:
                broken = f"{path}, line {number}: {error}"
                continue
            try:
                record = _replayed(data, games)
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
            whole += 1
            yield record
        if not whole:
            raise InputError(broken or f"{path}: it holds no records")
        if broken is not None:
            warnings.warn(f"{broken}; the {whole} before it are read", stacklevel=3)


def nth_record(path: FilePath, number: int, cards: Any = None) -> Record:
    """One game of a file, counted from 1. The others are neither checked nor held."""
    count = 0
    for count, (line, text) in enumerate(read_lines(path, MAX_RECORD_LENGTH), 1):
        if count == number:
            try:
                return _replayed(_parsed(text), _Games(cards))
            except InputError as error:
                raise InputError(f"{path}, line {line}: {error}") from None
    raise InputError(f"{path} holds no game {shown(number)}; its games are numbered from 1 to {count}")


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the record is cut off or is not JSON ({error})") from None


class _Games:
    """Builds each game that records name only once."""

    def __init__(self, cards: Any) -> None:
        self._card_sets = cards if is_list(cards) else [cards]
        self._built: dict[str, Game] = {}

    def find(self, line: _Line) -> Game:
        key = json.dumps([line.game, line.options, line.cards_hash])
        if key not in self._built:
            if "cards" in line.options:
                raise InputError("options: a record names its cards by cards_hash alone")
            rules = game_class(line.game)
            loaded = map(rules.load_cards, [None, *rules.built_in_cards, *self._card_sets])
            if (cards := next((each for each in loaded if each.hash == line.cards_hash), None)) is None:
                raise InputError(
                    f"it was played with other cards (cards_hash {shown(line.cards_hash)}); give that card file"
                )
            cards = cards if "cards" in option_names(line.game) else None
            self._built[key] = make_game(line.game, cards=cards, **line.options)
        return self._built[key]


def _replayed(data: object, games: _Games) -> Record:
    line = parse(_Line, data, "")
    game = games.find(line)
    if len(line.agents) != game.num_players:
        raise InputError(f"it names {len(line.agents)} agents for {game.num_players} seats")
    positions = Positions([game], 1)
    positions.deal(ONLY_ROW, [line.seed])
    positions.follow(0, line.actions)
    state = positions.states[0]
    if (NOBODY if line.winner is None else line.winner, line.finished) != (state["winner"], state["over"]):
        raise InputError("its actions do not lead to the recorded result; some are missing or changed")
    if line.forfeit is not None and (line.finished or line.forfeit != state["player"]):
        raise InputError(f"player_{line.forfeit} cannot have forfeited, since it is not to move after its actions")
    return Record(game, line.seed, tuple(line.agents), tuple(line.actions), line.winner, line.finished, line.forfeit)


class MoveLog:
    """Collects the moves of `count` games that advance side by side."""

    def __init__(self, count: int) -> None:
        self._moves, self._lengths = np.empty((count, 64), np.int16), np.zeros(count, np.int64)

    def add(self, rows: Array, actions: Array) -> None:
        places = self._lengths[rows]
        if places.max(initial=0) == self._moves.shape[1]:
            self._moves = np.hstack([self._moves, np.empty_like(self._moves)])
        self._moves[rows, places] = actions
        self._lengths[rows] += 1

    def of(self, row: int) -> Array:
        return self._moves[row, : self._lengths[row]]


def transcript_path(record: Path) -> Path:
    """games.jsonl has its transcripts in games.transcript.jsonl, line for line."""
    return record.with_name(f"{record.name.removesuffix('.jsonl')}.transcript.jsonl")


class LineWriter:
    """Writes lines to a new file, each at once, so that they outlast a kill. The file appears with its first line."""

    def __init__(self, path: FilePath) -> None:
        self.path: Path = user_path(path)
        self._file: BinaryIO | None = None
        self._places, self._ends = array("q"), array("q", [0])
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if self.path.is_file() and not self.path.stat().st_size:
                self.path.unlink()
            self.path.touch(exist_ok=False)  # to find out before any work whether it can be written
            self.path.unlink()
        except OSError as error:
            raise InputError(f"{path}: cannot write records there ({error.strerror}); name a new file") from None

    def __len__(self) -> int:
        return len(self._places)

    def add(self, line: str, place: int | None = None) -> None:
        """Lines that come out of turn are sorted by `place` when the writer closes without an error."""
        data = line.encode()
        try:
            self._file = self._file or self.path.open("xb")
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise InputError(f"cannot write {self.path}: {error.strerror}; it holds {len(self)} games") from None
        self._places.append(len(self) if place is None else place)
        self._ends.append(self._ends[-1] + len(data))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_exception: object) -> None:
        if self._file is None:
            return
        try:
            with self._file:
                os.fsync(self._file.fileno())
        except OSError as error:
            if kind is None:
                raise InputError(f"cannot write {self.path}: {error.strerror}") from None
        if kind is None and (np.diff(self._places) < 0).any():
            with replacing(self.path) as scratch, self.path.open("rb") as lines, scratch.open("wb") as ordered:
                for index in np.argsort(self._places, kind="stable"):
                    lines.seek(self._ends[index])
                    ordered.write(lines.read(self._ends[index + 1] - self._ends[index]))
