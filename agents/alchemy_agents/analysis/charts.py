"""Charts for the tables of this package."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from alchemy_env.opus.game import Opus
from alchemy_env.render.canvas import drawable
from alchemy_env.render.words import title

_MARKERS = "os^Dv"


def new_chart(width: float = 7, height: float = 3.5, columns: int = 1) -> tuple[Figure, Any]:
    figure = Figure(figsize=(width, height), dpi=80, layout="constrained")
    return figure, figure.subplots(1, columns)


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
        spread = np.abs([rows["value"] - rows["low"], rows["high"] - rows["value"]])
        axes.errorbar(
            rows["value"], heights, xerr=spread, fmt=_MARKERS[place % len(_MARKERS)], markersize=4, label=name
        )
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
    figure, axes = new_chart(6, 5)
    axes.imshow(matchups.to_numpy(float), cmap="RdBu", vmin=-0.2, vmax=1.2)
    for (row, column), rate in np.ndenumerate(matchups.to_numpy(float)):
        if np.isfinite(rate):
            axes.text(column, row, f"{100 * rate:.0f}", ha="center", va="center")
    axes.set_xticks(range(len(matchups.columns)), map(title, matchups.columns), rotation=40, ha="right")
    axes.set_yticks(range(len(matchups)), map(title, matchups.index))
    axes.set_title("Games won by the row against the column (%)")
    return figure


def plot_recipe_graph(game: Opus, routes: pd.DataFrame) -> Figure:
    """Substances from the first made to the last. An arrow is as thick as the share of winners who used it."""
    used = dict(zip(routes["recipe"], routes["value"], strict=True))
    depth: dict[str, int] = {}
    for name in game.cards.build_order():
        inputs = [depth.get(card, 0) for each in game.productions if each.output == name for card in each.from_table]
        depth[name] = 1 + max(inputs, default=-1)
    levels = defaultdict(list)
    for name, level in depth.items():
        levels[level].append(name)
    # Single substances zigzag, so that an arrow that skips levels does not run through them.
    places = {
        name: ((index + 0.5) / len(names) if len(names) > 1 else 0.3 + 0.4 * (level % 2), -level)
        for level, names in levels.items()
        for index, name in enumerate(names)
    }
    figure, axes = new_chart(9, 1 + 0.52 * len(levels))
    made = {each.output for each in game.productions if used.get(each.name, 0) > 0.5}
    boxes = {}
    for name, place in places.items():
        box = {"boxstyle": "round", "facecolor": "#e2f0d5" if name in made else "white", "edgecolor": "0.5"}
        weight = "bold" if name in made else "normal"
        boxes[name] = axes.text(
            *place, drawable(title(name)), ha="center", va="center", fontsize=9, weight=weight, bbox=box, zorder=3
        )
    for each in game.productions:
        share = used.get(each.name, 0)
        for card in each.from_table:
            style = {
                "arrowstyle": "->",
                "connectionstyle": "arc3,rad=0.12",
                "linewidth": 0.6 + 2.4 * share,
                "color": "C0" if share else "0.75",
            }
            ends = {"patchA": boxes[card].get_bbox_patch(), "patchB": boxes[each.output].get_bbox_patch()}
            axes.annotate("", places[each.output], places[card], arrowprops=style | ends, zorder=2 if share else 1)
    axes.set(xlim=(0, 1), ylim=(0.5 - len(levels), 0.5))
    axes.axis("off")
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
            words[f"{end}_value"] = f"{row['value']:{style}} ({row['low']:{style}} to {row['high']:{style}})"
        print(f"{name}: " * bool(name) + sentence.format(**words))
