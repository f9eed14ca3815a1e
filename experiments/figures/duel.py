"""Duel's figures."""

import time
from pathlib import Path

import pandas as pd

from alchemy_agents import make_agent
from alchemy_agents.studies.balance import balance
from alchemy_agents.studies.generalize import generalize
from alchemy_agents.studies.tournament import tournament
from alchemy_env import duel_v0
from figures.common import Row, Rows, figure, match, responses, rows_of, timed_training, wins

MATCHES = [
    ("ppo-v0", "greedy", 2000),
    ("ppo-v0", "mcts:400", 200),
    ("mcts:400+ppo-v0", "ppo-v0", 100),
    ("ppo-v1", "greedy", 2000),
    ("ppo-v1", "ppo-v0", 2000),
    ("ppo-v1", "mcts:2000", 200),
    ("engine:1", "ppo-v0", 2000),
    ("engine", "ppo-v0", 400),
    ("engine", "ppo-v1", 200),
    ("engine", "mcts:400+ppo-v0", 400),
    ("engine:500", "engine:50", 200),
    ("engine:5000", "engine:500", 100),
]


def matches(_folder: Path) -> Rows:
    for agent, rival, games in MATCHES:
        yield {name: value for name, value in match("duel", agent, rival, games).items() if name != "options"}


def ladder(folder: Path) -> Rows:
    rungs = ["mcts:2000", "mcts:100", "greedy", "random"]
    standings = tournament("duel", rungs, 200, out=folder, workers=0)
    for row in rows_of(standings.ratings):
        yield {"agent": row.agent, **figure("Elo", row.elo, row.low, row.high)}


def pace(_folder: Path) -> Rows:
    env = duel_v0.env()
    for name in ("engine", "mcts:400+ppo-v0", "ppo-v1"):
        agent, seconds = make_agent(name, env), []
        for seed in range(6):
            env.reset(seed=seed)
            while env.in_progress:
                start = time.process_time()
                action = agent.act(env)
                if seed and env.last()[0]["action_mask"].sum() > 1:  # the first game loads the compiled code
                    seconds.append(time.process_time() - start)
                env.step(action)
        yield {
            "agent": name,
            "decisions": len(seconds),
            "CPU ms a decision": round(1000 * pd.Series(seconds).mean(), 1),
        }


def training(folder: Path) -> Rows:
    runs = {f"--seed {seed}": f"seed-{seed}" for seed in range(3)} | {"--set learner=value": "value"}
    for flags, name in runs.items():
        row = {"flags": flags} | timed_training("duel", folder / name, *flags.split())
        for rival in ("greedy", "ppo-v0"):
            row |= wins(f"against {rival}", "duel", folder / name, rival, 2000)[0]
        yield row


def fairness(_folder: Path) -> Rows:
    columns = {
        "engine, default cards": balance("engine:300", 2400),
        "engine, balanced cards": balance("engine:300", 2400, cards="balanced"),
        "ppo-v0, default cards": balance("ppo-v0", 8000),
    }
    rows: dict[str, Row] = {}
    for column, tables in columns.items():
        first = tables["first_player"].query("outcome == 'first player wins'").assign(character="first player")
        for row in rows_of(pd.concat([first, tables["characters"]])):
            label = {"seat or character": row.character.replace("_", " ")}
            rows.setdefault(row.character, label).update(figure(column, row.value, row.low, row.high))
    yield from rows.values()


def energy(_folder: Path) -> Rows:
    for row in rows_of(balance("engine:300", 1200, optional_energy="ask")["energy_declined"]):
        yield {"answer": row.answer, "times asked": row.count, **figure("share", row.value, row.low, row.high)}


def generalisation(folder: Path) -> Rows:
    for row in rows_of(generalize(out=folder)[1]):
        yield {"card sets": row.sets, **figure("wins against greedy", row.win_rate, row.low, row.high)}


TABLES = {
    "duel-matches": matches,
    "duel-ladder": ladder,
    "duel-pace": pace,
    "duel-training": training,
    "duel-exploitability": lambda folder: responses("duel", folder, 200_000, 100),
    "duel-balance": fairness,
    "duel-energy": energy,
    "duel-generalisation": generalisation,
}
