"""Past selves as opponents, favouring those that the learner still loses to."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from alchemy_agents.networks.actor import Actor
from alchemy_agents.networks.agent import NetworkAgent, agent_for
from alchemy_agents.networks.blueprint import Blueprint
from alchemy_agents.training.config import LEAGUE
from alchemy_agents.training.learner_games import Endings, LearnerGames

# About how many of the latest games a member's loss rate reflects.
_MEMORY = 200
_LEAST_PRIORITY = 0.01


class League:
    """It takes `weight` among the opponents at each of `tables`, and holds up to `size` members."""

    def __init__(self, tables: Sequence[LearnerGames], weight: float, size: int, blueprint: Blueprint) -> None:
        self._tables, self._weight, self._size, self._blueprint = tables, weight, size, blueprint
        self._first = len(tables[0].arena.agents)
        self.members: list[Actor] = []
        self.loss_rates: list[float] = []  # the learner's, against each member

    def add(self, weights: dict[str, Any], loss_rate: float = 0.5) -> None:
        """Enrol a copy of a network. In a full league it replaces the member that is beaten most easily."""
        member = Actor.build(self._blueprint, self._tables[0].game)
        member.network.load_state_dict(weights)
        place = len(self.members) if len(self.members) < self._size else int(np.argmin(self.loss_rates))
        self.members[place : place + 1], self.loss_rates[place : place + 1] = [member], [loss_rate]
        for games in self._tables:
            agent = agent_for(LEAGUE, games.game, place, member, trained_for={"skip_forced": games.skip_forced})
            if isinstance(agent, NetworkAgent):
                agent.samples = True
            games.arena.agents[self._first + place : self._first + place + 1] = [agent]

    def note(self, endings: Endings) -> None:
        lost = endings.returns[np.arange(len(endings.rows)), endings.seats] < 0
        for place, loss in zip(endings.opponents - self._first, lost.tolist(), strict=True):
            if place >= 0:
                self.loss_rates[place] += (loss - self.loss_rates[place]) / _MEMORY

    def field(self, rng: np.random.Generator) -> int:
        """Draw the member for the games dealt next. One at a time keeps the network calls in large batches."""
        priorities = np.square(self.loss_rates) + _LEAST_PRIORITY
        chosen = int(rng.choice(len(priorities), p=priorities / priorities.sum()))
        for games in self._tables:
            games.weights |= {self._first + place: self._weight * (place == chosen) for place in range(len(priorities))}
        return chosen

    def saved(self) -> list[tuple[dict[str, Any], float]]:
        """Arguments for `add` that rebuild the league."""
        return [(each.network.state_dict(), rate) for each, rate in zip(self.members, self.loss_rates, strict=True)]
