"""The scoreboard's figure: each method's score by what its training cost, in a panel for each task and split."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from alchemy_agents.analysis.scoreboard.rows import Row, grouped
from alchemy_agents.analysis.scoreboard.tables import GROUP_TITLES, count, marked
from alchemy_env.render.canvas import drawable

_LINES: dict[str, Any] = {"model-free": "-", "simulator": "--", "assisted": ":"}
_MARKERS = "osD^vPX"
_COLOURS = [colormaps["tab10"](index) for index in (3, 0, 2, 1, 4, 9, 5, 6, 8)]  # grey is for the references
_LEGEND_LINE_INCHES, _LEGEND_HANDLE_INCHES, _LEGEND_LETTER_INCHES = 0.16, 0.6, 0.06
_LABELS_A_PANEL = 16  # so many references' names fit above each other
_DODGE = 0.035  # decades between the methods at one cost, so that their bars stand apart


def plot_curves(rows: Sequence[Row]) -> Figure:
    """Dots are seeds, bars are 95% intervals, and references are level lines. It is as wide as a page of a paper."""
    sections = grouped(rows, lambda row: row.section)
    columns = min(2, len(sections))
    lines = math.ceil(len(sections) / columns)
    learners = sorted((row for row in rows if not row.reference), key=lambda row: row.is_shipped)
    styles = {
        method: {
            "color": _COLOURS[number % len(_COLOURS)],
            "marker": _MARKERS[number % len(_MARKERS)],
            "markersize": 4,
            "linewidth": 1 if row.is_shipped else 1.8,
        }
        for number, (method, (row, *_)) in enumerate(grouped(learners, lambda row: row.method).items())
    }
    legend = _legend(learners, styles, rows)
    width, height = (7, 2.6 * lines) if columns > 1 else (5.5, 3.3)
    texts = [line for text in legend.values() for line in text.splitlines()]
    across = int(width / (_LEGEND_HANDLE_INCHES + _LEGEND_LETTER_INCHES * max(map(len, texts), default=0)))
    figure = Figure(figsize=(width, height + _LEGEND_LINE_INCHES * (len(texts) / across + 1)), layout="constrained")
    for number, (section, own) in enumerate(sections.items(), 1):
        axes = figure.add_subplot(lines, columns, number)
        top = min(100, 10 * math.ceil(max(row.high for row in own) / 10 + 0.2))
        axes.set_ylim(-0.03 * top, 1.02 * top)
        _draw_methods(axes, [row for row in own if not row.reference], styles)
        _draw_references(axes, [row for row in own if row.reference], top)
        axes.set_title(str(section), fontsize=9)
        axes.set_ylabel("score", fontsize=8)
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
    if legend:
        below: dict[str, Any] = {"loc": "outside lower center", "ncols": across, "handlelength": 3, "frameon": False}
        for text in figure.legend(list(legend), list(legend.values()), fontsize=7.5, **below).get_texts():
            text.set_parse_math(False)
    return figure


def _legend(learners: Sequence[Row], styles: dict[str, dict[str, Any]], rows: Sequence[Row]) -> dict[Line2D, str]:
    """A method has a colour and a marker, and a group has a kind of line."""
    legend = {
        Line2D([], [], linestyle=_LINES[row.group], **styles[method]): textwrap.fill(drawable(marked(row, rows)), 30)
        for method, (row, *_) in grouped(learners, lambda row: row.method).items()
    }
    groups = [group for group in _LINES if any(row.group == group for row in learners)]
    for group in groups if len(groups) > 1 else ():
        legend[Line2D([], [], color="black", linewidth=1, linestyle=_LINES[group])] = GROUP_TITLES[group]
    if any(row.unranked for row in learners):
        legend[Line2D([], [], color="black", linestyle="", marker="o", markersize=4, fillstyle="none")] = "not ranked"
    return legend


def _draw_methods(axes: Axes, rows: Sequence[Row], styles: dict[str, dict[str, Any]]) -> None:
    """The axis counts decades. Rows of unknown cost stand in a place of their own, after the last."""
    costs = [math.log10(row.positions) for row in rows if row.positions]
    decades = range(round(min(costs)), round(max(costs)) + 1) if costs else range(0)
    ticks = {decade: count(10**decade) for decade in decades}
    if len(costs) < len(rows):
        ticks[decades.stop] = "unknown"
    curves = grouped(sorted(rows, key=lambda row: list(styles).index(row.method)), lambda row: (row.method, row.group))
    for number, ((method, group), own) in enumerate(curves.items()):
        style, shift = styles[method], min(_DODGE, 0.4 / len(curves)) * (number - (len(curves) - 1) / 2)
        known = sorted((math.log10(row.positions) + shift, row.score) for row in own if row.positions)
        axes.plot(*np.reshape(known, (-1, 2)).T, linestyle=_LINES[group], markevery=[], **style)
        for row in own:
            x = shift + (math.log10(row.positions) if row.positions else decades.stop)
            seeds = row.seed_scores or []
            axes.vlines(x, row.low, row.high, color=style["color"], linewidth=0.7)
            axes.scatter([x] * len(seeds), seeds, 7, color=style["color"], alpha=0.45, linewidths=0)
            face = "white" if row.unranked else style["color"]
            axes.plot(x, row.score, **style, markerfacecolor=face, markeredgewidth=0.7, zorder=3)
    axes.set_xticks(list(ticks), list(ticks.values()))
    if ticks:
        axes.set_xlim(min([*costs, *ticks]) - 0.3, max([*costs, *ticks]) + 0.3)
        only_steps = all(row.group == "model-free" for row in rows)
        axes.set_xlabel("environment steps" if only_steps else "environment steps or positions", fontsize=8)


def _draw_references(axes: Axes, rows: Sequence[Row], top: float) -> None:
    """Names are pushed apart, upward first and then down from the top."""
    rows = sorted(rows, key=lambda row: row.score)
    places = max(_LABELS_A_PANEL, len(rows))
    steps = np.arange(len(rows)) * top / places
    heights = np.minimum(np.maximum.accumulate([row.score for row in rows] - steps), top - steps[-1:]) + steps
    edge = axes.get_yaxis_transform()
    for row, height in zip(rows, heights, strict=True):
        axes.plot([0, 1, 1.04], [row.score, row.score, height], "0.7", lw=0.6, transform=edge, clip_on=False, zorder=0)
        name = drawable(row.method if len(row.method) <= 24 else f"{row.method[:11]}…{row.method[-12:]}")
        size = 7 * _LABELS_A_PANEL / places
        axes.text(1.05, height, name, size=size, color="0.35", va="center", transform=edge, parse_math=False)
