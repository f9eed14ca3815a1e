"""The files under the runs folder: records, saved games, uploads and trained runs."""

import json
import os
import re
import threading
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import count, islice
from pathlib import Path
from typing import Any, TypeAlias

from safetensors import SafetensorError, safe_open

from alchemy_agents.core.records import MAX_RECORD_LENGTH, transcript_path
from alchemy_app.play.bookmarks import bookmarks_path
from alchemy_env import InputError
from alchemy_env.formats.files import content_hash, read_lines

MAX_UPLOAD_BYTES = 4 * 2**20
_GLANCE_BYTES = 2**16

Stamp: TypeAlias = tuple[int, int]


class Shelf:
    """The browser names a file by a key. Folders may hold many thousands, so only those that are shown are read."""

    def __init__(self, runs: Path) -> None:
        self.runs, self.saves, self.uploads = runs, runs / "games", runs / "uploads"
        self._paths: dict[str, Path] = {}
        self._naming = threading.Lock()

    def survey(self, most: int = 0) -> tuple[dict[str, list[str]], list[dict[str, Any]]]:
        """The run folders by game id; and the newest `most` games to go on with, and as many to review."""
        runs: dict[str, list[str]] = {}
        records = []
        for entry in self._walk():
            if entry.name == "weights.safetensors" and (game := _trained_on(entry.path, stamp_of(entry))):
                runs.setdefault(game, []).append(str(Path(entry.path).parent))
            elif most and entry.name.endswith(".jsonl") and (stamp := stamp_of(entry)):
                records.append((stamp, entry.path))
        records.sort(reverse=True)
        saves = os.path.join(self.saves, "")
        # A glance at each saved game sorts most of them; the summaries of those that are shown have the last word.
        running = (each for each in records if each[1].startswith(saves) and _glance(*each) is not False)
        others = (each for each in records if not (each[1].startswith(saves) and self._is_plainly_running(*each)))
        files = [*islice((file for file in self._described(running) if file["resume"]), most)]
        files += islice((file for file in self._described(others) if not file["resume"]), most)
        return {game: sorted(folders) for game, folders in runs.items()}, files

    def key_of(self, path: Path) -> str:
        self._paths[key := content_hash(path.relative_to(self.runs).as_posix())] = path
        return key

    def path_of(self, key: str) -> Path:
        if key not in self._paths:  # as after a restart
            start = len(os.path.join(self.runs, ""))
            for entry in self._walk():
                if entry.name.endswith(".jsonl") and content_hash(entry.path[start:].replace(os.sep, "/")) == key:
                    self._paths[key] = Path(entry.path)
                    break
        if (path := self._paths.get(key)) is None or not path.is_file():
            raise InputError(f"there is no such game under {self.runs}")
        return path

    def keep_upload(self, scratch: Path, name: str) -> str:
        """Move a file among the uploads, under its own name or, if another has that, a numbered one."""
        stem = re.sub(r"\.jsonl?$", "", re.split(r"[/\\]", name)[-1], flags=re.IGNORECASE)
        stem = re.sub(r"[^\w ()+,.-]", "_", stem).strip(". ")[:60] or "upload"
        with self._naming:
            paths = (self.uploads / f"{stem}{f'-{number}' * (number > 1)}.jsonl" for number in count(1))
            path = next(each for each in paths if not each.exists() or each.read_bytes() == scratch.read_bytes())
            scratch.replace(path)
        return self.key_of(path)

    def remove(self, path: Path) -> None:
        if not self._is_removable(path):
            raise InputError("the app removes only its own saved games and uploads")
        for each in (path, transcript_path(path), bookmarks_path(path)):
            each.unlink(missing_ok=True)

    def _is_removable(self, path: Path) -> bool:
        return path.parent in (self.saves, self.uploads)

    def _is_plainly_running(self, stamp: Stamp, file: str) -> bool:
        return os.path.dirname(file) == str(self.saves) and _glance(stamp, file) is True

    def _described(self, records: Iterable[tuple[Stamp, str]]) -> Iterator[dict[str, Any]]:
        for stamp, file in records:
            if about := summary(path := Path(file), stamp):
                is_one_game = about["games"] == 1 and not about["cut_off"]
                can_resume = path.parent == self.saves and is_one_game and not about["finished"]
                place: dict[str, Any] = {"id": self.key_of(path), "name": path.relative_to(self.runs).as_posix()}
                place["has_transcript"] = transcript_path(path).exists()
                yield about | place | {"time": stamp[0] / 1e9, "resume": can_resume, "own": self._is_removable(path)}

    def _walk(self) -> Iterator[os.DirEntry[str]]:
        """pathlib would take a second over 50,000 files."""
        folders = [str(self.runs)]
        while folders:
            try:
                entries = list(os.scandir(folders.pop()))
            except OSError:
                continue
            folders += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
            yield from (entry for entry in entries if entry.name[0] != ".")


def stamp_of(file: Path | os.DirEntry[str]) -> Stamp | None:
    """Changes whenever the file is written; None if it has gone."""
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


@lru_cache(4096)
def summary(path: Path, _stamp: object) -> dict[str, Any] | None:
    """A line about a file's first game; None for a file that holds something else than records."""
    try:
        lines = read_lines(path, MAX_RECORD_LENGTH)
        first, games = json.loads(last := next(lines)[1]), 1
        for _, text in lines:
            last, games = text, games + 1
        is_cut_off = not _is_json(last)
        return {
            "game": str(first["game"]),
            "agents": list(map(str, first["agents"])),
            "winner": None if first["winner"] is None else int(first["winner"]),
            "forfeit": None if first.get("forfeit") is None else int(first["forfeit"]),
            "finished": bool(first["finished"]) or first.get("forfeit") is not None,
            "moves": len(first["actions"]),
            "games": games - is_cut_off,
            "cut_off": is_cut_off,  # a last game, as after a crash, which is not counted
        }
    except (StopIteration, ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
        return None


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


@lru_cache(2**18)
def _glance(_stamp: Stamp, file: str) -> bool | None:
    """Whether a file holds one unfinished game, if that shows in the bytes that this package writes; else None."""
    try:
        with open(file, "rb", buffering=0) as stream:
            start = stream.read(_GLANCE_BYTES)
    except OSError:
        return None
    if b'"finished":true' in start:
        return False
    return True if b'"finished":false,"actions"' in start and start.find(b"\n") == len(start) - 1 else None


@cache
def _trained_on(file: str, _stamp: object) -> str | None:
    try:
        with safe_open(file, "numpy") as weights:
            return str(json.loads(weights.metadata()["alchemy"])["game"])
    except (SafetensorError, OSError, KeyError, TypeError, ValueError):
        return None
