"""Rewrites the tables between <!-- table NAME --> and <!-- end --> in these pages. `--pictures` films the games too."""

import math
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from alchemy_agents import make_agent
from alchemy_env import AlchemyEnv, make_game
from alchemy_env.duel.text import ABILITIES, effect

DOCS = Path(__file__).parent
RESULTS = DOCS.parent / "experiments" / "results"
DUEL, OPUS = make_game("duel"), make_game("opus")


def ids(part):
    return str(part.start) if part.stop == part.start + 1 else f"{part.start}–{part.stop - 1}"


def observation(game):
    yield "part", "entries", "shape", "meaning"
    for part in game.observation.parts:
        yield f"`{part.name}`", ids(game.observation.slices[part.name]), " × ".join(map(str, part.shape)), part.meaning


def actions(game):
    yield "kind", "ids", "names"
    for kind, part in game.action_layout.items():
        names = game.action_names[part]
        yield f"`{kind}`", ids(part), " … ".join(f"`{name}`" for name in dict.fromkeys([names[0], names[-1]]))


def facts(game, seats, rewards, limit):
    name, size, count = game.id, game.observation.size, len(game.action_names)
    space = game.observation.space()
    yield "", f"`{name}`"
    yield "Import", f"`from alchemy_env import {name}`"
    yield "Id", f'`pettingzoo.make("aec", "alchemy/{game.name}-v{game.version}")`'
    yield "Agents", seats
    yield "Action space", f"`Discrete({count})`, with a mask"
    yield (
        "Observation space",
        f"`Dict` of `observation`, shape `({size},)`, and `action_mask`, shape `({count},)`; int8",
    )
    yield "Observation values", f"{space.low.min()} to {space.high.max()}".replace("-", "−")
    yield "Full state", f"shape `({game.full_state.size},)`"
    yield "Rewards", rewards
    yield "Limit", limit


def duel_cards():
    def cell(listed, drop=""):
        return "<br>".join(effect(action).removeprefix(drop) + " †" * action.printed for action in listed or ())

    yield "card", "the character", "top", "bottom", "transmutes"
    yield "default", "", "", "", cell(DUEL.cards.transmutes, "transmute ")
    for card in DUEL.cards.cards:
        ends = cell(card.top), cell(card.bottom)
        yield f"`{card.character}`", ABILITIES[card.character], *ends, cell(card.transmutes, "transmute ")


def opus_goals():
    yield "productions", "goals"
    lengths = {goal: len(OPUS.replace(goal=goal).shortest_plan()) for goal in OPUS.cards.substance_names}
    for length in sorted(set(lengths.values())):
        yield str(length), ", ".join(f"`{goal}`" for goal in lengths if lengths[goal] == length)


def result_cell(row, name):
    value = row[name]
    if f"{name}_low" in row:
        low, high = row[f"{name}_low"], row[f"{name}_high"]
        if name == "Elo" and not math.isfinite(value):
            return (f"at least {low:,.0f}" if value > 0 else f"at most {high:,.0f}").replace("-", "−")
        if style := {"Elo": ",.0f", "mean return": ".2f"}.get(name):
            return f"{value:{style}} ({low:{style}} to {high:{style}})".replace("-", "−")
        return f"{value:.1%} ({100 * low:.1f}–{100 * high:.1f})"
    if name.startswith(("truncated", "par", "mean chance")):
        return f"{value:.1%}"
    if isinstance(value, str):
        text = value.removeprefix("'")  # which keeps a spreadsheet from reading a flag as a formula
        return f"`{text}`" if text and name in ("agent", "rival", "options", "flags", "setting", "script") else text
    return f"{value:,.10g}"


def results(path):
    """A file of experiments/measure.py, with a caption for what all rows share. The processor goes with times."""
    table = pd.read_csv(path, keep_default_na=False).rename(columns={"cpu": "processor"})
    hidden = ("format",) if table.columns.str.contains("CPU").any() else ("format", "processor")
    names = [name for name in table if name not in hidden and not name.endswith(("_low", "_high"))]
    cells = pd.DataFrame({name: result_cell(row, name) for name in names} for row in table.to_dict("records"))
    shared = [name for name in names if len(cells) > 1 and f"{name}_low" not in table and cells[name].nunique() == 1]
    caption = "; ".join([f"`{path.stem}`", *(f"{name}: {cells[name][0]}" for name in shared)])
    cells = cells.drop(columns=shared)
    return f"{markdown([cells.columns, *cells.to_numpy()])}\n{caption}.\n"


def markdown(rows):
    head, *body = rows
    return "".join(f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *body))


TABLES = {
    "duel facts": lambda: facts(
        DUEL,
        "`player_0` and `player_1`, in turns",
        "+1 for the winner and −1 for the loser, at the end",
        f"truncated after {DUEL.options['max_turns']} turns, with 0 for both",
    ),
    "opus facts": lambda: facts(
        OPUS,
        "`player_0` up to `player_7`, in turns; the shapes below are for two",
        "+1 for the winner and −1/(players − 1) for each loser, at the end",
        f"truncated after {OPUS.options['max_rounds']:,} rounds, with 0 for all",
    ),
    "duel observation": lambda: observation(DUEL),
    "duel actions": lambda: actions(DUEL),
    "duel cards": duel_cards,
    "opus observation": lambda: observation(OPUS),
    "opus actions": lambda: actions(OPUS),
    "opus goals": opus_goals,
}


def with_tables(text):
    def table(match):
        lines = markdown(TABLES[match[1]]()) if match[1] in TABLES else results(RESULTS / f"{match[1]}.csv")
        return f"<!-- table {match[1]} -->\n{lines}<!-- end -->"

    return re.sub(r"<!-- table (.+?) -->\n.*?<!-- end -->", table, text, flags=re.DOTALL)


def film(game, agent, view=None, frames=30):
    """The last moves of a game."""
    env = AlchemyEnv(game, view=view)
    env.reset(seed=3)
    player, snapshots = make_agent(agent, env), []
    while env.in_progress:
        env.step(player.act(env))
        snapshots.append(env.snapshot())
    pictures = [game.picture(each, view and env.seat(view)) for each in snapshots[-frames:]]
    palette = Image.fromarray(np.vstack(pictures[::4])).quantize(128, Image.Quantize.FASTOCTREE)
    first, *rest = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in pictures)
    durations = [900] * len(rest) + [3000]
    first.save(DOCS / f"{game.name}.gif", save_all=True, append_images=rest, duration=durations, loop=0)


if __name__ == "__main__":
    for page in DOCS.glob("*.md"):
        if (renewed := with_tables(text := page.read_text("utf-8"))) != text:
            page.write_text(renewed, "utf-8")
    if "--pictures" in sys.argv:
        film(DUEL, "mcts:100")
        film(OPUS.replace(num_players=3, goal="fertile_mercury"), "greedy", "player_0", 40)
