"""The CPU time in which a default run reaches the score that stock MaskablePPO has after 10 million steps.

Run with the name of a task, it prints the row of that one.
"""

import json
import statistics
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import pandas as pd

from alchemy_agents import evaluate
from alchemy_agents.studies.benchmark import find_task
from alchemy_agents.studies.suite import games_at, seats_at
from alchemy_agents.training.settings import load_config
from alchemy_agents.training.trainer import Trainer
from interfaces import RELEASE, ROOT, figure, run_in, table, tree_at

PRESETS = {"duel-v0": "ppo", "market-v0": "market"}
SEEDS, GAMES, STOCK_STEPS = (0, 1, 2), 200, 160_000
FIRST_LOOK, LOOKS_APART = 0.08, 1.2  # a share of the run, and a factor


def stored_rows(task):
    """Stock's rows after 1 and 10 million steps, each the mean of three seeds."""
    file = tree_at(RELEASE) / "experiments" / "scoreboard" / f"{task.name}-MaskablePPO-10M.json"
    rows = json.loads(file.read_text("utf-8"))["scores"]
    return rows["MaskablePPO at 1M"], rows["MaskablePPO at 10M"]


def stock_seconds(task, early, late):
    """The stored time is another processor's. It is scaled by the speed of stock's first steps here."""
    sys.path.append(str(ROOT / "experiments"))
    import train_sb3

    matchup = task.matchups[0]
    options = {**matchup.options, "num_players": 1 + len(matchup.opponents)} if matchup.options else {}
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(None):
        train_sb3.train(task.game, Path(folder, "run"), STOCK_STEPS, 0, ["random", "greedy"], options, kept=2)
        metrics = pd.read_csv(Path(folder, "run", "metrics.csv"))
    steps, seconds = metrics[["steps", "cpu_seconds"]].diff().iloc[-1]  # the first half loads and compiles
    return late["cpu_seconds"] * (seconds / steps) / (early["cpu_seconds"] / early["steps"])


def open_score(task, trainer):
    """On the task's open tables, with new deals at each look."""
    shares, uses_bfloat16 = [], trainer.actor.uses_bfloat16
    trainer.actor.uses_bfloat16 = False  # as the saved weights play
    for matchup in (each for each in task.matchups if not each.held_out):
        seats = seats_at(matchup, trainer.agent())
        shares.append(evaluate(games_at(task.game, matchup), seats, GAMES, trainer.steps).win_rates[0])
    trainer.actor.uses_bfloat16 = uses_bfloat16
    return 100 * statistics.mean(shares)


def seconds_to(task, target, seed):
    """Until the first of two looks in a row that reach it, so that one lucky look does not count."""
    settings = {"preset": PRESETS[task.id], "seed": seed, "threads": 1, "evaluation.curve_points": 0}
    config = load_config(task.game, None, settings)
    Trainer(config).advance()  # loads and compiles
    trainer, look, reached = Trainer(config), FIRST_LOOK * config.steps, None
    while trainer.steps < config.steps:
        row = trainer.advance()
        if trainer.steps >= min(look, config.steps):
            look *= LOOKS_APART
            if open_score(task, trainer) < target:
                reached = None
            elif reached is None:
                reached = row["cpu_seconds"]
            else:
                break
    return float("inf") if reached is None else reached


def row(name):
    early, late = stored_rows(task := find_task(name))
    target = late["open"]["score"]
    ours = [seconds_to(task, target, seed) for seed in SEEDS]
    stock = stock_seconds(task, early, late)  # last, since it changes torch's settings
    times = figure(stock), ", ".join(map(figure, ours))
    return f"`{name}`", f"{target:.1f}", *times, f"{stock / statistics.median(ours):.0f}×"


def to_score():
    header = "task", "stock's score", "its CPU seconds", "the default run's, by seed", "ratio to their median"
    rows = (json.loads(run_in(ROOT, __file__, name, OMP_NUM_THREADS="1")) for name in PRESETS)
    return table("To the score of stock MaskablePPO", header, rows)


if __name__ == "__main__":
    print(json.dumps(row(sys.argv[1])) if sys.argv[1:] else to_score())
