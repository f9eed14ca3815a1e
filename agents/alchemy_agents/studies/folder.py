"""A study's folder: it remembers its settings, so that the same command resumes it."""

import json
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from alchemy_agents.core.names import ignoring_limits, with_versions_of
from alchemy_agents.core.storage import (
    as_plain_rows,
    holds_files,
    read_json,
    require_format,
    working_in,
    write_csv,
    write_json,
)
from alchemy_agents.formats.studies import STUDY_FORMAT, upgrade_study
from alchemy_agents.registry import AgentSpec
from alchemy_agents.studies.players import Player, players_of
from alchemy_agents.studies.workers import StudyError
from alchemy_env import Game, InputError
from alchemy_env.formats.files import FilePath, content_hash, plain_data, user_path

TABLES_FORMAT = 1
_WORK = "matches/*.json", "*/*.safetensors", "scores.csv"
Outcome = TypeVar("Outcome")


def as_stored(settings: dict[str, Any]) -> dict[str, Any]:
    """As they come back from a JSON file."""
    return dict(json.loads(json.dumps(plain_data(settings), default=str)))


def stored_studies(out: FilePath | None, kind: str) -> Iterator[tuple[Path, dict[str, Any]]]:
    """The studies that a call might go on with, each with its settings: the one in `out`, or else those in runs/.

    One that has finished nothing binds no call, so a command that failed can be corrected.
    """
    files = Path("runs").glob(f"{kind}-*/{kind}.json") if out is None else [user_path(out) / f"{kind}.json"]
    for file in sorted(files):
        try:
            if file.exists() and any(any(file.parent.glob(pattern)) for pattern in _WORK):
                yield file.parent, _read_study(file)
        except InputError:
            if out is not None:
                raise


def _read_study(file: Path) -> dict[str, Any]:
    try:
        study = upgrade_study(file.stem, read_json(file, STUDY_FORMAT))
        if not all(isinstance(note["name"], str) for note in study.setdefault("players", [])):
            raise TypeError
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError):
        raise InputError(f"{file}: it is damaged") from None
    return study


def enter(
    agents: Sequence[AgentSpec], game: Game, out: FilePath | None, kind: str, settings: dict[str, Any]
) -> list[Player]:
    """A study's players. A bare name keeps the version that it had when the study with these `settings` began."""
    players = players_of(agents, game)
    begun = {folder: kept["players"] for folder, kept in stored_studies(out, kind) if not _changed(kept, settings)}
    if any(_are_named_alike(players, notes) for notes in begun.values()):
        return players
    for folder, notes in begun.items():
        with suppress(InputError, IndexError):  # it has other agents
            earlier = [_as_noted(player, notes[index]) for index, player in enumerate(players)]
            changes = {
                f"{then.name} (not {now.name})" for now, then in zip(players, earlier, strict=True) if now is not then
            }
            if changes and (out is not None or _are_named_alike(earlier, notes)):
                warnings.warn(f"{folder} goes on with {', '.join(sorted(changes))}", stacklevel=3)
                return earlier
    return players


def _as_noted(player: Player, note: dict[str, Any]) -> Player:
    if not isinstance(player.spec, str) or with_versions_of(player.spec, note["name"]) == player.spec:
        return player
    earlier = Player(with_versions_of(player.spec, note["name"]), player.game)
    return player if earlier.name == player.name else earlier


def _are_named_alike(players: Sequence[Player], notes: Sequence[dict[str, Any]]) -> bool:
    return [each.name for each in players] == [note["name"] for note in notes[: len(players)]]


def _changed(kept: dict[str, Any], settings: dict[str, Any], players: Sequence[Player] = ()) -> str | None:
    """The first thing in which a stored study is another."""
    asked: dict[str, Any] = ignoring_limits(as_stored(settings))
    if key := next((key for key, value in asked.items() if ignoring_limits(kept.get(key)) != value), None):
        return key
    if any(player.contradicts(note) for player, note in zip(players, kept["players"], strict=False)):
        return "weights or code"
    return None


@contextmanager
def study_folder(
    out: FilePath | None,
    kind: str,
    settings: dict[str, Any],
    players: Sequence[Player] = (),
    notes: Mapping[str, Any] = {},
) -> Iterator[Path]:
    """Open a new folder, or one that holds the same study. `notes` are stored too, and may differ.

    Without `out` it is the same study's under runs/, or a new one there.
    """
    about = as_stored({"format": STUDY_FORMAT, **settings, **notes, "players": [each.note() for each in players]})
    if out is None:
        same = (
            folder for folder, kept in stored_studies(None, kind) if not _changed(kept, {**settings, **notes}, players)
        )
        out = next(same, Path("runs", f"{kind}-{content_hash(about)[:8]}"))
    path = user_path(out)
    if not (path / f"{kind}.json").exists() and holds_files(path):
        raise InputError(f"{path} is not empty and holds no {kind}; name a new folder with --out")
    with working_in(path):
        for _, kept in stored_studies(path, kind):
            if key := _changed(kept, settings, players):
                raise InputError(f"{path} holds a {kind} with other {key}; name a new folder with --out")
        write_json(path / f"{kind}.json", about)
        yield path


def stored(path: Path, newest_format: int, read: Callable[[dict[str, Any]], Outcome]) -> Outcome | None:
    """A task's stored result, by `read`. None if there is none, or if it is damaged, so that the task is done again."""
    if not path.exists():
        return None
    try:
        data = read_json(path, sys.maxsize)
        if data["format"] <= newest_format:
            return read(data)
    except (AttributeError, LookupError, TypeError, ValueError):
        warnings.warn(f"{path} is damaged, so its task is done again", stacklevel=2)
        return None
    require_format(path, data["format"], newest_format)
    return None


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
    if stored(folder / "results.json", TABLES_FORMAT, lambda earlier: "failures" not in earlier):
        write_csv(folder / "failures.csv", listed)  # whole results are not replaced by a part of them
    else:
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
