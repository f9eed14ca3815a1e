"""Any results of the benchmark as a paper's tables and figure, with the shipped baselines beside them."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from alchemy_agents.analysis.charts import save_figure
from alchemy_agents.analysis.scoreboard.curves import plot_curves
from alchemy_agents.analysis.scoreboard.markup import Table
from alchemy_agents.analysis.scoreboard.rows import Row, Section, grouped, one_line
from alchemy_agents.analysis.scoreboard.tables import overview, section_table
from alchemy_agents.core.storage import working_in, write_csv, write_text
from alchemy_agents.studies.benchmark import RESULTS_FILE, read_scores
from alchemy_env import InputError
from alchemy_env.errors import is_list, shown, unknown
from alchemy_env.formats.files import FilePath, parse, user_path

BASELINES = Path(__file__).with_name("baselines")
_SHIPPED = "Alchemy"  # their source
_FILES = "table.tex", "table.md", "scores.csv", "summary.csv", "curves.pdf", "curves.svg", "curves.png"
_HEADER = "% Written by alchemy scoreboard, which replaces this file when it is run again.\n"
_MOST_ROWS, _MOST_SECTIONS = 1000, 40


@dataclass(frozen=True)
class Scoreboard:
    """What `scoreboard` wrote."""

    rows: list[Row]
    folder: Path

    def summary(self) -> pd.DataFrame:
        """As in summary.csv: a row for each method, budget, task and split."""
        figures = {"score", "low", "high", "seeds", "truncated", "forfeits", "search", "unranked"}
        rows = [_keys(row) | row.model_dump(include=figures) | _difference(row) | _about(row) for row in self.rows]
        return pd.DataFrame(rows).convert_dtypes()

    def scores(self) -> pd.DataFrame:
        """As in scores.csv: a row for each seed. Where only the seeds' mean was kept, it stands without a `seed`."""
        rows = [
            _keys(row)
            | {"seed": seed if row.seed_scores else None, "score": score}
            | ({"difference": row.difference.by_seed[seed]} if row.difference else {})
            | _about(row)
            | {"agent": row.agent_names[seed] if row.seed_scores else None}
            for row in self.rows
            for seed, score in enumerate(row.seed_scores or [row.score])
        ]
        return pd.DataFrame(rows).convert_dtypes()

    def tables(self) -> list[Table]:
        """An overview of each split that has several tasks, and a table for each task and split."""
        splits = grouped(self.rows, lambda row: (row.split, row.seed)).values()
        overviews = [overview(rows) for rows in splits if len({row.task for row in rows}) > 1]
        return overviews + list(map(section_table, grouped(self.rows, lambda row: row.section).values()))


def scoreboard(
    folders: Sequence[FilePath], out: FilePath, *, baseline: str | None = None, alone: bool = False
) -> Scoreboard:
    """Write scores.csv, summary.csv, table.tex, table.md and curves.pdf, .svg and .png into `out`.

    `folders` hold what `benchmark` wrote. The shipped baselines of their tasks and splits are added, unless `alone`.
    Without folders it is the shipped board of the test split. `baseline` names a method to take differences from.
    """
    if not is_list(folders):
        raise InputError(f"folders must be a list, not {shown(folders)}")
    rows = _with_shipped(_read_all(folders), alone) if folders else [row for row in _shipped() if row.split == "test"]
    if not rows:
        raise InputError(f"{folders[0] if folders else BASELINES} holds no scores")
    rows.sort(key=lambda row: (row.task, row.split or "", row.seed or 0, row.order))
    sections = grouped(rows, lambda row: row.section)
    if len(rows) > _MOST_ROWS or len(sections) > _MOST_SECTIONS:
        raise InputError(f"a scoreboard holds up to {_MOST_ROWS} rows in {_MOST_SECTIONS} tables; give fewer folders")
    if baseline is not None:
        _take_differences(sections, one_line(str(baseline)))
    board = Scoreboard(rows, user_path(out))
    _write(board)
    return board


def _files_in(folder: FilePath) -> list[Path]:
    """A results file, the folder of a benchmark, or a folder that holds several of either."""
    path = user_path(folder)
    if not path.exists():
        raise InputError(f"there is no folder {folder}")
    if path.is_file():
        return [path]
    if (path / "benchmark.json").exists():
        found = list(path.glob(RESULTS_FILE))
    elif (path / "config.toml").exists() or (path / "sweep.json").exists():
        found = []
    else:
        inner = [file for file in path.glob(f"*/{RESULTS_FILE}") if file.with_name("benchmark.json").exists()]
        found = sorted(inner or path.glob("*.json"))
    if not found:
        raise InputError(f"{folder} holds no scores; give a folder that `alchemy benchmark TASK AGENT --out` wrote")
    return found


def _read(file: Path, is_shipped: bool = False) -> list[Row]:
    results, rows = read_scores(file), []
    source = _SHIPPED if is_shipped else str(file.parent if file.name == RESULTS_FILE else file)
    for name, entry in results["scores"].items():
        given = {"name": name, "task": results["task"], "source": source, "is_shipped": is_shipped, "difference": None}
        rows.append(parse(Row, entry | given, f"{file}: {shown(name)}"))
    for row in _clashing(rows):  # such as a row that a later one has displaced
        row.method = row.name.replace(f" at {row.budget}", "")
    return rows


