"""Round-robin tournaments."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations, combinations_with_replacement, count, permutations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from alchemy_agents.core.command import one_command
from alchemy_agents.core.identity import numbered
from alchemy_agents.core.statistics import mean_interval, share_interval
from alchemy_agents.evaluation.matches import MAX_GAMES, Result, resolve_games
from alchemy_agents.evaluation.ratings import alpha_rank, cycles, nash_average, rate
from alchemy_agents.evaluation.results import TOKENS
from alchemy_agents.registry import AgentSpec
from alchemy_agents.studies.folder import conclude, enter, study_folder
from alchemy_agents.studies.store import Field, Seating
from alchemy_env import InputError
from alchemy_env.errors import whole_number
from alchemy_env.formats.files import FilePath
from alchemy_env.jit.fields import Array

MAX_AGENTS, MAX_TABLES = 256, 100_000
MAX_SCORES = 2**28  # deals × agents², which the ratings' intervals hold in memory
_TALKERS_COUNTS = ["forfeits", "invalid_replies", *TOKENS]


@dataclass(frozen=True)
class Standings:
    """What `tournament` found."""

    folder: Path
    ratings: pd.DataFrame  # Elo, the Nash average and alpha-rank; the best first, at larger tables by alpha-rank
    win_matrix: pd.DataFrame  # the row's share of the points against the column; a truncated game is half
    matches: pd.DataFrame  # a row for each agent of each table, with truncated games apart
    circles: tuple[str, ...] = ()  # intransitive cycles, such as "a beats b beats c beats a", that are beyond luck
    payoffs: pd.DataFrame = field(default_factory=pd.DataFrame)  # each agent's mean return at each table


@one_command()
def tournament(
    game: str,
    agents: Sequence[AgentSpec],
    games: int = 200,
    seed: int = 0,
    *,
    repeats: bool = False,
    out: FilePath | None = None,
    workers: int | None = None,
    ray: str | None = None,
    on_progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> Standings:
    """Play `games` games in every matchup that the agents can form, all on the same deals.

    With `repeats`, or fewer agents than seats, an agent may hold several seats, and every mix is played.
    Other keywords go to the game. Called again with the same folder, it plays only the missing matches.
    If some matches fail, the others are played and rated, and then a `StudyError` is raised.
    """
    variants = resolve_games(game, **options)
    seats = variants[0].num_players
    if isinstance(agents, str | os.PathLike) or len(agents) < 2:
        raise InputError("a tournament needs a list of at least 2 agents")
    games, seed = whole_number("games", games, 1, MAX_GAMES), whole_number("seed", seed, 0)
    repeats = bool(repeats) or len(agents) < seats
    seatings = all_seatings(len(agents), seats, games, repeats)
    cards = [each.cards_hash for each in variants]
    settings: dict[str, Any] = {"game": variants[0].id, "options": variants[0].options, "cards": cards}
    settings |= {"games": games, "seed": seed, "repeats": repeats}
    players = enter(agents, variants[0], out, "tournament", settings)
    entered = Field(variants, players, numbered([player.name for player in players]), games, seed)

    with study_folder(out, "tournament", settings | {"agents": entered.labels}, players) as folder:
        failures: dict[str, Exception] = {}
        played = entered.play(folder, seatings, failures, workers=workers, ray=ray, on_progress=on_progress)
        if not (tables := summarise(entered, played)):
            return conclude(folder, {}, failures, None)
        frames = tables["ratings"], tables["win_matrix"], tables["matches"]
        standings = Standings(folder, *frames, tuple(tables["circles"]["circle"]), tables["payoffs"])
        return conclude(folder, tables, failures, standings)


def all_seatings(agents: int, seats: int, games: int, repeats: bool) -> list[Seating]:
    """Every table that so many agents can form, unless that is too much to play."""
    sizes = (
        (agents, MAX_AGENTS, "agents"),
        (math.comb(agents + (seats - 1) * repeats, seats), MAX_TABLES, "tables"),
        (-(-games // seats) * agents**2, MAX_SCORES, "scores (deals × agents²)"),
    )
    for size, limit, what in sizes:
        if size > limit:
            raise InputError(f"this tournament has {size:,} {what}; the limit is {limit:,}")
    return list((combinations_with_replacement if repeats else combinations)(range(agents), seats))


def summarise(entered: Field, played: Iterable[tuple[Seating, Result]]) -> dict[str, pd.DataFrame]:
    """At a larger table the winner beats each of the others, and the losers tell nothing about one another."""
    names, deals = list(entered.labels), -(-entered.games // entered.variants[0].num_players)
    scores, rows, payoffs = np.zeros((len(names), len(names), deals)), {}, {}
    for seating, result in played:
        games = result.games
        for one, other in permutations(range(len(seating)), 2):
            if seating[one] != seating[other]:
                wins = (games["winner"] == one) | (games.get("forfeit") == other)
                scores[seating[one], seating[other]] += np.bincount(games["deal"], wins + games["truncated"] / 2, deals)
        summary = Result(tuple(names[index] for index in seating), games).summary()
        rows[seating] = [{"match": entered.title(seating), **row} for row in summary.to_dict("records")]
        payoffs[seating] = {agent: _payoff(games, seating, agent) for agent in dict.fromkeys(seating)}
    total = scores.sum(axis=2)
    rated = np.flatnonzero((total + total.T).any(axis=1))  # not an agent whose every match failed
    if not len(rated):
        return {}
    matrix = pd.DataFrame(_shares(total), columns=names)
    matrix.insert(0, next(label for n in count() if (label := "agent" + "_" * n) not in names), names)

    matches = pd.DataFrame([row for seating in sorted(rows) for row in rows[seating]])
    counts = [name for name in _TALKERS_COUNTS if name in matches]
    matches[counts] = matches[counts].fillna(0).astype(int)
    means = dict.fromkeys(["win_rate", "mean_return", "truncated"], "mean")
    overall = matches.groupby("agent").agg(means | dict.fromkeys(["games", *counts], "sum"))
    ratings, intransitive = _rate([names[index] for index in rated], scores[np.ix_(rated, rated)])
    ratings["nash_weight"], ratings["nash_average"] = _nash(entered, total, rated)
    ratings["alpha_rank"] = _alpha_rank(len(names), payoffs)[rated]
    order = ["alpha_rank", "elo", "win_rate"] if entered.variants[0].num_players > 2 else ["elo", "win_rate"]
    ratings = ratings.join(overall, on="agent").sort_values(order, ascending=False, ignore_index=True)
    by_table = [
        {"match": entered.title(seating), "agent": names[agent], **figures}
        for seating in sorted(payoffs)
        for agent, figures in payoffs[seating].items()
    ]
    tables = {"ratings": ratings, "win_matrix": matrix, "matches": matches, "payoffs": pd.DataFrame(by_table)}
    return tables | {"circles": pd.DataFrame({"circle": intransitive})}


def _shares(points: Array) -> Array:
    """The row's share of the points between it and the column; NaN where they never met."""
    return np.asarray(pd.DataFrame(points) / (points + points.T))


