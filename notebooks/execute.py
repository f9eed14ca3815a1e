"""Runs every notebook from top to bottom: at a small size, or with --write in full, saving the outputs."""

import argparse
import time
from pathlib import Path

import nbformat

from alchemy_agents.analysis.report import execute, notebook_for, set_parameters

FOLDER = Path(__file__).parent
NO_TRADE = {"max_offers": 0}  # the engine is slow to trade, and the last notebook is about trade
# These are the package's report with other parameters. To change them, edit analysis/report.ipynb and write them again.
REPORTS = {
    "2_duel_strategies.ipynb": ("Duel strategies", "duel", {"RUN": "ppo", "CONTRAST": "engine:100", "SIZE": 0.35}),
    "3_opus_strategies.ipynb": ("Opus strategies", "opus", {"RUN": "ppo", "CONTRAST": "engine", "OPTIONS": NO_TRADE}),
}
INTRODUCTION = "This is a [report](../docs/report.md) on two agents. To study your own run, set `RUN` to its folder."
SMALL = {"SIZE": 0.03}
# An Opus match takes as long as its longest game, however few games it has.
SHORT_OPUS = {"OPTIONS": NO_TRADE | {"max_rounds": 100}}


def source_of(path):
    if path.name not in REPORTS:
        return nbformat.read(path, as_version=4)
    title, game, parameters = REPORTS[path.name]
    notebook = notebook_for(game, **parameters)
    notebook.cells[0].source = f"# {title}\n\n{INTRODUCTION}"
    return notebook


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="*", type=Path, default=sorted(FOLDER.glob("*.ipynb")), help="default: all")
    parser.add_argument("--write", action="store_true")
    args = parser.parse_args()
    for path in args.notebooks:
        notebook, start = source_of(path), time.perf_counter()
        if not args.write:
            set_parameters(notebook, SMALL | (SHORT_OPUS if "opus" in path.name else {}))
        execute(notebook, FOLDER)
        print(f"{path.name}: {time.perf_counter() - start:.0f} s")
        if args.write:
            nbformat.write(notebook, path)
