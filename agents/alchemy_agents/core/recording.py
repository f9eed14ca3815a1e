"""Writing the records of many games as they finish."""

import os
from array import array
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np

from alchemy_agents.core.storage import replacing
from alchemy_env import InputError
from alchemy_env.formats.files import FilePath, user_path
from alchemy_env.jit.fields import Array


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
