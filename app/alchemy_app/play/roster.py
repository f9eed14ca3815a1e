"""The agents that a person can meet, and which names in a saved game are safe to load."""

import re

from alchemy_agents.core.kit import kit_for
from alchemy_app.guides import guide_for
from alchemy_env import Game

_SEARCH_BUDGET = 400


def baselines(game: Game) -> list[str]:
    """The names of the agents that come with a game, the usual opponent first."""
    kit = kit_for(game)
    policies = list(kit.policies(game))
    trained = ["ppo", *policies[1:], f"mcts:{_SEARCH_BUDGET}+ppo"] if policies else []
    return [*guide_for(game).levels, *kit.knowledge.styles, "random", *kit.agents, f"mcts:{_SEARCH_BUDGET}", *trained]


def is_baseline(name: str, game: Game) -> bool:
    """Whether loading this agent reads no file but the package's own, and runs no other code."""
    kit = kit_for(game)
    families = "|".join(map(re.escape, ["random", "mcts", "ppo", *kit.knowledge.styles, *kit.agents]))
    return re.fullmatch(rf"({families})(-v\d+(:\w+)?|:\d+)?(\+ppo(-v\d+)?)?", name) is not None
