"""One agent against a table of copies of another."""

from collections.abc import Sequence

from alchemy_agents.evaluation.matches import Result, evaluate
from alchemy_agents.registry import AgentSpec
from alchemy_env import Game


def play_against(agent: AgentSpec, opponent: AgentSpec, games: Sequence[Game], count: int, seed: int) -> Result:
    """A match with the opponent in every other seat."""
    return evaluate(games, [agent, *[opponent] * (games[0].num_players - 1)], count, seed)
