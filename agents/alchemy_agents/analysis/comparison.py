"""Figures of several runs, grouped by seed, and their chart."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import stdtrit

_MAX_OPPONENTS = 3


def across_seeds(frame: pd.DataFrame, keys: list[str], value: str) -> pd.DataFrame:
    """The mean of `value` at each number of steps, with Student's 95% interval. A lone run keeps its own interval."""
    summary = frame.groupby([*keys, "steps"]).agg(
        mean=(value, "mean"), low=("low", "first"), high=("high", "first"), seeds=(value, "size"), error=(value, "sem")
    )
    several = summary["seeds"] > 1
    half = stdtrit(np.maximum(summary["seeds"] - 1, 1), 0.975) * summary.pop("error").astype(float)
    summary["low"], summary["high"] = (
        summary["low"].mask(several, summary["mean"] - half),
        summary["high"].mask(several, summary["mean"] + half),
    )
    if value == "win_rate":
        summary[["low", "high"]] = summary[["low", "high"]].clip(0, 1)
    return summary.rename(columns={"mean": value}).reset_index()


def plot_comparison(ratings: pd.DataFrame, groups: pd.DataFrame, curves: pd.DataFrame) -> Figure:
    """The ratings of the kept weights, and beside them the win rates during training."""
    opponents, names = list(curves["opponent"].unique()[:_MAX_OPPONENTS]), list(groups["group"].unique())
    figure = Figure(figsize=(4.4 * (1 + len(opponents)), 3.9 + 0.22 * len(names)), layout="constrained")
    elo, *others = figure.subplots(1, 1 + len(opponents), squeeze=False)[0]
    _draw(elo, groups, "elo", 1, names)
    for baseline in ratings[ratings["steps"].isna()].to_dict("records"):
        elo.axhline(baseline["elo"], color="0.4", linestyle=":", linewidth=1)
        elo.text(
            0.99,
            baseline["elo"],
            baseline["agent"],
            transform=elo.get_yaxis_transform(),
            ha="right",
            va="bottom",
            parse_math=False,
        )
    elo.set(ylabel="Elo", title="Kept weights")
    for axes, opponent in zip(others, opponents, strict=True):
        _draw(axes, curves[curves["opponent"] == opponent], "win_rate", 100, names)
        axes.set(ylabel="games won (%)", ylim=(-2, 102))
        axes.set_title(f"Against {opponent}", parse_math=False)
    seeds = groups.groupby("group")["seeds"].max()
    labels = [f"{name} ({seeds[name]} seed{'s' * int(seeds[name] > 1)})" for name in names]
    for text in figure.legend(elo.lines[: len(names)], labels, loc="outside lower center", frameon=False).get_texts():
        text.set_parse_math(False)
    return figure


def _draw(axes: Any, frame: pd.DataFrame, value: str, scale: float, names: list[str]) -> None:
    for index, name in enumerate(names):
        points = frame[frame["group"] == name]
        steps, colour = points["steps"].to_numpy(float) / 1e6, f"C{index}"
        axes.plot(steps, scale * points[value], color=colour, marker="os^vD"[index % 5], markersize=4)
        axes.fill_between(steps, scale * points["low"], scale * points["high"], color=colour, alpha=0.15, linewidth=0)
    axes.set_xlabel("million steps")
    axes.grid(alpha=0.3)
