"""Four measures of how one agent trades on the market."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from alchemy_agents.analysis.sampling import recorded_match
from alchemy_agents.analysis.trades import own_trades
from alchemy_agents.core.agent import Agent
from alchemy_agents.core.statistics import mean_interval, share_interval
from alchemy_agents.evaluation.matches import evaluate
from alchemy_agents.evaluation.restricted import forbid
from alchemy_agents.games.opus.tasks import FLEECER, THREE_GREEDY, TRADING
from alchemy_agents.interop.answers import keeping_answers
from alchemy_agents.registry import AgentSpec, make_agent
from alchemy_agents.studies.suite import games_at, matchup_figures, seats_at
from alchemy_env import Game
from alchemy_env.jit.rng import checked_seed, derive_seed

MEASURES = 4


def benchmark_game(offers: str = "pairs") -> Game:
    """The game of the benchmark's task `market`."""
    return games_at("opus", THREE_GREEDY, offers=offers)[0]


def never_trading(agent: AgentSpec, game: Game, seed: int | None = 0) -> Agent:
    """`agent`, forbidden to make or accept an offer."""
    kinds = {move.kind for move in game.moves}
    return forbid(agent, game, *(kind for kind in TRADING if kind in kinds), seed=seed)


def measures(agent: AgentSpec, games: int = 1000, seed: int = 0, offers: str = "pairs") -> Iterator[dict[str, Any]]:
    """The rows of `negotiation`, each as soon as its games are played."""
    game, seed = benchmark_game(offers), checked_seed(seed)
    player = make_agent(agent, game, derive_seed("negotiator", seed))
    with keeping_answers(["negotiation", player.name, player.terms(), games, seed, offers]):
        result, records = recorded_match(game, seats_at(THREE_GREEDY, player), games, seed)
        free = matchup_figures(result.games)
        yield {"measure": "wins against three greedy"} | free

        trades = own_trades(records)
        low, high = share_interval(trades["gains"], trades["seed"])
        good = {"share": trades["gains"].mean() if len(trades) else 0.0, "low": low, "high": high}
        yield {"measure": "its trades that bring it nearer to the goal"} | free | good

        alone = evaluate(game, seats_at(THREE_GREEDY, never_trading(player, game)), games, seed).games
        added = (result.games["winner"] == 0).astype(int) - (alone["winner"] == 0)
        low, high = mean_interval(added, alone["deal"], (-1, 1))
        gain = {"share": added.mean(), "low": low, "high": high}
        yield {"measure": "wins that trading adds"} | matchup_figures(alone) | gain

        fleeced = evaluate(game, [FLEECER, *[player] * (game.num_players - 1)], games, seed)
        yield {"measure": "lopsided's wins against three of it"} | matchup_figures(fleeced.games)


def negotiation(agent: AgentSpec, games: int = 1000, seed: int = 0, offers: str = "pairs") -> pd.DataFrame:
    """A row for each measure, from `games` games."""
    return pd.DataFrame(measures(agent, games, seed, offers))