def _shipped() -> list[Row]:
    return [row for file in sorted(BASELINES.glob("*.json")) for row in _read(file, is_shipped=True)]


def _read_all(folders: Sequence[FilePath]) -> list[Row]:
    """A row that several folders hold counts once. Other rows of one name are told apart by their folders."""
    found = [row for folder in folders for file in _files_in(folder) for row in _read(file)]
    rows = [first for first, *_ in grouped(found, lambda row: row.model_dump_json(exclude={"source"})).values()]
    for method, clashing in grouped(_clashing(rows), lambda row: row.method).items():
        sources = {row.source: Path(row.source).resolve().name for row in clashing}
        are_distinct = len(set(sources.values())) == len(sources)
        warnings.warn(
            f"{' and '.join(sources)} differ on {method}, so each keeps its own rows; to pool them as seeds, "
            "score them in one call of `alchemy benchmark`",
            stacklevel=3,
        )
        for row in rows:
            if row.method == method and row.source in sources:
                row.method += f" ({sources[row.source] if are_distinct else row.source})"
    if without := {row.label for row in rows if row.seed_scores is None}:
        warnings.warn(f"only the mean of the seeds was kept for {', '.join(sorted(without))}", stacklevel=3)
    return rows


def _clashing(rows: Sequence[Row]) -> list[Row]:
    places = grouped(rows, lambda row: (row.section, row.label))
    return [row for same in places.values() if len(same) > 1 for row in same]


def _with_shipped(rows: list[Row], alone: bool) -> list[Row]:
    """A reference that the user has scored too is not repeated."""
    sections, methods = grouped(rows, lambda row: row.section), {row.method for row in rows}
    published = {} if alone else grouped(_shipped(), lambda row: row.section)
    added = []
    for section, own in sections.items():
        if section not in published and Section(section.task, "test", None) in published:
            warnings.warn(f"no baselines are published for {section}; `--split test` has them", stacklevel=3)
        scored = [row.agent_names for row in own]
        added += [row for row in published.get(section, ()) if not (row.reference and row.agent_names in scored)]
    for row in added:
        # A curve's name holds in every panel, and a reference's only in its own.
        if row.method in ({each.method for each in sections[row.section]} if row.reference else methods):
            row.method += f" ({_SHIPPED})"
    return rows + added


def _take_differences(sections: dict[Section, list[Row]], name: str) -> None:
    """A method with several budgets is the baseline of the rows within each of them."""
    found = {
        section: [row for row in rows if name in (row.method, row.label, row.name) and not row.is_shipped]
        or [row for row in rows if name in (row.method, row.label)]
        or [row for row in rows if [name] == row.agent_names]
        for section, rows in sections.items()
    }
    if not any(found.values()):
        methods = dict.fromkeys(row.method for rows in sections.values() for row in rows)
        raise InputError(unknown("baseline", name, methods))
    for section, baselines in found.items():
        if len(methods := dict.fromkeys(row.method for row in baselines)) > 1:
            raise InputError(f"the baseline {shown(name)} may be {' or '.join(map(shown, methods))}; name one")
        if not baselines:
            warnings.warn(f"{name} has no score on {section}, so that table has no differences", stacklevel=3)
        for row in sections[section]:
            partners = baselines if len(baselines) == 1 else [each for each in baselines if each.budget == row.budget]
            if partners and row is not partners[0]:
                row.difference = row.minus(partners[0])


def _keys(row: Row) -> dict[str, Any]:
    return {"task": row.task, "split": row.split, "method": row.method, "budget": row.budget}


def _about(row: Row) -> dict[str, Any]:
    columns = {"group", "reference", "games", "steps", "positions", "cpu_seconds"}
    return row.model_dump(include=columns) | {"deals_seed": row.seed, "source": row.source}


def _difference(row: Row) -> dict[str, Any]:
    if row.difference is None:
        return {}
    baseline, _, value, low, high, is_paired = row.difference
    ends = {"difference_low": low, "difference_high": high}
    return {"baseline": baseline, "difference": value, **ends, "paired": is_paired}


def _write(board: Scoreboard) -> None:
    folder, tables, figure = board.folder, board.tables(), plot_curves(board.rows)
    is_earlier = (folder / "table.tex").is_file() and _HEADER.strip().encode() in (folder / "table.tex").read_bytes()
    if not is_earlier and (taken := [name for name in _FILES if (folder / name).exists()]):
        raise InputError(f"{folder} holds a {taken[0]} that is not a scoreboard's; name another folder with --out")
    with working_in(folder):
        write_text(folder / "table.tex", _HEADER + "\n".join(table.latex() for table in tables))
        write_text(folder / "table.md", "\n".join(table.markdown() for table in tables))
        write_csv(folder / "scores.csv", board.scores())
        write_csv(folder / "summary.csv", board.summary())
        save_figure(figure, folder, "curves")
