"""The agents and their games in other libraries' interfaces. Importing registers agents' names, and no library."""

from alchemy_agents.core.agent import Agent
from alchemy_agents.registry import register_agent
from alchemy_env import Game


def _language_model(name: str, game: Game, seed: int) -> Agent:
    from alchemy_agents.interop.llm import named_model

    return named_model(name).enter(game, seed)


def _openspiel_bot(name: str, game: Game, seed: int) -> Agent:
    from alchemy_agents.interop.openspiel import named_bot

    return named_bot(name, game, seed)


register_agent("llm", _language_model)
register_agent("openspiel", _openspiel_bot)
