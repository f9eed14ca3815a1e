"""The winning chances that a review states: how they are fitted, and how true they are on other games.

`python -m figures.chances duel`, `opus` or `other-cards`, in this folder, prints the fitted numbers.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax

from alchemy_agents import make_agent
from alchemy_agents.analysis.sampling import play_games
from alchemy_agents.core.records import Record
from alchemy_agents.evaluation.review import calibration
from alchemy_agents.games.opus.chances import Race
from alchemy_agents.search.lookahead import PROVEN
from alchemy_env import AlchemyEnv, opus_v0
from alchemy_env.jit.fields import Array
from figures.common import Rows, figure, rows_of

FIT_SEED, CHECK_SEED, DUEL_CHECK_SEED = 1, 2, 3
POSITIONS = 6  # from each game
# Two budgets, since an engine plays a deal against itself the same from either seat.
ENGINES = ["engine-v1:1000", "engine-v1:1100"]
Table: TypeAlias = tuple[
    str, int, int, dict[str, Any]
]  # who plays in every seat, how many seats and games, and options
FITTED_TABLES: dict[str, Table] = {
    "market, 2 greedy": ("greedy-v0", 2, 600, {"cards": "market"}),
    "market, 4 greedy": ("greedy-v0", 4, 600, {"cards": "market"}),
    "market, 4 ppo-v1": ("ppo-v1", 4, 1000, {"cards": "market", "offers": "pairs"}),
    "Latona, 2 greedy": ("greedy-v0", 2, 400, {"goal": "latona"}),
    "default, 2 greedy": ("greedy-v0", 2, 800, {}),
    "default, 4 greedy": ("greedy-v0", 4, 200, {}),
}
# Other cards have weights of their own. They are fitted on some random sets, and checked on others.
FITTED_SETS, UNSEEN_SETS = range(1, 9), range(9, 17)


def sampled(record: Record, count: int) -> Iterator[AlchemyEnv]:
    """The game before each of `count` decisions, drawn at random."""
    chosen = set(np.random.default_rng(record.seed).permutation(len(record.actions))[:count].tolist())
    return (env for decision, env in enumerate(record.replay()) if decision in chosen)


def duel_positions(cards: str | None, games: int, seed: int) -> pd.DataFrame:
    records = [each for each in play_games("duel", ENGINES, games, seed, cards=cards) if each.winner is not None]
    engine: Any = make_agent("engine-v1", records[0].game)
    rows = []
    for record in records:
        for env in sampled(record, POSITIONS):
            analysis, won = engine.analyse(env), record.winner == env.seat(env.agent_selection)
            rows.append((record.seed, analysis.scores[analysis.action], analysis.winning_chance, won))
    return pd.DataFrame(rows, columns=["seed", "score", "chance", "won"])


def random_tables(seeds: range) -> list[Table]:
    return [("greedy-v0", 2 + seed % 3, 60, {"cards": opus_v0.random_cards(seed)}) for seed in seeds]


def opus_positions(
    agent: str, seats: int, games: int, options: dict[str, Any], seed: int
) -> tuple[Race, Array, pd.DataFrame]:
    """The judge, some states, and each one's deal and winner."""
    records = [each for each in play_games("opus", [agent] * seats, games, seed, **options) if each.winner is not None]
    found = [(env.positions.get([0]), each.seed, each.winner) for each in records for env in sampled(each, POSITIONS)]
    states, seeds, winners = zip(*found, strict=True)
    game: Any = records[0].game
    return Race(game), np.concatenate(states), pd.DataFrame({"seed": seeds, "winner": winners})


def most_likely(*samples: tuple[Array, Array]) -> Array:
    """The weights under which a softmax over seats best foretells the winners, from positions × seats × features."""

    def surprise(weights: Array) -> float:
        parts = (log_softmax(features @ weights, axis=1)[np.arange(len(won)), won].sum() for features, won in samples)
        return float(weights @ weights / 50 - sum(parts))  # the first keeps a flag that never fails finite

    return np.asarray(minimize(surprise, np.zeros(samples[0][0].shape[2])).x)


def fit_duel() -> Array:
    found = duel_positions(None, 600, FIT_SEED).query(f"abs(score) < {PROVEN}")
    terms = found[["score"]].assign(optimism=-1.0).to_numpy()
    return most_likely((np.stack([terms, -terms], axis=1), np.where(found["won"], 0, 1)))


def fit_opus(tables: Iterable[Table]) -> Array:
    found = [opus_positions(*table, FIT_SEED) for table in tables]
    return most_likely(*((race.features(states), games["winner"].to_numpy()) for race, states, games in found))


def bands(positions: pd.DataFrame) -> Rows:
    for row in rows_of(calibration(positions)):
        counts = {"stated": row.band, "positions": row.decisions, "mean chance": row.chance}
        yield counts | figure("won", row.win_rate, row.low, row.high)


def duel(_folder: Path) -> Rows:
    for cards, games in ((None, 1000), ("balanced", 300)):
        yield from ({"cards": cards or "default"} | row for row in bands(duel_positions(cards, games, DUEL_CHECK_SEED)))


def opus(_folder: Path) -> Rows:
    def every_seat(table: Table) -> pd.DataFrame:
        race, states, games = opus_positions(*table, CHECK_SEED)
        return pd.concat(
            games.assign(chance=each, won=games["winner"] == seat) for seat, each in enumerate(race(states).T)
        )

    fitted = {name: every_seat(table) for name, table in FITTED_TABLES.items()}
    groups = {
        "the fitted tables, other deals": list(fitted.values()),
        "of those, market with 4 ppo-v1": [fitted["market, 4 ppo-v1"]],
        "default cards, 2 ppo-v1": [every_seat(("ppo-v1", 2, 200, {}))],
        "unseen card sets, greedy": list(map(every_seat, random_tables(UNSEEN_SETS))),
    }
    for group, found in groups.items():
        yield from ({"games": group} | row for row in bands(pd.concat(found, ignore_index=True)))


TABLES = {"duel-chances": duel, "opus-chances": opus}

if __name__ == "__main__":
    fits: dict[str, Callable[[], Array]] = {
        "duel": fit_duel,
        "opus": lambda: fit_opus(FITTED_TABLES.values()),
        "other-cards": lambda: fit_opus(random_tables(FITTED_SETS)),
    }
    print(fits[sys.argv[1]]().round(2))
