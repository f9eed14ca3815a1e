"""Prioritised fictitious self-play (Vinyals et al., 2019): past selves as opponents, the hardest most often."""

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
    """It holds up to `size` members, one of which takes the seats of `PAST_SELF` in each of `batches`."""

    def __init__(self, batches: Sequence[LearnerGames], size: int, blueprint: Blueprint) -> None:
        self._size, self._blueprint, self._game = size, blueprint, batches[0].game
        self._first = {games: len(games.arena.agents) for games in batches}  # the index of the first member there
        self.members: list[Actor] = []
        self.loss_rates: list[float] = []  # the learner's, against each member

    def add(self, weights: dict[str, Any], loss_rate: float = 0.5) -> None:
        """Enrol a copy of a network. In a full league it replaces the member that is beaten most easily."""
        member = Actor.build(self._blueprint, self._game)
        member.network.load_state_dict(weights)
        place = len(self.members) if len(self.members) < self._size else int(np.argmin(self.loss_rates))
        self.members[place : place + 1], self.loss_rates[place : place + 1] = [member], [loss_rate]
        for games, first in self._first.items():
            agent = agent_for(LEAGUE, games.game, place, member, trained_for={"skip_forced": games.skip_forced})
            if isinstance(agent, NetworkAgent):
                agent.samples = True
            games.arena.agents[first + place : first + place + 1] = [agent]

    def note(self, games: LearnerGames, endings: Endings) -> None:
        lost = endings.returns[np.arange(len(endings.rows)), endings.seats] < 0
        # A game has at most one member, and members come after all other agents.
        for place, loss in zip(endings.seating.max(axis=1) - self._first[games], lost.tolist(), strict=True):
            if place >= 0:
                self.loss_rates[place] += (loss - self.loss_rates[place]) / _MEMORY

    def draw(self, rng: np.random.Generator) -> int:
        """Choose the member for the games dealt next. One at a time keeps the network calls in large batches."""
        priorities = np.square(self.loss_rates) + _LEAST_PRIORITY
        chosen = int(rng.choice(len(priorities), p=priorities / priorities.sum()))
        for games, first in self._first.items():
            games.past_self = first + chosen
        return chosen

    def saved(self) -> list[tuple[dict[str, Any], float]]:
        """Arguments for `add` that rebuild the league."""
        return [(each.network.state_dict(), rate) for each, rate in zip(self.members, self.loss_rates, strict=True)]
