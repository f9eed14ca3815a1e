"""Agents that are described before their game is known."""

from abc import ABC, abstractmethod

from alchemy_agents.core.agent import Agent
from alchemy_env import Game


class Entrant(ABC):
    """It goes wherever an agent's name does: `make_agent` lets it enter the game."""

    @abstractmethod
    def enter(self, game: Game, seed: int, name: str | None = None) -> Agent:
        """The agent that plays `game`. `name` is the "module:attribute" that it was imported by, if it was."""
