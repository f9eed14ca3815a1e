"""Charts for the tables of this package."""

import math
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from alchemy_agents.analysis.recipe_graph import draw_recipes
from alchemy_agents.core.storage import replacing
from alchemy_env.opus.game import Opus
from alchemy_env.render import words
from alchemy_env.render.canvas import drawable

Tables: TypeAlias = pd.DataFrame | Mapping[str, pd.DataFrame]  # one table, or one for each agent

_MARKERS = "os^Dv"
_CARD_COLUMNS = ("card", "character", "substance")  # their entries are names of cards, which are shown capitalised
_TITLE_LETTERS_AN_INCH, _TITLE_LINE_INCHES = 12, 0.2
_PANELS_A_ROW = 4
_BACKDROP = {"facecolor": "white", "linewidth": 0, "pad": 0.5}  # keeps lines from striking through a number
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


def new_chart(width: float = 7, height: float = 3.5, columns: int = 1) -> tuple[Figure, Any]:
    """A figure and its axes, in inches."""
    figure = Figure(figsize=(width, height), dpi=200, layout="constrained")
    return figure, figure.subplots(1, columns)


def save_figure(figure: Figure, folder: Path, name: str) -> None:
    """Write it as PDF, SVG and PNG. The same figure gives the same bytes."""
    with rc_context({"pdf.fonttype": 42, "svg.hashsalt": name}):  # publishers refuse the default Type 3 fonts
        for kind, metadata in _UNDATED.items():
            with replacing(folder / f"{name}.{kind}") as scratch:
                figure.savefig(scratch, format=kind, metadata=metadata, dpi=150)


def with_title(figure: Figure, title: str) -> Figure:
    """Put a title of any length above a figure, which grows to hold it. Its label keeps the title unbroken."""
    width = round(_TITLE_LETTERS_AN_INCH * figure.get_figwidth())
    lines = [line for paragraph in title.splitlines() for line in textwrap.wrap(drawable(paragraph), width)]
    if lines:
        figure.suptitle("\n".join(lines), x=0.01, ha="left", fontsize=10.5, parse_math=False)
        figure.set_figheight(figure.get_figheight() + _TITLE_LINE_INCHES * len(lines))
        figure.set_label(title)
    return figure


def _named(tables: Tables) -> Mapping[str, pd.DataFrame]:
    return {"": tables} if isinstance(tables, pd.DataFrame) else tables


def _readable(key: object, column: object) -> str:
    return words.title(str(key)) if column in _CARD_COLUMNS else str(key).replace("_", " ")


def _percent(share: float, _place: float) -> str:
    return f"{100 * share:zg}%"


