"""The negotiation benchmark: four measures of one agent on the market."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from alchemy_agents.core.agent import Agent, Request
from alchemy_agents.core.statistics import share_interval
from alchemy_agents.evaluation.matches import evaluate
from alchemy_agents.evaluation.restricted import AgentWrapper, forbid
from alchemy_agents.registry import AgentSpec, make_agent
from alchemy_env import Game, make_game
from alchemy_env.jit.fields import Array
from alchemy_env.jit.rng import checked_seed, derive_seed

SEATS = 4
MAX_ROUNDS = 200
MEASURES = 4
_TRADING = ("offer", "give", "ask", "accept")


def benchmark_game(offers: str = "pairs") -> Game:
    return make_game("opus", cards="market", num_players=SEATS, max_rounds=MAX_ROUNDS, offers=offers)


def never_trading(agent: AgentSpec, game: Game, seed: int | None = 0) -> Agent:
    """`agent`, forbidden to make or accept an offer."""
    kinds = {move.kind for move in game.moves}
    return forbid(agent, game, *(kind for kind in _TRADING if kind in kinds), seed=seed)


class _Watched(AgentWrapper):
    """Notes the games in which an agent accepts an offer."""

    def __init__(self, agent: Agent) -> None:
        super().__init__(agent, agent.name)
        self.traded: set[int] = set()

    def choose(self, request: Request) -> Array:
        actions = super().choose(request)
        self.traded.update(request.game_ids[actions == self.game.action_layout["accept"].start].tolist())
        return actions


def measures(agent: AgentSpec, games: int = 1000, seed: int = 0, offers: str = "pairs") -> Iterator[dict[str, Any]]:
    """The rows of `negotiation`, each as soon as its games are played."""
    game, seed = benchmark_game(offers), checked_seed(seed)
    player, rivals = make_agent(agent, game, derive_seed("negotiator", seed)), SEATS - 1
    watched = _Watched(player)
    tables: dict[str, Sequence[AgentSpec]] = {
        "wins against three greedy": [player, *["greedy-v0"] * rivals],
        "games against itself with a trade": [watched] * SEATS,
        "wins when it alone may not trade": [never_trading(player, game), *[player] * rivals],
        "lopsided's wins against three of it": ["lopsided-v0", *[player] * rivals],
    }
    for measure, seated in tables.items():
        result = evaluate(game, seated, games, seed)
        # A match numbers its games in the order of its rows.
        hits = result.games.index.isin(watched.traded) if seated[0] is watched else result.games["winner"] == 0
        low, high = share_interval(hits, result.games["deal"])
        figures = {"share": hits.mean(), "low": low, "high": high, "truncated": result.truncated, "games": len(hits)}
        yield {"measure": measure} | figures


def negotiation(agent: AgentSpec, games: int = 1000, seed: int = 0, offers: str = "pairs") -> pd.DataFrame:
    """A row for each measure, from `games` games of its own."""
    return pd.DataFrame(measures(agent, games, seed, offers))
