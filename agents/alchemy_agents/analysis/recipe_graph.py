"""Opus's recipes as a layered graph (Sugiyama, Tagawa and Toda, 1981), laid out by grandalf."""

import math
import textwrap
from collections.abc import Iterable, Mapping
from types import SimpleNamespace
from typing import Any, TypeAlias

from grandalf.graphs import Edge, Graph, Vertex
from grandalf.layouts import SugiyamaLayout
from matplotlib import colormaps
from matplotlib.patches import FancyArrowPatch, Rectangle
from matplotlib.path import Path

from alchemy_env.opus.game import Opus
from alchemy_env.render.canvas import drawable
from alchemy_env.render.words import title

Point: TypeAlias = tuple[float, float]
Arrow: TypeAlias = tuple[str, str]  # from an input to an output

# In points.
_LETTER, _BOX_HEIGHT, _GAP, _LAYER_GAP, _ARROWHEAD = 5.0, 22, 8, 17, 7


def draw_recipes(axes: Any, game: Opus, used: Mapping[str, float], made: Mapping[str, float]) -> None:
    """Draw on `axes`, and size its figure to fit. `used` has a share for each recipe, and `made` for each substance."""
    labels = {name: _two_lines(f"{drawable(title(name))} {made.get(name, 0):.0%}") for name in game.cards.build_order()}
    widths = {name: _LETTER * max(map(len, label.splitlines())) + _GAP for name, label in labels.items()}
    arrows: dict[Arrow, float] = {}
    for each in game.productions:
        for card in each.from_table:
            arrows[card, each.output] = max(arrows.get((card, each.output), 0), used.get(each.name, 0))
    places, paths = layered_layout(widths, arrows)
    for name, (x, y) in places.items():
        corner, colour = (x - widths[name] / 2, y - _BOX_HEIGHT / 2), colormaps["Greens"](0.5 * made.get(name, 0))
        axes.add_patch(Rectangle(corner, widths[name], _BOX_HEIGHT, facecolor=colour, edgecolor="0.5", zorder=3))
        weight = "bold" if name == game.options["goal"] else "normal"
        axes.text(x, y, labels[name], ha="center", va="center", size=8, weight=weight, parse_math=False)
    for arrow, share in arrows.items():
        line: dict[str, Any] = {"linewidth": 0.6 + 2 * share, "color": "C0" if share else "0.75", "zorder": 1 + share}
        axes.add_artist(FancyArrowPatch(path=Path(paths[arrow]), arrowstyle="-|>", mutation_scale=8, shrinkB=0, **line))
        axes.update_datalim(paths[arrow])
    axes.margins(0.01)
    axes.set(xticks=[], yticks=[], frame_on=False, aspect="equal")
    axes.invert_yaxis()
    axes.figure.set_size_inches(max(7.5, axes.dataLim.width / 68), 0.5 + axes.dataLim.height / 68)


def _two_lines(text: str) -> str:
    wraps = (textwrap.wrap(text, width, break_long_words=False) for width in range(1, len(text) + 1))
    return "\n".join(next(lines for lines in wraps if len(lines) <= 2))


def layered_layout(
    widths: Mapping[str, float], arrows: Iterable[Arrow]
) -> tuple[dict[str, Point], dict[Arrow, list[Point]]]:
    """Each box's centre, and each arrow's corners. An arrow gets a lane of its own in every layer that it passes."""
    vertices = {name: Vertex(name) for name in widths}
    for name, vertex in vertices.items():
        vertex.view = SimpleNamespace(w=widths[name], h=_BOX_HEIGHT)
    edges = {arrow: Edge(vertices[arrow[0]], vertices[arrow[1]]) for arrow in arrows}
    places: dict[str, Point] = {}
    paths, left = {}, 0.0
    for component in Graph(list(vertices.values()), list(edges.values())).C:
        layout = SugiyamaLayout(component)
        layout.xspace, layout.yspace, layout.dw, layout.dh = _GAP, _LAYER_GAP, 2, _BOX_HEIGHT
        layout.init_all(optimize=True)
        layout.draw(10)
        views = [vertex.view for layer in layout.layers for vertex in layer]
        shift = left - min(view.xy[0] - view.w / 2 for view in views)
        for view in views:
            view.xy = view.xy[0] + shift, view.xy[1]
        left = max(view.xy[0] + view.w / 2 for view in views) + _GAP
        places |= {vertex.data: vertex.view.xy for vertex in component.sV}
        for edge in component.sE:
            start, end = edge.v
            lanes = [vertex.view.xy for vertex in layout.ctrls.get(edge, {}).values() if vertex not in edge.v]
            paths[start.data, end.data] = _corners(start.view.xy, lanes, end.view.xy)
    return places, paths


def _corners(start: Point, lanes: list[Point], end: Point) -> list[Point]:
    """Straight through each layer, and sideways only between layers, where there are no boxes."""
    half = _BOX_HEIGHT / 2 if end[1] > start[1] else -_BOX_HEIGHT / 2  # recipes in a loop run upwards
    passes = [(x, y + side) for x, y in sorted(lanes, key=lambda lane: lane[1] * half) for side in (-half, half)]
    tip = end[1] - half
    return [(start[0], start[1] + half), *passes, (end[0], tip - math.copysign(_ARROWHEAD, half)), (end[0], tip)]
