"""Figures of several runs, grouped by seed, and their charts."""

import os
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from alchemy_agents.core.statistics import seeds_interval

AXES = {"steps": (1e6, "million steps"), "seconds": (1, "seconds of training")}  # each with its unit and label
_MAX_OPPONENTS = 3
_MOST_LABELLED = 16


def across_seeds(frame: pd.DataFrame, keys: list[str], value: str) -> pd.DataFrame:
    """The mean "elo" or "win_rate" at each number of steps, with an interval if there are several seeds.

    Runs with one seed count once.
    """
    rows, figures = [], [value, "low", "high", "seconds"]
    for key, runs in frame.groupby([*keys, "steps"]):
        seeds = runs.groupby("seed")[figures].mean()
        values, low, high, seconds = seeds.to_numpy().T
        if np.isfinite(values).all():
            bounds = (-np.inf, np.inf) if value == "elo" else (0, 1)
            ends = seeds_interval(values, seeds[["low", "high"]], bounds, same_deals=value == "elo")
        else:  # some have only a bound, so the group can have no more
            ends = _bound(low), -_bound(-high)
        rows.append((*key, sum(values.tolist()) / len(seeds), *ends, len(seeds), seconds.mean()))
    return pd.DataFrame(rows, columns=[*keys, "steps", value, "low", "high", "seeds", "seconds"])


def _bound(lows: Any) -> float:
    if len(lows) > 1 and not np.isfinite(lows).all():
        return -np.inf
    return seeds_interval(lows, np.transpose([lows, lows]))[0]


def plot_comparison(ratings: pd.DataFrame, curves: pd.DataFrame, x: str = "steps") -> Figure:
    """The ratings of the kept weights, and beside them the win rates during training. Both have a row for each run."""
    kept, baselines = ratings.dropna(subset="run"), ratings[ratings["run"].isna()]
    opponents, seeds = list(curves["opponent"].unique()[:_MAX_OPPONENTS]), kept.groupby("group")["seed"].nunique()
    names = list(seeds.index)
    figure = Figure(figsize=(4.4 * (1 + len(opponents)), 3.9 + 0.22 * len(names)), layout="constrained")
    elo, *others = figure.subplots(1, 1 + len(opponents), squeeze=False)[0]
    lines = _draw(elo, kept, x, "elo", 1, names)
    for baseline in baselines[np.isfinite(baselines["elo"])].to_dict("records"):
        elo.axhline(baseline["elo"], color="0.4", linestyle=":", linewidth=1)
        place = {"transform": elo.get_yaxis_transform(), "ha": "right", "va": "bottom"}
        elo.text(0.99, baseline["elo"], baseline["agent"], parse_math=False, **place)
    has_bounds = np.isinf(kept["elo"]).any()
    elo.set(ylabel="Elo", ymargin=0.1, title="Kept weights" + " (△ at least, ▽ at most)" * bool(has_bounds))
    for axes, opponent in zip(others, opponents, strict=True):
        _draw(axes, curves[curves["opponent"] == opponent], x, "win_rate", 100, names)
        axes.set(ylabel="games won (%)", ylim=(-2, 102))
        axes.set_title(f"Against {opponent}", parse_math=False)
    labels = [
        f"{name} ({f'{count} seeds' if count > 1 else '1 seed; bars for its deals'})" for name, count in seeds.items()
    ]
    for text in figure.legend(lines, labels, loc="outside lower center", frameon=False).get_texts():
        text.set_parse_math(False)
    return figure


def _draw(axes: Any, runs: pd.DataFrame, x: str, value: str, scale: float, names: list[str]) -> list[Any]:
    (unit, label), lines = AXES[x], []
    for index, name in enumerate(names):
        own, colour = runs[runs["group"] == name], f"C{index}"
        is_lone = own["seed"].nunique() == 1
        points = own.drop_duplicates("steps") if is_lone else across_seeds(own, [], value)
        at, (middle, low, high) = (
            points[x].to_numpy(float) / unit,
            scale * points[[value, "low", "high"]].to_numpy(float).T,
        )
        lines += axes.plot(at, middle, color=colour, marker="osDPX"[index % 5], markersize=4)
        shown = np.isfinite(low) & np.isfinite(high)
        if is_lone:
            axes.vlines(at[shown], low[shown], high[shown], color=colour, alpha=0.5, linewidth=1)
        else:
            axes.fill_between(at, low, high, where=shown, color=colour, alpha=0.15, linewidth=0)
        for side, end, marker in ((np.inf, low, "^"), (-np.inf, high, "v")):
            axes.plot(at[middle == side], end[middle == side], marker, color=colour, fillstyle="none")
    axes.set_xlabel(label)
    axes.grid(alpha=0.3)
    return lines


def plot_crossplay(rates: pd.DataFrame, truncated: pd.DataFrame, seats: int) -> Figure:
    """A square of win rates, white where the row wins its even share."""
    size, values = 3.5 + 0.35 * min(len(rates), 30), rates.to_numpy(float)
    folders = {os.path.dirname(name) for name in rates.index}
    names = [os.path.basename(name) if len(folders) == 1 else name for name in rates.index]
    figure = Figure(figsize=(size + 1, size), layout="constrained")
    axes = figure.subplots()
    shades = np.interp(values, [0, 1 / seats, 1], [0, 0.5, 1])
    axes.pcolormesh(*[range(len(names))] * 2, shades, cmap="RdBu", vmin=-0.4, vmax=1.4, edgecolor="white")
    axes.invert_yaxis()
    axes.set_aspect("equal")
    for (row, column), rate in np.ndenumerate(values) if len(rates) <= _MOST_LABELLED else ():
        cut = truncated.to_numpy(float)[row, column]
        label = "" if np.isnan(rate) else f"{100 * rate:.0f}" + f"\n({100 * cut:.0f})" * bool(cut)
        axes.text(column, row, label, ha="center", va="center")
    axes.set_xticks(range(len(names)), names, rotation=40, ha="right", parse_math=False)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set_title(
        "Games won by the row against the column (%)"
        + "\nIn brackets, those truncated" * bool(truncated.any(axis=None))
    )
    return figure
