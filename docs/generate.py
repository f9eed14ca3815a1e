"""Rewrites the tables between <!-- table NAME --> and <!-- end --> in these pages, and the pictures."""

import math
import re
from pathlib import Path

import pandas as pd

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
    return f"{value:,g}"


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


def picture(game, agent, ready, view=None):
    env = AlchemyEnv(game, view=view)
    env.reset(seed=3)
    player = make_agent(agent, env)
    while not ready(env.snapshot()):
        env.step(player.act(env))
    env.picture().quantize(128).save(DOCS / f"{game.name}.png", optimize=True)


if __name__ == "__main__":
    for page in DOCS.glob("*.md"):
        page.write_text(with_tables(page.read_text("utf-8")), "utf-8")
    picture(DUEL, "mcts:100", lambda now: now["turn"] > 10 and now["played"] and now["locked"])
    picture(
        OPUS.replace(num_players=3), "greedy", lambda now: now["turn"] > 900 and now["phase"] == "respond", "player_0"
    )
