"""Tables and progress bars."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)
from rich.table import Table
from rich.text import Text

from alchemy_agents.studies.workers import StudyError

_SHARES = (
    "win_rate",
    "win_rate_iqm",
    "truncated",
    "forfeits",
    "share",
    "nash_weight",
    "nash_average",
    "alpha_rank",
    "weight",
)


def print_table(frame: pd.DataFrame, title: str, percent: bool = False) -> None:
    """`low` and `high` become one interval, in the unit of the column before them.

    With `percent` it is a matrix of shares, whose headings are people's own names and stay as they are.
    """
    interval = () if percent else ("low", "high")
    formats, unit = {}, ".3f"
    for name in frame.columns:
        if name not in interval:
            unit = ".1%" if percent or name in _SHARES else ".0f" if name == "elo" else ".3f"
        formats[name] = unit

    def cell(name: str, value: Any) -> str:
        if isinstance(value, float):
            return format(value, formats[name]) if math.isfinite(value) else ""
        return "".join(char for char in str(value) if char.isprintable())

    names = [name for name in frame.columns if name not in interval[1:]]
    table = Table(title=Text(title), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for name in names:
        heading = cell(name, name) if percent else "95% interval" if name == "low" else name.replace("_", " ")
        table.add_column(Text(heading), justify="right" if frame[name].dtype.kind in "fi" else "left", overflow="fold")
    for row in frame.to_dict("records"):
        cells = {name: cell(str(name), value) for name, value in row.items()}
        if interval and "low" in cells:
            low, high = cells["low"], cells["high"]
            cells["low"] = (
                f"{low} to {high}" if low and high else f"at least {low}" if low else high and f"at most {high}"
            )
        table.add_row(*(Text(cells[name]) for name in names))
    console = Console()
    Console(width=console.width if console.is_terminal else 200).print(table)


@contextmanager
def showing_failures(show: Callable[[Any], None]) -> Iterator[None]:
    """If some of a study's tasks fail, `show` what the others found and list the failures, before the error."""
    try:
        yield
    except StudyError as error:
        if error.partial is not None:
            show(error.partial)
        errors = list(map(str, error.failures.values()))
        print_table(pd.DataFrame({"task": list(error.failures), "error": errors}), "Failed")
        raise


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[..., None]]:
    """Yields `report(done, total, note)`. Away from a terminal it prints a line at every tenth."""
    console = Console(stderr=True)
    columns = TextColumn(label), BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TimeRemainingColumn()
    bar = Progress(*columns, TextColumn("{task.description}", markup=False), console=console)
    task, tenths = bar.add_task("", total=None), 0

    def report(done: int, total: int, note: str | None = None) -> None:
        nonlocal tenths
        bar.update(task, completed=done, total=total, description=note)
        if console.is_terminal:
            bar.start()  # not before, so that an error in the settings stands alone
        elif (reached := min(10, 10 * done // total)) > tenths:
            tenths = reached
            console.print(Text(f"{label} {min(1, done / total):.0%} {bar.tasks[0].description}"), soft_wrap=True)

    try:
        yield report
    finally:
        if bar.live.is_started:
            bar.stop()
