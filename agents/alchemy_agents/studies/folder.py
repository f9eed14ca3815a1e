"""A study's folder: it remembers its settings, so that the same command resumes it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from alchemy_agents.storage import as_plain_rows, holds_files, read_json, working_in, write_csv, write_json
from alchemy_env import InputError
from alchemy_env.files import FilePath, content_hash

STUDY_FORMAT = 1


@contextmanager
def study_folder(out: FilePath | None, kind: str, settings: dict[str, Any]) -> Iterator[Path]:
    """Open a new folder, or one that holds the same study. The default name comes from the settings."""
    settings = json.loads(json.dumps(settings))
    path = Path("runs", f"{kind}-{content_hash(settings)[:8]}") if out is None else Path(out).expanduser()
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


def write_tables(folder: Path, tables: dict[str, pd.DataFrame]) -> None:
    """Each table as its own CSV file, and all of them in results.json."""
    for name, table in tables.items():
        write_csv(folder / f"{name}.csv", table)
    rows = {name: as_plain_rows(table) for name, table in tables.items()}
    write_json(folder / "results.json", {"format": STUDY_FORMAT, **rows})