def plot_intervals(
    tables: Tables,
    label: str,
    axes: Axes | None = None,
    *,
    reference: float | None = None,
    title: str = "",
    style: str = ".3g",
    sort: bool = True,
) -> Any:
    """Dots with interval bars, a line for each entry of a table's first column, sorted by the first table.

    Without `sort` the lines keep the tables' order. `style` is the format of the number beside each dot.
    """
    indexed = {name: table.set_index(table.columns[0]) for name, table in _named(tables).items()}
    ranked = [table.sort_values("value", ascending=False) if sort else table for table in indexed.values()]
    order = list(dict.fromkeys(key for table in ranked for key in table.index))[::-1]
    if axes is None:
        _, axes = new_chart(7.5, 0.6 + 0.3 * len(indexed) + len(order) * (0.1 + 0.15 * len(indexed)))
    for place, table in enumerate(indexed.values()):
        rows = table.reindex(order)
        heights = np.arange(len(order)) - 0.75 * (place - (len(indexed) - 1) / 2) / len(indexed)
        value, low, high = rows[["value", "low", "high"]].replace([np.inf, -np.inf], np.nan).to_numpy(float).T
        spread, marker = np.abs([value - low, high - value]), _MARKERS[place % len(_MARKERS)]
        colour = axes.errorbar(value, heights, xerr=spread, fmt=marker, markersize=4)[0].get_color()
        for side, end, arrow in ((np.inf, low, ">"), (-np.inf, high, "<")):  # a rating that has only a bound
            axes.plot(np.where(rows["value"] == side, end, np.nan), heights, arrow, color=colour, fillstyle="none")
        for number, *end in zip(value, np.fmax(value, high), heights, strict=True):
            beside: dict[str, Any] = {"xytext": (5, 0), "textcoords": "offset points", "va": "center"}
            axes.annotate(format(number, style), tuple(end), fontsize=8, color=colour, bbox=_BACKDROP, **beside)
    names = [drawable(_readable(key, ranked[0].index.name)) for key in order]
    axes.set_yticks(range(len(order)), names, parse_math=False)
    axes.set_xlabel(drawable(label), parse_math=False)
    axes.set_ylim(-0.6, len(order) - 0.4)
    axes.grid(axis="x", alpha=0.3)
    if style == ".0%":  # a share is judged by its distance from none
        axes.update_datalim([(0, 0)])
    axes.margins(x=0.06)
    axes.locator_params(axis="x", nbins=6)
    axes.spines[["top", "right"]].set_visible(False)
    if style.endswith("%"):
        axes.xaxis.set_major_formatter(_percent)
    if reference is not None:
        axes.axvline(reference, color="0.4", linewidth=1, linestyle="--")
    if len(indexed) > 1:
        for between in np.arange(1, len(order)) - 0.5:
            axes.axhline(between, color="0.88", linewidth=0.6)
        above: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": len(indexed)}
        for text in axes.legend(axes.containers, map(drawable, indexed), frameon=False, **above).get_texts():
            text.set_parse_math(False)
    return with_title(axes.figure, title)  # type: ignore[arg-type]


def plot_changes(tables: Tables, measure: str = "the win rate") -> Any:
    """The tables of `intervene`: what each trial did to its measure. The title names the largest clear change."""
    shown, titles = {}, []
    for name, table in _named(tables).items():
        points = 100 * table.set_index("trial")[["change", "change_low", "change_high"]].iloc[1:]
        shown[name] = points.set_axis(["value", "low", "high"], axis=1).reset_index()
        clear = shown[name].query("low > 0 or high < 0")
        largest = clear.loc[clear["value"].abs().nlargest(1).index]
        what = f"{measure} of {name}" if name else measure
        change = headline(largest, "“{high}”, by {high_value} points", "+.0f")
        titles.append(f"What changes {what} most is {change}." if len(clear) else f"No trial clearly changes {what}.")
    label = f"change in {measure}, in points"
    return plot_intervals(shown, label, reference=0, title="\n".join(titles), style="+z.0f", sort=False)


def plot_through_training(table: pd.DataFrame, title: str = "") -> Figure:
    """A panel for each behaviour of `behaviours.through_training`, with its interval as a band."""
    groups = table.groupby("behaviour", sort=False)
    rows = math.ceil(len(groups) / _PANELS_A_ROW)
    columns = math.ceil(len(groups) / rows)
    figure = Figure(figsize=(max(7.5, 2.2 * columns), 0.7 + 1.7 * rows), dpi=200, layout="constrained")
    for number, (name, points) in enumerate(groups, 1):
        axes = figure.add_subplot(rows, columns, number)
        axes.plot(points["steps"], points["value"], marker="o", markersize=3, clip_on=False)
        axes.fill_between(points["steps"], points["low"], points["high"], alpha=0.25, color="C0")
        axes.set_title(textwrap.fill(drawable(str(name)), 26), fontsize=9, parse_math=False)
        axes.set(xlim=(0, None), ylim=(0, None))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        axes.yaxis.set_major_formatter(_percent)
        axes.tick_params(labelsize=8)
        axes.grid(alpha=0.3)
    figure.supxlabel("training steps", fontsize=10)
    return with_title(figure, title)


