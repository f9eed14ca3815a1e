"""Round-robin tournaments."""

import math
import os
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations, count, permutations
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from alchemy_agents.core.identity import numbered
from alchemy_agents.core.statistics import share_interval
from alchemy_agents.evaluation.matches import MAX_GAMES, Result, resolve_games
from alchemy_agents.evaluation.ratings import circles, nash_average, rate
from alchemy_agents.evaluation.results import TOKENS
from alchemy_agents.registry import AgentSpec
from alchemy_agents.studies.folder import conclude, stored_studies, study_folder
from alchemy_agents.studies.players import Player
from alchemy_agents.studies.store import Match, play_matches
from alchemy_env import Game, InputError
from alchemy_env.errors import whole_number
from alchemy_env.formats.files import FilePath
from alchemy_env.jit.fields import Array

MAX_AGENTS, MAX_TABLES = 256, 100_000
MAX_SCORES = 2**28  # deals × agents², which the ratings' intervals hold in memory
# A versioned name, on its own or as the network after a plus.
_VERSIONED = re.compile(r"(?:^|(?<=\+))([a-z]+)-v\d+(?=$|[:+])")
_TALKERS_COUNTS = ["forfeits", "invalid_replies", *TOKENS]

Table: TypeAlias = tuple[int, ...]  # indices of entrants


@dataclass(frozen=True)
class Standings:
    """What `tournament` found."""

    folder: Path
    ratings: pd.DataFrame  # the best first, by Elo and by the Nash average
    win_matrix: pd.DataFrame  # the row's share of the points against the column; a truncated game is half
    matches: pd.DataFrame  # a row for each agent of each table, with truncated games apart
    circles: tuple[str, ...] = ()  # such as "a beats b beats c beats a", where each of these wins is beyond luck


