"""Methods for hidden information, and learning from search."""

import io
from pathlib import Path
from typing import Any

import pandas as pd

from alchemy_agents.core.statistics import seeds_interval
from alchemy_agents.studies.sweep import sweep
from figures.common import Row, Rows, figure, match, timed_training
from figures.examples import printed
from figures.networks import WithCentralCritic, WithMemory

SEEDS, STEPS = 5, 1_000_000
MARKET = {"cards": "market", "num_players": 4, "offers": "pairs"}
TASKS: dict[str, dict[str, Any]] = {
    "market": {"options": MARKET, "evaluation.games": 400},
    "race": {"evaluation.games": 100, "evaluation.opponents": ["greedy"]},
}
METHODS: dict[str, dict[str, Any]] = {
    "PPO": {},
    "with memory": {"network": WithMemory},
    "with a central critic": {"network": WithCentralCritic},
}


def hidden_information(folder: Path) -> Rows:
    shared = {"preset": "assisted", "steps": STEPS, "keep_every": 0}
    shared |= {"evaluation.opponents": ["greedy"], "evaluation.curve_points": 0}
    for task, settings in TASKS.items():
        for method, changes in METHODS.items():
            out = folder / task / method.replace(" ", "-")
            runs = sweep("opus", {}, range(SEEDS), settings=shared | settings | changes, out=out, workers=0).runs
            interval = seeds_interval(runs["win_rate"], runs[["low", "high"]].to_numpy(), (0, 1))
            wins = figure("wins against greedy", runs["win_rate"].mean(), *interval)
            yield {"game": task, "method": method, **wins, "truncated": runs["truncated"].mean()}


def kuhn(_folder: Path) -> Rows:
    runs = pd.read_csv(io.StringIO(printed("mmd_on_kuhn.py")))
    for learner, values in runs.groupby("learner", sort=False)["exploitability"]:
        row: Row = {"learner": learner, "seeds": len(values), "mean": values.mean()}
        yield row | {"least": values.min(), "most": values.max()}


def kuhn_psro(_folder: Path) -> Rows:
    runs = pd.read_csv(io.StringIO(printed("psro_on_kuhn.py")))
    for iteration, values in runs.groupby("iteration")["exploitability"]:
        row: Row = {"iteration": iteration, "seeds": len(values), "mean exploitability": round(values.mean(), 3)}
        yield row | {"least": round(values.min(), 3), "most": round(values.max(), 3)}


def alphazero(folder: Path) -> Rows:
    costs = timed_training("duel", folder / "run", "--preset", "alphazero")
    for rival in ("greedy", "ppo-v0"):
        row = match("duel", folder / "run", rival, 2000)
        yield costs | {name: value for name, value in row.items() if name not in ("agent", "options")}


TABLES = {
    "hidden-information": hidden_information,
    "kuhn-exploitability": kuhn,
    "kuhn-psro": kuhn_psro,
    "duel-alphazero": alphazero,
}
