"""A study's folder: it remembers its settings, so that the same command resumes it."""

import hashlib
import inspect
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from alchemy_agents.core.agent import Agent, PolicyAgent
from alchemy_agents.core.storage import as_plain_rows, holds_files, read_json, working_in, write_csv, write_json
from alchemy_agents.studies.failures import StudyError
from alchemy_env import InputError
from alchemy_env.formats.files import FilePath, content_hash, user_path

STUDY_FORMAT = 1
Outcome = TypeVar("Outcome")


@contextmanager
def study_folder(out: FilePath | None, kind: str, settings: dict[str, Any]) -> Iterator[Path]:
    """Open a new folder, or one that holds the same study. The default name comes from the settings."""
    settings = json.loads(json.dumps(settings))
    path = Path("runs", f"{kind}-{content_hash(settings)[:8]}") if out is None else user_path(out)
    manifest = path / f"{kind}.json"
    if manifest.exists():
        stored = read_json(manifest, STUDY_FORMAT)
        if changed := [key for key, value in settings.items() if stored.get(key) != value]:
            raise InputError(f"{path} holds a {kind} with other {changed[0]}; name a new folder with --out")
    elif holds_files(path):
        raise InputError(f"{path} is not empty and holds no {kind}; name a new folder with --out")
    with working_in(path):
        write_json(manifest, {"format": STUDY_FORMAT, **settings})
        yield path


def fingerprint(agent: Agent) -> str | None:
    """Changes when a run folder is trained further, or a user's policy is edited."""
    if (tensors := agent.weights()) is not None:
        return hashlib.sha256(b"".join(tensor.numpy().tobytes() for tensor in tensors.values())).hexdigest()[:16]
    if not isinstance(agent, PolicyAgent):
        return None
    code = agent.policy.func if isinstance(agent.policy, partial) else agent.policy
    sources = []
    for part in (code, type(code), inspect.getmodule(code)):
        with suppress(OSError, TypeError):  # built in, or typed at a prompt
            sources.append(inspect.getsource(part))  # type: ignore[arg-type]
    return content_hash(sources)


def conclude(folder: Path, tables: dict[str, pd.DataFrame], failures: dict[str, Exception], result: Outcome) -> Outcome:
    """Write a study's tables, with one of its failed tasks, and return `result`; or raise if there were any."""
    if not failures:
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
    write_json(folder / "results.json", {"format": STUDY_FORMAT, **rows})
