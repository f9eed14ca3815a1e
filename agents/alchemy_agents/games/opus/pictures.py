"""Charts of Opus games."""

from collections import defaultdict

import pandas as pd
from matplotlib.figure import Figure

from alchemy_agents.core.charts import new_chart
from alchemy_env.opus.game import Opus
from alchemy_env.render.canvas import drawable
from alchemy_env.render.words import title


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
