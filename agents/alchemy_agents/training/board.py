"""A run's log for TensorBoard."""

import math
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from alchemy_env import InputError


class Board:
    """Each start adds a file, which an open TensorBoard follows. It writes at once, so that a kill loses no row."""

    def __init__(self, folder: Path, rows: Sequence[Mapping[str, Any]]) -> None:
        """`rows` are those up to the checkpoint. Any later ones in the log are done anew."""
        is_blank = not any(folder.glob("*tfevents*"))
        self._file = folder / f"events.out.tfevents.{int(time.time())}.~{time.time_ns()}"  # they are read by name
        self._write(file_version="brain.Event:2")
        if is_blank:
            for row in rows:
                self.log(row)
        else:
            self._write(step=rows[-1]["steps"] + 1 if rows else 0, session_log=SessionLog(status=SessionLog.START))

    def log(self, row: Mapping[str, Any]) -> None:
        numbers = {name: value for name, value in row.items() if name != "steps" and not isinstance(value, str)}
        values = [
            Summary.Value(tag=name, simple_value=value) for name, value in numbers.items() if math.isfinite(value)
        ]
        self._write(step=row["steps"], summary=Summary(value=values))

    def _write(self, **fields: Any) -> None:
        try:
            self._file.parent.mkdir(exist_ok=True)
            with self._file.open("ab") as file:
                RecordWriter(file).write(Event(wall_time=time.time(), **fields).SerializeToString())
        except OSError as error:
            raise InputError(f"cannot write {self._file}: {error.strerror}") from None