def tournament(
    game: str,
    agents: Sequence[AgentSpec],
    games: int = 200,
    seed: int = 0,
    *,
    out: FilePath | None = None,
    workers: int | None = None,
    ray: str | None = None,
    on_progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> Standings:
    """Play `games` games at every table that the agents can form, all on the same deals.

    Other keywords go to the game. Called again with the same folder, it plays only the missing matches.
    If some matches fail, the others are played and rated, and then a `StudyError` is raised.
    """
    variants = resolve_games(game, **options)
    seats = variants[0].num_players
    if isinstance(agents, str | os.PathLike) or len(agents) < seats:
        raise InputError(f"a tournament at tables of {seats} needs a list of at least {seats} agents")
    games, seed = whole_number("games", games, 1, MAX_GAMES), whole_number("seed", seed, 0)
    _require_size(len(agents), seats, games)
    terms: dict[str, Any] = {
        "game": variants[0].id,
        "options": variants[0].options,
        "cards": [each.cards_hash for each in variants],
    }
    terms |= {"games": games, "seed": seed}
    players = _enter(agents, variants[0])
    if pinned := _as_entered_before(agents, players, terms, out):
        players = _enter(pinned, variants[0])
    names = numbered([player.name for player in players])
    tables = {"-".join(map(str, table)): table for table in combinations(range(len(names)), seats)}
    matches = {key: Match(variants, [players[index] for index in table], games, seed) for key, table in tables.items()}

    with study_folder(out, "tournament", terms | {"agents": names}, players) as folder:
        failures: dict[str, Exception] = {}
        played = play_matches(folder, matches, workers, ray, on_progress, failures)
        summary = _summarise(names, ((tables[key], result.games) for key, result in played), -(-games // seats))
        by_match = {" vs ".join(names[index] for index in tables[key]): error for key, error in failures.items()}
        if not summary:
            return conclude(folder, {}, by_match, None)
        frames = summary["ratings"], summary["win_matrix"], summary["matches"]
        return conclude(folder, summary, by_match, Standings(folder, *frames, tuple(summary["circles"]["circle"])))


def _require_size(agents: int, seats: int, games: int) -> None:
    sizes = (
        (agents, MAX_AGENTS, "agents"),
        (math.comb(agents, seats), MAX_TABLES, "tables"),
        (-(-games // seats) * agents**2, MAX_SCORES, "scores (deals × agents²)"),
    )
    for size, limit, what in sizes:
        if size > limit:
            raise InputError(f"this tournament has {size:,} {what}; the limit is {limit:,}")


def _enter(agents: Sequence[AgentSpec], game: Game) -> list[Player]:
    keys = [spec if isinstance(spec, str) else id(spec) for spec in agents]
    made = {key: Player(spec, game) for key, spec in dict(zip(keys, agents, strict=True)).items()}
    return [made[key] for key in keys]


def _as_entered_before(
    agents: Sequence[AgentSpec], players: list[Player], terms: dict[str, Any], out: FilePath | None
) -> list[AgentSpec] | None:
    """The agents that these names meant when their folder was begun, if a bare name has a newer version now."""
    studies = [(folder, kept) for folder, kept in stored_studies(out, "tournament") if terms.items() <= kept.items()]
    if any(kept.get("agents") == numbered([each.name for each in players]) for _, kept in studies):
        return None
    for folder, kept in studies:
        with suppress(LookupError, TypeError, ValueError):  # it has other agents
            entries = list(zip(agents, players, (re.sub(r" #\d+$", "", each) for each in kept["agents"]), strict=True))
            renamed = [(spec, now.name, then) for spec, now, then in entries if now.name != then]
            if renamed and all(_once_meant(*each) for each in renamed):
                changes = dict.fromkeys(f"{then} (not {now})" for _, now, then in renamed)
                warnings.warn(f"{folder} goes on with {', '.join(changes)}", stacklevel=3)
                return [spec if now.name == then else then for spec, now, then in entries]
    return None


def _once_meant(spec: AgentSpec, now: str, then: str) -> bool:
    """Whether the two names differ only in versions that `spec` leaves open."""
    if not isinstance(spec, str) or _VERSIONED.sub(r"\1-v", now) != _VERSIONED.sub(r"\1-v", then):
        return False
    return {each[0] for each in _VERSIONED.finditer(spec.lower())} <= {each[0] for each in _VERSIONED.finditer(then)}


def _summarise(names: list[str], played: Iterable[tuple[Table, pd.DataFrame]], deals: int) -> dict[str, pd.DataFrame]:
    """At a larger table the winner beats each of the others, and the losers tell nothing about one another."""
    scores, rows = np.zeros((len(names), len(names), deals)), {}
    for table, games in played:
        for one, other in permutations(range(len(table)), 2):
            wins = (games["winner"] == one) | (games.get("forfeit") == other)
            scores[table[one], table[other]] += np.bincount(games["deal"], wins + games["truncated"] / 2, deals)
        result = Result(tuple(names[index] for index in table), games)
        rows[table] = [{"match": " vs ".join(result.agents), **row} for row in result.summary().to_dict("records")]
    if not rows:
        return {}
    total = scores.sum(axis=2)
    matrix = pd.DataFrame(total, columns=names) / pd.DataFrame(total + total.T, columns=names)
    shares = matrix.to_numpy()
    matrix.insert(0, next(label for n in count() if (label := "agent" + "_" * n) not in names), names)

    matches = pd.DataFrame([row for table in sorted(rows) for row in rows[table]])
    counts = [name for name in _TALKERS_COUNTS if name in matches]
    matches[counts] = matches[counts].fillna(0).astype(int)
    means = dict.fromkeys(["win_rate", "mean_return", "truncated"], "mean")
    overall = matches.groupby("agent").agg(means | dict.fromkeys(["games", *counts], "sum"))
    rated = np.flatnonzero(np.isin(names, overall.index))  # not an agent whose every match failed
    ratings, rounds = _rate(
        [names[index] for index in rated], scores[np.ix_(rated, rated)], shares[np.ix_(rated, rated)]
    )
    ratings = ratings.join(overall, on="agent").sort_values(["elo", "win_rate"], ascending=False, ignore_index=True)
    return {"ratings": ratings, "win_matrix": matrix, "matches": matches, "circles": pd.DataFrame({"circle": rounds})}


def _rate(names: list[str], scores: Array, shares: Array) -> tuple[pd.DataFrame, list[str]]:
    """The ratings, and the circles that they hide."""
    pairs = np.transpose(np.triu_indices(len(names), 1))
    points = scores[pairs, pairs[:, ::-1]].transpose(0, 2, 1)
    ratings = pd.DataFrame(dict(zip(("agent", "elo", "low", "high"), (names, *rate(pairs, points)), strict=True)))
    is_complete = points.any(axis=(1, 2)).all()
    ratings["nash_weight"], ratings["nash_average"] = (
        nash_average(np.nan_to_num(shares)) if is_complete else [np.nan] * 2
    )

    met = [deals[deals.any(axis=1)] for deals in points]
    low, high = np.transpose([share_interval(deals[:, 0] / deals.sum(axis=1)) for deals in met])
    winners, losers = np.vstack([pairs[low > 0.5], pairs[high < 0.5, ::-1]]).T
    rounds = circles(winners, losers, len(names))
    return ratings, [" beats ".join(names[index] for index in [*circle, circle[0]]) for circle in rounds]
