"""The agents that need no training and no search."""

from alchemy_agents.core.advisor import Advisor
from alchemy_agents.core.agent import Agent, Request
from alchemy_env import Game, sample_legal
from alchemy_env.jit.fields import Array


class RandomAgent(Agent):
    def choose(self, request: Request) -> Array:
        actions: Array = sample_legal(request.positions.legal[request.rows], self.rng)
        return actions


class ScriptedAgent(Agent):
    """One of a game's rule-of-thumb players."""

    def __init__(self, name: str, game: Game, seed: int, style: str | int) -> None:
        super().__init__(name, game, seed)
        self.advisor = Advisor(game)
        self.style = style

    def choose(self, request: Request) -> Array:
        return self.advisor.advise(request.positions, request.rows, self.draw_seeds(len(request.rows)), self.style)
