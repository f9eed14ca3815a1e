"""Past selves as opponents, favouring those that the learner still loses to."""

from typing import Any

import numpy as np

from alchemy_agents.networks.weights import NetworkAgent
from alchemy_agents.ppo.policy import LeanPolicy
from alchemy_agents.training.config import LEAGUE, Ppo
from alchemy_agents.training.learner_games import Endings, LearnerGames

# About how many of the latest games a member's loss rate reflects.
_MEMORY = 200
_LEAST_PRIORITY = 0.01


class League:
    """It takes `weight` among the opponents of `games`, and holds up to `size` members."""

    def __init__(self, games: LearnerGames, weight: float, size: int, settings: Ppo) -> None:
        self._games, self._weight, self._size, self._settings = games, weight, size, settings
        self._first = len(games.arena.agents)
        self.members: list[NetworkAgent] = []
        self.loss_rates: list[float] = []  # the learner's, against each member

    def add(self, weights: dict[str, Any], loss_rate: float = 0.5) -> None:
        """Enrol a copy of a network. In a full league it replaces the member that is beaten most easily."""
        if len(self.members) < self._size:
            game, place = self._games.game, len(self.members)
            policy = LeanPolicy.blank(game, self._settings.hidden, self._settings.slot_width)
            member = NetworkAgent(LEAGUE, game, place, policy)
            member.samples = True
            self.members.append(member)
            self.loss_rates.append(loss_rate)
            self._games.arena.agents.append(member)
        else:
            place = int(np.argmin(self.loss_rates))
            self.loss_rates[place] = loss_rate
        self.members[place].policy.load_state_dict(weights)

    def note(self, endings: Endings) -> None:
        lost = endings.returns[np.arange(len(endings.rows)), endings.seats] < 0
        for place, loss in zip(endings.opponents - self._first, lost.tolist(), strict=True):
            if place >= 0:
                self.loss_rates[place] += (loss - self.loss_rates[place]) / _MEMORY

    def field(self, rng: np.random.Generator) -> int:
        """Draw the member for the games dealt next. One at a time keeps the network calls in large batches."""
        priorities = np.square(self.loss_rates) + _LEAST_PRIORITY
        chosen = int(rng.choice(len(priorities), p=priorities / priorities.sum()))
        for place in range(len(self.members)):
            self._games.weights[self._first + place] = self._weight * (place == chosen)
        return chosen

    def saved(self) -> list[tuple[dict[str, Any], float]]:
        """Arguments for `add` that rebuild the league."""
        return [(member.policy.state_dict(), rate) for member, rate in zip(self.members, self.loss_rates, strict=True)]
