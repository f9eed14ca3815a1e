"""Writing files so that a crash leaves either the old one or the new one."""

import errno
import hashlib
import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import BaseFileLock, FileLock, SoftFileLock, Timeout
from safetensors import SafetensorError

from alchemy_agents.core.user_code import AgentError, failure
from alchemy_env import InputError
from alchemy_env.errors import shown

_PLAIN_LOCK = ".lock-file"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which becomes `path` once the block has written all of it.

    A write that fails, as on a full disk, is an `InputError` that names `path`, and the old file stays.
    """
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    scratch = path.with_name(f".partial-{os.getpid()}-{threading.get_native_id()}-{path.name[-100:]}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    except (OSError, RuntimeError, SafetensorError) as error:  # torch reports a failed write as a RuntimeError
        if isinstance(error, AgentError):
            raise
        cause = error.__context__ if isinstance(error.__context__, OSError) else error
        raise InputError(f"cannot write {path}: {getattr(cause, 'strerror', None) or failure(cause)}") from error
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def superseding(path: Path) -> Iterator[None]:
    """Let the block write a file of lines anew, and lose none of those that it holds now.

    The old file comes back if the new one is only a part of it, and is kept beside a new one that differs.
    """
    lines = set(path.read_bytes().splitlines()) if path.is_file() else set()
    earlier = path.with_name(f"earlier-{hashlib.sha256(b''.join(sorted(lines))).hexdigest()[:8]}-{path.name}")
    if lines:
        path.replace(earlier)
    try:
        yield
    finally:
        written = set(path.read_bytes().splitlines()) if lines and path.is_file() else set()
        if written >= lines:
            earlier.unlink(missing_ok=True)
        elif written < lines:
            earlier.replace(path)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, data: object) -> None:
    write_text(path, json.dumps(data, indent=1, allow_nan=False) + "\n")


def read_json(path: Path, newest_format: int) -> dict[str, Any]:
    try:
        data = json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: cannot read it ({error})") from None
    if not isinstance(data, dict):
        raise InputError(f"{path}: expected a JSON object")
    require_format(path, data.get("format"), newest_format)
    return data


def require_format(path: Path, version: object, newest: int) -> None:
    if type(version) is not int or version < 1:
        raise InputError(f"{path}: it is damaged, or not one of Alchemy's files (its format is {shown(version)})")
    if version > newest:
        raise InputError(f"{path}: its format is {version}, and this release reads up to {newest}; upgrade Alchemy")


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def as_text(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell

    safe = frame.apply(lambda column: column if column.dtype.kind in "iufb" else column.map(as_text))
    write_text(path, safe.rename(columns=as_text).to_csv(index=False, lineterminator="\n"))


def as_plain_rows(frame: pd.DataFrame) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = json.loads(frame.to_json(orient="records", double_precision=15))
    return rows


def holds_files(folder: Path) -> bool:
    return folder.is_file() or any(not path.name.startswith((".lock", ".partial-")) for path in folder.glob("*"))


@contextmanager
def working_in(folder: Path) -> Iterator[None]:
    """Create `folder` and keep other processes out of it. The lock dies with its process."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = _locked(folder)
    except Timeout as error:
        advice = f"; if none is running, delete {error.lock_file}" * error.lock_file.endswith(_PLAIN_LOCK)
        raise InputError(f"{folder} is in use by another process{advice}") from None
    except OSError as error:
        raise InputError(f"cannot write to the folder {folder} ({error.strerror})") from None
    try:
        for leftover in folder.glob(".partial-*"):  # of a process that was killed
            leftover.unlink(missing_ok=True)
        yield
    finally:
        lock.release()


def _locked(folder: Path) -> BaseFileLock:
    try:
        return FileLock(folder / ".lock", fallback_to_soft=False).acquire(timeout=0).lock
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
            raise
    # A cluster's disks may have no locks. This one outlives a killed node, so it has a name that an error can give.
    return SoftFileLock(folder / _PLAIN_LOCK).acquire(timeout=0).lock
