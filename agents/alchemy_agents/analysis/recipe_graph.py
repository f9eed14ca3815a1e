"""Charts of Opus games."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from alchemy_agents.core.charts import new_chart
from alchemy_env.opus.game import Opus
from alchemy_env.render.canvas import drawable
from alchemy_env.render.words import title


def plot_recipe_graph(game: Opus, routes: pd.DataFrame) -> Figure:
    """Substances from the first made to the last. An arrow is as thick as the share of winners who used it."""
    used = dict(zip(routes["recipe"], routes["value"], strict=True))
    made = {each.output for each in game.productions if used.get(each.name, 0) > 0.5}
    return _recipe_graph(game, used, dict.fromkeys(made, "#e2f0d5"), {})[0]


def plot_substances(game: Opus, shares: Mapping[str, float], agent: str) -> Figure:
    """The recipes, with each substance coloured by the share of games in which it is made."""
    colours = {name: colormaps["Greens"](0.6 * share) for name, share in shares.items() if share}
    notes = {name: f" {share:.0%}" for name, share in shares.items()}
    figure, axes = _recipe_graph(game, {step.name: 0.3 for step in game.shortest_plan()}, colours, notes)
    axes.set_title(drawable(f"Games in which {agent} makes each substance; a shortest plan is blue"), parse_math=False)
    return figure


def _recipe_graph(
    game: Opus, used: Mapping[str, float], colours: Mapping[str, Any], notes: Mapping[str, str]
) -> tuple[Figure, Any]:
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
    boxes = {}
    for name, place in places.items():
        box = {"boxstyle": "round", "facecolor": colours.get(name, "white"), "edgecolor": "0.5"}
        label, weight = drawable(title(name)) + notes.get(name, ""), "bold" if name in colours else "normal"
        boxes[name] = axes.text(*place, label, ha="center", va="center", fontsize=9, weight=weight, bbox=box, zorder=3)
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
    return figure, axes