def plot_grid(table: pd.DataFrame, title: str, style: str = ".0f", **colours: Any) -> Figure:
    """A heat map with its numbers. The names of the table's index and columns label the axes."""
    values = table.to_numpy(float)
    figure, axes = new_chart(max(7.5, 3 + 0.45 * len(table.columns)), 1.6 + 0.28 * len(table))
    image = axes.imshow(values, aspect="auto", **{"cmap": "Blues", "vmin": 0} | colours)
    for (row, column), value in np.ndenumerate(values):
        if np.isfinite(value) and (colours or format(value, style) != format(0, style)):
            is_dark = np.mean(image.to_rgba(value)[:3]) < 0.5
            ink = "white" if is_dark else "black"
            axes.text(column, row, format(value, style), ha="center", va="center", size=8, color=ink)
    rows, columns = ([drawable(str(name)) for name in names] for names in table.axes)
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if len(columns) > 4 else {}
    axes.set_xticks(range(len(columns)), columns, parse_math=False, **slant)
    axes.set_yticks(range(len(rows)), rows, parse_math=False)
    axes.set(xlabel=table.columns.name, ylabel=table.index.name)
    return with_title(figure, title)


def plot_matchups(matchups: pd.DataFrame, title: str = "Games won by the row against the column") -> Figure:
    """A square of win rates, the row's against the column."""
    table = matchups.rename(index=words.title, columns=words.title)
    table = table.rename_axis(index="character", columns="opponent's character")
    return plot_grid(table, title, ".0%", cmap="RdBu", vmin=-0.2, vmax=1.2)


def plot_recipe_graph(game: Opus, routes: pd.DataFrame, title: str = "") -> Figure:
    """Substances from the first made to the last. An arrow is as thick as the share in `routes` of its recipe."""
    used = dict(zip(routes["recipe"], routes["value"], strict=True))
    made = dict.fromkeys(game.cards.substance_names, 0.0)
    for each in game.productions:
        made[each.output] = max(made[each.output], used.get(each.name, 0))
    figure, axes = new_chart()
    draw_recipes(axes, game, used, made)
    axes.set_xlabel("Each box has the share of games in which its commonest recipe is used.", fontsize=9)
    return with_title(figure, title)


def plot_substances(game: Opus, shares: Mapping[str, float], agent: str) -> Figure:
    """The recipes, with each substance coloured by the share of games in which it is made."""
    figure, axes = new_chart()
    draw_recipes(axes, game, {step.name: 0.3 for step in game.shortest_plan()}, shares)
    return with_title(figure, f"Games in which {agent} makes each substance; a shortest plan is blue")


def headline(tables: Tables, sentence: str, style: str = ".1f", tie: str = "") -> str:
    """What `finding` prints, as text for a title. `tie` is the sentence for a table whose values are all alike.

    A sentence may give the table's name its place, as {name}.
    """
    lines = []
    for name, table in _named(tables).items():
        if table.empty:
            lines.append(f"{name}: nothing to report" if name else "Nothing to report")
            continue
        ranked, parts = table.sort_values("value", kind="stable"), {}
        for end, row in (("low", ranked.iloc[0]), ("high", ranked.iloc[-1])):
            parts[end] = _readable(row.iloc[0], table.columns[0])
            value, low, high = (format(row[key], style) for key in ("value", "low", "high"))
            parts[f"{end}_value"] = f"{value} ({low} to {high})" if pd.notna(row["low"]) else value
        chosen = tie if tie and table["value"].nunique() == 1 else sentence
        lines.append(f"{name}: " * bool(name and "{name}" not in chosen) + chosen.format(name=name, **parts))
    return "\n".join(lines)


def finding(tables: Tables, sentence: str, style: str = ".1f") -> None:
    """Print `sentence` for each table, with {high}, {low}, {high_value} and {low_value} from its extreme rows."""
    print(headline(tables, sentence, style))
