"""The agents that a person can meet, and which names in a saved game are safe to load."""

import re

from alchemy_agents.core.agent import Agent
from alchemy_agents.core.kit import kit_for
from alchemy_app.guides import guide_for
from alchemy_env import Game


def baselines(game: Game) -> dict[str, str]:
    """The agents that come with a game, the weakest first, each with a line that says what it is."""
    kit, guide, found = kit_for(game), guide_for(game), {}
    policies = list(kit.policies(game))
    for name, line in guide.opponents(game).items():
        if name in guide.levels or name not in policies:
            found[name] = line
        if name in policies[:1]:  # which policy that is can depend on the cards
            found["ppo"] = line
    unranked = [*kit.knowledge.styles, *kit.agents, *["ppo"] * bool(policies)]
    known = {name.partition(":")[0] for name in found}
    return found | {name: "An agent that comes with this game." for name in unranked if name not in known}


def usual_opponent(game: Game) -> str:
    """It plays with any cards and options."""
    return next(iter(guide_for(game).levels), kit_for(game).knowledge.styles[0])


def caveat(agent: Agent) -> str:
    """What a person should know about how this agent suits the cards."""
    if not agent.knows_cards:
        return "It was trained on other cards, so it may play worse with these."
    return next(filter(None, map(caveat, agent.wrapped)), "")


def is_baseline(name: str, game: Game) -> bool:
    """Whether loading this agent reads no file but the package's own, and runs no other code."""
    kit = kit_for(game)
    families = "|".join(map(re.escape, ["random", "mcts", "ppo", *kit.knowledge.styles, *kit.agents]))
    return re.fullmatch(rf"({families})(-v\d+(:\w+)?|:\d+)?(\+ppo(-v\d+)?)?", name) is not None
