"""A teacher for PPO to copy, before it starts and beside it."""

from collections.abc import Callable

import numpy as np

from alchemy_agents.core.agent import Agent
from alchemy_agents.search.lookahead import LookaheadAgent, preferences
from alchemy_agents.training.config import LEAGUE, Imitation
from alchemy_agents.training.learner_games import SELF, LearnerGames
from alchemy_env import InputError
from alchemy_env.jit.fields import NOBODY, Array


class Teacher:
    def __init__(self, settings: Imitation, make_agent: Callable[[str], Agent]) -> None:
        self._settings, self._agent = settings, make_agent(settings.teacher)
        if self._agent.reads_history:
            raise InputError(
                f"imitation.teacher: {self._agent.name} needs whole games, and a teacher is shown positions"
            )
        if settings.temperature and not isinstance(self._agent, LookaheadAgent):
            raise InputError(f"imitation.temperature needs an engine as the teacher, not {self._agent.name}")
        self._kept_against = {
            name if name in (SELF, LEAGUE) else make_agent(name).name for name in settings.keep_against
        }

    def advise(
        self, games: LearnerGames, actions: Array, obedience: float | None, rng: np.random.Generator
    ) -> tuple[dict[str, Array], int]:
        """The teacher's action in each game, or NOBODY, and perhaps its odds; and how many positions it looked at.

        Its action replaces the share `obedience` of `actions`.
        Without `obedience` it advises only in the games against `keep_against`, and the actions stay the policy's own.
        """
        agent, legal, temperature = self._agent, games.positions.legal, self._settings.temperature
        advised, advice = games.rows, np.full(len(actions), NOBODY)
        odds = np.zeros((len(actions), legal.shape[1] * bool(temperature)), np.float32)
        if obedience is None:
            advised = advised[games.facing(self._kept_against) & (legal.sum(axis=1) > 1)]
        if len(advised):
            agent.rng, request = rng, games.arena.request(advised)
            if temperature and isinstance(agent, LookaheadAgent):
                odds[advised] = preferences(agent.look_ahead(request)[0], temperature)
                advice[advised] = odds[advised].argmax(axis=1)
            else:
                advice[advised] = agent.choose(request)
            obeying = advised[rng.random(len(advised)) < (obedience or 0)]
            actions[obeying] = advice[obeying]
        looked_at = legal[advised].sum(axis=1).clip(agent.budget).sum() if isinstance(agent, LookaheadAgent) else 0
        return {"advice": advice, "advised_odds": odds}, int(looked_at)
