"""Puts the tables and the figure of `alchemy scoreboard` into the manual and the README."""

import re
import shutil
import tempfile
from pathlib import Path

from alchemy_agents.analysis.scoreboard.markup import Table
from alchemy_agents.studies.benchmark import tasks
from alchemy_agents.studies.scoreboard import scoreboard

DOCS = Path(__file__).parent
# The README's agents: what each was given, and its row in Duel and in Opus.
HEADLINE = {
    "engine": ("the rules; in Opus, a hand-built model of the draws", "engine-v1:1000", "engine-v0"),
    "ppo": ("the game's reward; in Opus, starts near the goal", "ppo-v3", "ppo-v2"),
    "ppo-v1": ("a shaped reward; in Opus, a planner and scripted blocks", "ppo-v1", "ppo-v1"),
    "greedy": ("a script", "greedy-v0", "greedy-v0"),
    "random": ("nothing", "random-v0", "random-v0"),
}


def headline(board):
    scores = {(row.task, row.label): f"{row.score:.0f}" for row in board.rows}
    shown = [task for task in tasks().values() if task.test]
    lines = [
        {"agent": agent, "was given": given}
        | {task.name: scores.get((task.id, duel if task.game == "duel_v0" else opus), "") for task in shown}
        for agent, (given, duel, opus) in HEADLINE.items()
    ]
    caption = "These are the published test scores. In Duel, the engine looks at 1,000 positions for a move."
    return Table(caption, "", {"": lines}).markdown()


def suite(task):
    lines = ["split | opponents | games", "--- | --- | --:"]
    for split, matchups in {"validation": task.matchups, "test": task.test}.items():
        for each in matchups:
            seats = f" × {len(each.opponents)}" * (len(each.opponents) > 1)
            lines.append(f"{split} | `{each.opponents[0]}`{seats} | {each.games}")
    return "".join(f"| {line} |\n" for line in lines)


def pages(board):
    blocks = {f"suite {name}": suite(task) for name, task in tasks().items()} | {"scores README": headline(board)}
    blocks |= {f"scores {table.label.removesuffix('-test')}": table.markdown() for table in board.tables()}

    def renewed(match):
        return f"<!-- {match[1]} -->\n{blocks.get(match[1], '')}<!-- end -->"

    return {
        page: re.sub(r"(?s)<!-- ((?:suite|scores) \S+) -->\n.*?<!-- end -->", renewed, page.read_text("utf-8"))
        for page in (DOCS / "benchmark.md", DOCS.parent / "README.md")
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for page, text in pages(scoreboard([], folder)).items():
            page.write_text(text, "utf-8")
        shutil.copy(Path(folder, "curves.svg"), DOCS / "benchmark.svg")