def _payoff(games: pd.DataFrame, seating: Seating, agent: int) -> dict[str, Any]:
    """For one seat of those that the agent holds."""
    places = [place for place, each in enumerate(seating) if each == agent]
    returns = games[[f"return_{place}" for place in places]].mean(axis=1)
    low, high = mean_interval(returns, games["deal"], (-1, 1))
    rates = {"win_rate": games["winner"].isin(places).mean() / len(places), "truncated": games["truncated"].mean()}
    return {"seats": len(places), "mean_return": returns.mean(), "low": low, "high": high, **rates, "games": len(games)}


def _nash(entered: Field, points: Array, rated: Array) -> tuple[Array, Array]:
    """An agent that is entered twice has the games of both entries, so that luck does not tell them apart."""
    players = [entered.players[index] for index in rated]
    twins = np.array([[one.is_twin_of(other) for other in players] for one in players], float)
    shares = _shares(twins @ points[np.ix_(rated, rated)] @ twins)
    np.fill_diagonal(shares := shares.copy(), 0.5)
    return (np.full(len(rated), np.nan),) * 2 if np.isnan(shares).any() else nash_average(shares)


def _alpha_rank(agents: int, payoffs: dict[Seating, dict[int, dict[str, Any]]]) -> Array:
    """It needs every pair at two seats, and every mix at more."""
    seats = len(next(iter(payoffs)))
    needed = (combinations if seats == 2 else combinations_with_replacement)(range(agents), seats)
    if not all(seating in payoffs for seating in needed):
        return np.full(agents, np.nan)
    returns = {mix: {agent: own["mean_return"] for agent, own in each.items()} for mix, each in payoffs.items()}
    return alpha_rank(returns).round(4)


def _rate(names: list[str], scores: Array) -> tuple[pd.DataFrame, list[str]]:
    """The ratings, and the intransitive cycles that they hide."""
    pairs = np.transpose(np.triu_indices(len(names), 1))
    points = scores[pairs, pairs[:, ::-1]].transpose(0, 2, 1)
    ratings = pd.DataFrame(dict(zip(("agent", "elo", "low", "high"), (names, *rate(pairs, points)), strict=True)))

    met = [deals[deals.any(axis=1)] for deals in points]
    low, high = np.transpose([share_interval(deals[:, 0] / deals.sum(axis=1)) for deals in met])
    winners, losers = np.vstack([pairs[low > 0.5], pairs[high < 0.5, ::-1]]).T
    found = cycles(winners, losers, len(names))
    return ratings, [" beats ".join(names[index] for index in [*cycle, cycle[0]]) for cycle in found]
