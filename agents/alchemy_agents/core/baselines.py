"""The agents that need no training and no search."""

import numpy as np

from alchemy_agents.core.advisor import Advisor
from alchemy_agents.core.agent import Agent, Assessment, Request
from alchemy_agents.core.provenance import SCRIPTED, UNTRAINED
from alchemy_env import AlchemyEnv, Game, sample_legal
from alchemy_env.jit.fields import Array

_SAMPLES = 100


class RandomAgent(Agent):
    trained_for = UNTRAINED
    is_built_in = True

    def choose(self, request: Request) -> Array:
        actions: Array = sample_legal(request.positions.legal[request.rows], self.rng)
        return actions

    def assess(self, env: AlchemyEnv) -> Assessment:
        legal = self.request_for(env).positions.legal[0]
        return Assessment(legal / legal.sum(), None)


class ScriptedAgent(Agent):
    """One of a game's rule-of-thumb players."""

    trained_for = SCRIPTED
    is_built_in = True

    def __init__(self, name: str, game: Game, seed: int, style: str | int) -> None:
        super().__init__(name, game, seed)
        self.advisor = Advisor(game)
        self.style = style

    def choose(self, request: Request) -> Array:
        return self.advisor.advise(request.positions, request.rows, self.draw_seeds(len(request.rows)), self.style)

    def assess(self, env: AlchemyEnv) -> Assessment:
        request = self.request_for(env)
        actions = self.advisor.advise(
            request.positions, request.rows.repeat(_SAMPLES), self.draw_seeds(_SAMPLES), self.style
        )
        value = self.advisor.heuristic_values(request.positions, request.rows)[0, request.positions.states["player"][0]]
        return Assessment(np.bincount(actions, minlength=len(self.game.moves)) / _SAMPLES, float(value))
