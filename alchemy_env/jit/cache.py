"""Numba's cache on disk, made to survive damage and a disk that cannot be written."""

import warnings
import zlib
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile

_MOST_SECONDS = 30


def cache_on_disk(dispatcher: Any) -> None:
    try:
        dispatcher._cache = _Cache(dispatcher.py_func)
    except RuntimeError:  # Numba found no folder that it may write to
        _warn_once()


@cache
def _warn_once() -> None:
    warnings.warn(
        "the compiled game code cannot be stored, so each start compiles it again; "
        "set NUMBA_CACHE_DIR to a folder that can be written",
        stacklevel=2,
    )


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Damaged machine code would be run as it is, so a checksum follows each pickle, which ignores it."""

    def _dump(self, entry: object) -> bytes:
        data: bytes = super()._dump(entry)
        return data + _checksum(data)

    def _load_data(self, name: str) -> Any:
        data = Path(self._data_path(name)).read_bytes()
        return super()._load_data(name) if data[-4:] == _checksum(data[:-4]) else None


class _Cache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file.__class__ = _CheckedFiles

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        from filelock import FileLock  # only a start that compiles needs it

        try:
            self._impl.locator.ensure_cache_path()
            # Numba picks the next free file name, which two kinds of CPU that share a home folder could both claim.
            with ExitStack() as held:
                with suppress(OSError):  # some disks have no locks
                    lock = FileLock(Path(self.cache_path, "numba.lock"), _MOST_SECONDS, fallback_to_soft=False)
                    held.enter_context(lock)
                super().save_overload(signature, compiled)
        except Exception:  # a full disk, or a damaged index that could not be replaced
            _warn_once()
