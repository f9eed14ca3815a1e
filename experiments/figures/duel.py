"""Duel's figures."""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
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
    ("engine-v0:1", "ppo-v0", 2000),
    ("engine-v0", "ppo-v0", 400),
    ("engine-v0", "ppo-v1", 200),
    ("engine-v0", "mcts:400+ppo-v0", 400),
    ("engine-v0:500", "engine-v0:50", 200),
    ("engine-v0:5000", "engine-v0:500", 100),
]
EQUAL_TIME = 2000  # engine-v0's budget. engine-v1 gets the one that takes as long
NEWEST = [
    ("engine-v1:300", "engine-v0:3000", 1000),
    ("engine-v1:1", "engine-v0:1", 2000),
    ("ppo-v3", "ppo-v2", 2000),
    ("ppo-v2", "ppo-v1", 2000),
    ("ppo-v2", "engine-v0:1", 2000),
    ("engine-v1", "ppo-v2", 200),
]


def _plain_match(agent: str, rival: str, games: int) -> Row:
    return {name: value for name, value in match("duel", agent, rival, games).items() if name != "options"}


def matches(_folder: Path) -> Rows:
    return (_plain_match(*each) for each in MATCHES)


def ladder(folder: Path) -> Rows:
    rungs = ["mcts:2000", "mcts:100", "greedy", "random"]
    standings = tournament("duel", rungs, 200, out=folder, workers=0)
    for row in rows_of(standings.ratings):
        yield {"agent": row.agent, **figure("Elo", row.elo, row.low, row.high)}


def _seconds_a_move(names: Sequence[str], games: int) -> pd.DataFrame:
    """Each agent's CPU time in the same positions, those of the first one's games that have a choice."""
    env, rows = duel_v0.env(), []
    agents = [make_agent(name, env) for name in names]
    for seed in range(games + 1):
        env.reset(seed=seed)
        while env.in_progress:
            clock, actions = [time.process_time()], []
            for agent in agents:
                actions.append(agent.act(env))
                clock.append(time.process_time())
            if seed and env.last()[0]["action_mask"].sum() > 1:  # the first game loads the compiled code
                rows.append(np.diff(clock))
            env.step(actions[0])
    return pd.DataFrame(rows, columns=list(names))


def pace(_folder: Path) -> Rows:
    seconds = _seconds_a_move(["engine-v1", "engine-v0", "ppo-v2", "ppo-v1"], 5)
    for name, each in seconds.items():
        yield {"agent": name, "decisions": len(each), "CPU ms a decision": round(1000 * each.mean(), 2)}


def newest(_folder: Path) -> Rows:
    new, old = _seconds_a_move([f"engine-v1:{EQUAL_TIME}", f"engine-v0:{EQUAL_TIME}"], 5).sum()
    yield _plain_match(f"engine-v1:{round(EQUAL_TIME * old / new, -1):.0f}", f"engine-v0:{EQUAL_TIME}", 1000)
    for each in NEWEST:
        yield _plain_match(*each)


def seats(_folder: Path) -> Rows:
    for cards, head_starts in ((None, (0, 2, 3)), ("balanced", (0, 3))):
        for lead in head_starts:
            found = balance("engine-v1:300", 2400, cards=cards, head_start=lead)["first_player"]
            first = found.set_index("outcome").loc["first player wins"]
            yield {"cards": cards or "default", "head start": lead} | figure(
                "first seat wins", *first[["value", "low", "high"]]
            )


def training(folder: Path) -> Rows:
    """Seeds 100 and up were for tuning."""
    longer = [f"--steps {steps}" for steps in (30_000_000, 100_000_000)]
    for flags in [*(f"--seed {seed}" for seed in range(3)), *longer, "--preset assisted", "--preset value"]:
        run = folder / flags.strip("-").replace(" ", "-")
        costs = timed_training("duel", run, "--threads", "1", *flags.split())
        row = {"flags": flags, "CPU minutes": costs["CPU minutes"]}
        for opponent in ("ppo-v0", "ppo-v1", "ppo-v2"):
            row |= wins(f"against {opponent}", "duel", run, opponent, 2000)[0]
        yield row


def fairness(_folder: Path) -> Rows:
    columns = {
        "engine, default cards": balance("engine-v0:300", 2400),
        "engine, balanced cards": balance("engine-v0:300", 2400, cards="balanced"),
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
    for row in rows_of(balance("engine-v0:300", 1200, optional_energy="ask")["energy_declined"]):
        yield {"answer": row.answer, "times asked": row.count, **figure("share", row.value, row.low, row.high)}


def generalisation(folder: Path) -> Rows:
    for row in rows_of(generalize(out=folder)[1]):
        yield {"card sets": row.sets, **figure("wins against greedy", row.win_rate, row.low, row.high)}


TABLES = {
    "duel-matches": matches,
    "duel-newest": newest,
    "duel-seats": seats,
    "duel-ladder": ladder,
    "duel-pace": pace,
    "duel-training": training,
    "duel-exploitability": lambda folder: responses("duel", folder, 200_000, 100),
    "duel-balance": fairness,
    "duel-energy": energy,
    "duel-generalisation": generalisation,
}
