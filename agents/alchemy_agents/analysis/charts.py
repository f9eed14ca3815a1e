"""Charts for the tables of this package."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from alchemy_agents.analysis.recipe_graph import plot_recipe_graph
from alchemy_agents.core.charts import new_chart
from alchemy_env.render.canvas import drawable
from alchemy_env.render.words import title

__all__ = [
    "finding",
    "new_chart",
    "plot_changes",
    "plot_intervals",
    "plot_matchups",
    "plot_recipe_graph",
    "plot_through_training",
]

_MARKERS = "os^Dv"


def plot_intervals(
    tables: pd.DataFrame | Mapping[str, pd.DataFrame],
    label: str,
    axes: Axes | None = None,
    *,
    reference: float | None = None,
) -> Any:
    """Dots with interval bars, a line for each entry of a table's first column, sorted by the first table."""
    named = {"": tables} if isinstance(tables, pd.DataFrame) else tables
    indexed = {name: table.set_index(table.columns[0]) for name, table in named.items()}
    order = list(dict.fromkeys(key for table in indexed.values() for key in table.sort_values("value").index))
    if axes is None:
        _, axes = new_chart(height=1.1 + len(order) * (0.14 + 0.07 * len(named)))
    for place, (name, table) in enumerate(indexed.items()):
        rows, heights = table.reindex(order), np.arange(len(order)) - 0.22 * (place - (len(named) - 1) / 2)
        value, low, high = rows[["value", "low", "high"]].replace([np.inf, -np.inf], np.nan).to_numpy(float).T
        spread, marker = np.abs([value - low, high - value]), _MARKERS[place % len(_MARKERS)]
        colour = axes.errorbar(value, heights, xerr=spread, fmt=marker, markersize=4, label=name)[0].get_color()
        for side, end, arrow in ((np.inf, low, ">"), (-np.inf, high, "<")):  # a rating that has only a bound
            axes.plot(np.where(rows["value"] == side, end, np.nan), heights, arrow, color=colour, fillstyle="none")
    axes.set_yticks(range(len(order)), [drawable(str(key).replace("_", " ")) for key in order], parse_math=False)
    axes.set_xlabel(label)
    axes.margins(y=0.5 / max(1, len(order)))
    axes.grid(alpha=0.3)
    if reference is not None:
        axes.axvline(reference, color="0.4", linewidth=1, linestyle="--")
    if len(named) > 1:
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=len(named), frameon=False)
    return axes.figure


def plot_changes(tables: pd.DataFrame | Mapping[str, pd.DataFrame]) -> Any:
    """The tables of `intervene`: what each trial did to the win rate. A bar that crosses 0 is no difference."""

    def changes(table: pd.DataFrame) -> pd.DataFrame:
        points = 100 * table.set_index("trial")[["change", "change_low", "change_high"]].iloc[1:]
        return points.set_axis(["value", "low", "high"], axis=1).reset_index()

    named = {"": tables} if isinstance(tables, pd.DataFrame) else tables
    shown = {name: changes(table) for name, table in named.items()}
    return plot_intervals(shown, "change in the win rate, in points", reference=0)


def plot_through_training(table: pd.DataFrame) -> Figure:
    """A panel for each behaviour of `behaviours.through_training`, with its interval as a band."""
    groups = table.groupby("behaviour", sort=False)
    figure, panels = new_chart(1 + 2.1 * len(groups), 2.6, len(groups))
    for axes, (name, rows) in zip(np.atleast_1d(panels), groups, strict=True):
        axes.plot(rows["steps"] / 1e6, rows["value"], marker="o", markersize=3)
        axes.fill_between(rows["steps"] / 1e6, rows["low"], rows["high"], alpha=0.25)
        axes.set_title(drawable(str(name)), fontsize=10, parse_math=False)
        axes.set(xlabel="million steps", xlim=(0, None), ylim=(0, None))
        axes.grid(alpha=0.3)
    return figure


def plot_matchups(matchups: pd.DataFrame) -> Figure:
    """A square of win rates, the row's against the column."""
    figure, axes = new_chart(6, 5)
    axes.imshow(matchups.to_numpy(float), cmap="RdBu", vmin=-0.2, vmax=1.2)
    for (row, column), rate in np.ndenumerate(matchups.to_numpy(float)):
        if np.isfinite(rate):
            axes.text(column, row, f"{100 * rate:.0f}", ha="center", va="center")
    axes.set_xticks(range(len(matchups.columns)), map(title, matchups.columns), rotation=40, ha="right")
    axes.set_yticks(range(len(matchups)), map(title, matchups.index))
    axes.set_title("Games won by the row against the column (%)")
    return figure


def finding(tables: pd.DataFrame | Mapping[str, pd.DataFrame], sentence: str, style: str = ".1f") -> None:
    """Print `sentence` for each table, with {high}, {low}, {high_value} and {low_value} from its extreme rows."""
    for name, table in ({"": tables} if isinstance(tables, pd.DataFrame) else tables).items():
        if table.empty:
            print(f"{name}: nothing to report" if name else "Nothing to report")
            continue
        ranked, words = table.sort_values("value"), {}
        for end, row in (("low", ranked.iloc[0]), ("high", ranked.iloc[-1])):
            words[end] = str(row.iloc[0]).replace("_", " ")
            interval = f" ({row['low']:{style}} to {row['high']:{style}})" if pd.notna(row["low"]) else ""
            words[f"{end}_value"] = f"{row['value']:{style}}{interval}"
        print(f"{name}: " * bool(name) + sentence.format(**words))
