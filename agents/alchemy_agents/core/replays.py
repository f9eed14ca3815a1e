"""Many records, replayed side by side."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from alchemy_agents.core.records import Record, read_records
from alchemy_env import InputError
from alchemy_env.core.positions import Positions
from alchemy_env.formats.files import FilePath
from alchemy_env.jit.fields import Array

Records: TypeAlias = FilePath | Sequence[FilePath] | Sequence[Record]


def as_records(source: Any, cards: Any) -> list[Record]:
    if isinstance(source, list | tuple) and not source:
        raise InputError("the list of records is empty")
    if isinstance(source, list | tuple) and all(isinstance(each, Record) for each in source):
        return list(source)
    return read_records(source, cards)


def replay_together(records: Sequence[Record]) -> Iterator[tuple[Positions, Array, Array]]:
    """Yield the positions, the rows (indices of records) that are about to move, and their actions."""
    games = list(dict.fromkeys(record.game for record in records))
    positions, rows = Positions(games, len(records)), np.arange(len(records))
    positions.deal(rows, [record.seed for record in records], [games.index(record.game) for record in records])
    lengths = np.array([len(record.actions) for record in records])
    moves = np.concatenate([np.array(record.actions, np.int64) for record in records])
    starts = lengths.cumsum() - lengths
    for step in range(lengths.max()):
        rows = rows[lengths[rows] > step]
        actions = moves[starts[rows] + step]
        yield positions, rows, actions
        positions.move(rows, actions)
