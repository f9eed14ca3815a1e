"""The extent of one command, so that a spending cap can hold over all its matches and processes."""

import os
import shutil
import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

_VARIABLE = "ALCHEMY_COMMAND_FOLDER"  # in the environment, where every worker inherits it
_lock = threading.Lock()
_calls: list[str] = []  # the folder, once for each call that is under way in the process that named it


@contextmanager
def one_command() -> Iterator[None]:
    """A block or, as a decorator, a function. Calls within it and beside it in other threads are part of it."""
    with _lock:
        if is_ours := bool(_calls) or _VARIABLE not in os.environ:
            _calls.append(os.environ.setdefault(_VARIABLE, str(Path(tempfile.gettempdir(), f"alchemy-{uuid.uuid4()}"))))
    try:
        yield
    finally:
        with _lock:
            if is_ours and (folder := _calls.pop()) not in _calls:
                os.environ.pop(_VARIABLE, None)
                shutil.rmtree(folder, ignore_errors=True)


def command_folder() -> Path:
    """A scratch folder that lasts as long as the command. Outside any, the whole program is the command."""
    folder = Path(os.environ.get(_VARIABLE) or _programs_folder().name)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


@cache
def _programs_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="alchemy-")
