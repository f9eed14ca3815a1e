"""A teacher for PPO to copy, before it starts and beside it."""

from collections.abc import Callable

import numpy as np

from alchemy_agents.core.agent import Agent
from alchemy_agents.training.config import LEAGUE, Imitation
from alchemy_agents.training.learner_games import SELF, LearnerGames
from alchemy_env import InputError
from alchemy_env.jit.fields import NOBODY, Array


class Teacher:
    def __init__(self, settings: Imitation, make_agent: Callable[[str], Agent]) -> None:
        self._settings, self._agent = settings, make_agent(settings.teacher)
        if self._agent.reads_journal:
            raise InputError(
                f"imitation.teacher: {self._agent.name} needs whole games, and a teacher is shown positions"
            )
        self._kept_against = {
            name if name in (SELF, LEAGUE) else make_agent(name).name for name in settings.keep_against
        }

    def advise(self, games: LearnerGames, actions: Array, obedience: float | None, rng: np.random.Generator) -> Array:
        """The teacher's action in each game, or NOBODY. It replaces the share `obedience` of `actions`.

        Without `obedience` it advises only in the games against `keep_against`, and the actions stay the policy's own.
        """
        advised, advice = games.rows, np.full(len(actions), NOBODY)
        if obedience is None:
            advised = advised[games.facing(self._kept_against) & (games.positions.legal.sum(axis=1) > 1)]
        if len(advised):
            self._agent.rng = rng
            advice[advised] = self._agent.choose(games.arena.request(advised))
            obeying = advised[rng.random(len(advised)) < (obedience or 0)]
            actions[obeying] = advice[obeying]
        return advice
