"""A study's folder: it remembers its settings, so that the same command resumes it."""

import json
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from alchemy_agents.core.storage import (
    as_plain_rows,
    holds_files,
    read_json,
    require_format,
    working_in,
    write_csv,
    write_json,
)
from alchemy_agents.studies.failures import StudyError
from alchemy_agents.studies.players import Player
from alchemy_env import InputError
from alchemy_env.formats.files import FilePath, content_hash, plain_data, user_path

STUDY_FORMAT, TABLES_FORMAT = 2, 1
IDENTITIES = "weights or code"
Outcome = TypeVar("Outcome")


def default_folder(kind: str, settings: dict[str, Any]) -> Path:
    return Path("runs", f"{kind}-{content_hash(as_stored(settings))[:8]}")


def as_stored(settings: dict[str, Any]) -> dict[str, Any]:
    """As they come back from a JSON file."""
    return dict(json.loads(json.dumps(plain_data(settings), default=str)))


def stored_studies(out: FilePath | None, kind: str) -> Iterator[tuple[Path, dict[str, Any]]]:
    """The studies that a call might go on with, each with its settings: the one in `out`, or else those in runs/."""
    for folder in sorted(Path("runs").glob(f"{kind}-*")) if out is None else [user_path(out)]:
        try:
            settings = read_json(folder / f"{kind}.json", STUDY_FORMAT)
        except InputError:  # there is none, or `study_folder` will say what is wrong with it
            continue
        yield folder, settings


@contextmanager
def study_folder(
    out: FilePath | None,
    kind: str,
    settings: dict[str, Any],
    players: Sequence[Player] = (),
    *,
    is_checked: bool = False,
) -> Iterator[Path]:
    """Open a new folder, or one that holds the same study. The default name comes from the settings and players.

    Where it `is_checked` to be the same, the folder's description is written anew, in today's format.
    """
    settings = as_stored(settings | ({IDENTITIES: [each.identity for each in players]} if players else {}))
    path = default_folder(kind, settings) if out is None else user_path(out)
    manifest = path / f"{kind}.json"
    if not manifest.exists() and holds_files(path):
        raise InputError(f"{path} is not empty and holds no {kind}; name a new folder with --out")
    with working_in(path):
        if is_checked or not manifest.exists():
            write_json(manifest, {"format": STUDY_FORMAT, **settings})
        kept = read_json(manifest, STUDY_FORMAT)
        noted = kept.get(IDENTITIES)
        if players and isinstance(noted, list) and len(noted) == len(players):
            pairs = zip(players, noted, strict=True)
            kept[IDENTITIES] = [then if now.contradicts(then, kept["format"]) else now.identity for now, then in pairs]
        if changed := [key for key, value in settings.items() if kept.get(key) != value]:
            raise InputError(f"{path} holds a {kind} with other {changed[0]}; name a new folder with --out")
        yield path


def stored(path: Path, newest_format: int, is_whole: Callable[[dict[str, Any]], bool] = bool) -> dict[str, Any] | None:
    """A task's stored result. None if there is none, or if it is damaged, so that the task is done again."""
    if not path.exists():
        return None
    try:
        data = read_json(path, sys.maxsize)
        usable = data["format"] > newest_format or is_whole(data)
    except (AttributeError, LookupError, TypeError, ValueError):
        usable = False
    if not usable:
        warnings.warn(f"{path} is damaged, so its task is done again", stacklevel=2)
        return None
    require_format(path, data["format"], newest_format)
    return data


def conclude(
    folder: Path, tables: dict[str, pd.DataFrame], failures: dict[str, Exception], result: Outcome | None
) -> Outcome:
    """Write a study's tables, with one of its failed tasks, and return `result`; or raise if there were any."""
    if result is not None and not failures:
        write_tables(folder, tables)
        (folder / "failures.csv").unlink(missing_ok=True)
        return result
    failures = dict(sorted(failures.items()))
    listed = pd.DataFrame({"task": list(failures), "error": list(map(str, failures.values()))})
    write_tables(folder, tables | {"failures": listed})
    (task, error), *others = failures.items()
    more = f" and {len(others)} more" if others else ""
    raise StudyError(f"{task}{more} failed (see {folder / 'failures.csv'}): {error}", failures, result)


def write_tables(folder: Path, tables: dict[str, pd.DataFrame]) -> None:
    """Each table as its own CSV file, and all of them in results.json."""
    for name, table in tables.items():
        write_csv(folder / f"{name}.csv", table)
    rows = {name: as_plain_rows(table) for name, table in tables.items()}
    write_json(folder / "results.json", {"format": TABLES_FORMAT, **rows})
