"""Game records: JSON Lines, one whole game a line."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, StrictBool, StrictInt, StrictStr

from alchemy_env import AlchemyEnv, Game, InputError, make_game
from alchemy_env.catalog import game_class
from alchemy_env.core.aec import ONLY_ROW
from alchemy_env.core.positions import Positions
from alchemy_env.errors import shown
from alchemy_env.formats.files import FilePath, Format1, Table, decode, parse, user_path
from alchemy_env.jit.fields import NOBODY, Array

RECORD_FORMAT = 1


class _Line(Table):
    format: Format1
    game: StrictStr
    options: dict[str, StrictInt | StrictStr]
    cards_hash: StrictStr
    seed: Annotated[StrictInt, Field(ge=0, lt=2**63)]
    agents: list[StrictStr]
    winner: StrictInt | None
    finished: StrictBool
    actions: list[Annotated[StrictInt, Field(ge=0, lt=2**15)]]


@dataclass(frozen=True)
class Record:
    """One game, checked by replay when it was read."""

    game: Game
    seed: int
    agents: tuple[str, ...]  # by seat
    actions: tuple[int, ...]
    winner: int | None  # a seat
    finished: bool

    def replay(self, **settings: Any) -> Iterator[AlchemyEnv]:
        """Yield one environment after the deal and again after each action. Keywords go to it."""
        env = AlchemyEnv(self.game, **settings)
        env.reset(seed=self.seed)
        yield env
        for action in self.actions:
            env.step(action)
            yield env


class MoveLog:
    """Collects the moves of many games that advance side by side."""

    def __init__(self) -> None:
        self._moves: list[Array] = []

    def add(self, rows: Array, actions: Array) -> None:
        self._moves.append(np.array([rows, actions], np.int32))

    def by_row(self, count: int) -> list[Array]:
        rows, actions = np.concatenate(self._moves, axis=1)
        return np.split(actions[rows.argsort(kind="stable")], np.bincount(rows, minlength=count).cumsum()[:-1])


def record_line(game: Game, seed: int, agents: Sequence[str], actions: Any, final_state: Any) -> str:
    line = {
        "format": RECORD_FORMAT,
        "game": game.id,
        "options": game.options,
        "cards_hash": game.cards_hash,
        "seed": seed,
        "agents": list(agents),
        "winner": None if final_state["winner"] == NOBODY else int(final_state["winner"]),
        "finished": bool(final_state["over"]),
        "actions": np.asarray(actions, int).tolist(),
    }
    return json.dumps(line, separators=(",", ":")) + "\n"


class RecordWriter:
    """Writes records to a new file."""

    def __init__(self, path: FilePath) -> None:
        self._path = user_path(path)
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._path.open("x", encoding="utf-8")
        except OSError as error:
            raise InputError(f"{path}: cannot write records there ({error.strerror}); name a new file") from None

    def write(self, game: Game, seed: int, agents: Sequence[str], actions: Any, final_state: Any) -> None:
        self._file.write(record_line(game, seed, agents, actions, final_state))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._file.close()
        if not self._path.stat().st_size:
            self._path.unlink()


def read_records(paths: FilePath | Sequence[FilePath], cards: Any = None) -> list[Record]:
    """Every game in one or more files. Pass `cards`, a set or a list of sets, if they had other cards."""
    records, games = [], _Games(cards)
    for path in paths if isinstance(paths, list | tuple) else [paths]:
        try:
            text = decode(user_path(path).read_bytes())  # type: ignore[arg-type]
        except (OSError, TypeError, ValueError) as error:
            raise InputError(f"{path}: cannot read it ({getattr(error, 'strerror', error)})") from None
        lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
        if not lines:
            raise InputError(f"{path}: it holds no records")
        for number, line in lines:
            try:
                records.append(_read_line(line, games))
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
    return records


class _Games:
    """Builds each game that records name only once."""

    def __init__(self, cards: Any) -> None:
        self._card_sets = cards if isinstance(cards, list | tuple) else [cards]
        self._built: dict[str, Game] = {}

    def find(self, line: _Line) -> Game:
        key = json.dumps([line.game, line.options, line.cards_hash])
        if key not in self._built:
            if "cards" in line.options:
                raise InputError("options: a record names its cards by cards_hash alone")
            rules = game_class(line.game)
            loaded = map(rules.load_cards, [*self._card_sets, None, *rules.built_in_cards])
            if (cards := next((each for each in loaded if each.hash == line.cards_hash), None)) is None:
                raise InputError(
                    f"it was played with other cards (cards_hash {shown(line.cards_hash)}); give that card file"
                )
            self._built[key] = make_game(line.game, cards=cards, **line.options)
        return self._built[key]


def _read_line(text: str, games: _Games) -> Record:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the record is cut off or is not JSON ({error})") from None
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
    return Record(game, line.seed, tuple(line.agents), tuple(line.actions), line.winner, line.finished)
