"""Four measures of how one agent trades on the market."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd

from alchemy_agents.analysis.trades import own_trades
from alchemy_agents.core.agent import Agent
from alchemy_agents.core.records import Record
from alchemy_agents.core.statistics import mean_interval, share_interval
from alchemy_agents.evaluation.restricted import forbid
from alchemy_agents.games.opus.tasks import FLEECER, THREE_GREEDY, TRADING
from alchemy_agents.registry import AgentSpec, make_agent
from alchemy_agents.studies.players import Player, players_of
from alchemy_agents.studies.store import Match
from alchemy_agents.studies.suite import games_at, matchup_figures, play_suite, seats_at
from alchemy_env import Game
from alchemy_env.formats.files import FilePath
from alchemy_env.jit.rng import checked_seed, derive_seed

MEASURES = 4


def benchmark_game(offers: str = "pairs") -> Game:
    """The game of the benchmark's task `market`."""
    return games_at("opus", THREE_GREEDY, offers=offers)[0]


def never_trading(agent: AgentSpec, game: Game, seed: int | None = 0) -> Agent:
    """`agent`, forbidden to make or accept an offer."""
    kinds = {move.kind for move in game.moves}
    return forbid(agent, game, *(kind for kind in TRADING if kind in kinds), seed=seed)


def measures(
    agent: AgentSpec, games: int = 1000, seed: int = 0, offers: str = "pairs", *, out: FilePath | None = None
) -> Iterator[dict[str, Any]]:
    """The rows of `negotiation`, each as soon as its games are played."""
    game, seed = benchmark_game(offers), checked_seed(seed)
    player = make_agent(agent, game, derive_seed("negotiator", seed))

    def matches() -> Iterator[Match]:
        yield Match([game], players_of(seats_at(THREE_GREEDY, player), game), games, seed, _trades)
        yield Match([game], players_of(seats_at(THREE_GREEDY, never_trading(player, game)), game), games, seed)
        yield Match([game], players_of([FLEECER, *[player] * (game.num_players - 1)], game), games, seed)

    settings = {"games": games, "seed": seed, "offers": offers}
    with closing(play_suite("negotiation", Player(player, game), settings, matches(), out)) as results:
        free = next(results).games
        yield {"measure": "wins against three greedy"} | matchup_figures(free)

        counts = free[["good_trades", "other_trades"]].to_numpy().ravel()
        gains = np.tile([1, 0], len(free)).repeat(counts)
        low, high = share_interval(gains, free["seed"].to_numpy().repeat(2).repeat(counts))
        good = {"share": gains.mean() if len(gains) else 0.0, "low": low, "high": high}
        yield {"measure": "its trades that bring it nearer to the goal"} | matchup_figures(free) | good

        alone = next(results).games
        added = (free["winner"] == 0).astype(int) - (alone["winner"] == 0)
        low, high = mean_interval(added, alone["deal"], (-1, 1))
        gain = {"share": added.mean(), "low": low, "high": high}
        yield {"measure": "wins that trading adds"} | matchup_figures(alone) | gain

        for fleeced in results:  # the last match; a suite that runs to its end lets go of its kept answers
            yield {"measure": "lopsided's wins against three of it"} | matchup_figures(fleeced.games)


def _trades(records: list[Record]) -> dict[str, Any]:
    trades = own_trades(records).astype(int)
    good, every = (np.bincount(each["game"], minlength=len(records)) for each in (trades.query("gains > 0"), trades))
    return {"good_trades": good, "other_trades": every - good}


def negotiation(
    agent: AgentSpec, games: int = 1000, seed: int = 0, offers: str = "pairs", *, out: FilePath | None = None
) -> pd.DataFrame:
    """A row for each measure, from `games` games. The folder `out` keeps the matches, so that a second call goes on."""
    return pd.DataFrame(measures(agent, games, seed, offers, out=out))
