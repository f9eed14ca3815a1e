"""What the value learner needs from a game's algorithm: trajectories of positions, and a loss on their λ-returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from alchemy_agents.core.agent import Request
from alchemy_env.core.positions import Positions
from alchemy_env.jit.fields import Array


class Played(NamedTuple):
    """A rollout. Arrays are steps × games."""

    notes: Mapping[str, Array]  # what `ValueAlgorithm.act` noted
    seats: Array  # who decided, with one more step for who decides next
    games: Array  # ids, likewise
    over: Array  # the game ended before its next decision here
    returns: Array  # × seats: what each seat then got, and 0 after a truncation
    starts: Callable[[int], Positions]  # that many new starting positions, as the setting `starts` gives them
    withheld: Array | None = None  # the actions that seats now draw from to withhold, while a search decides that


class Trajectories(NamedTuple):
    """Positions that follow one another, as steps × games. All scores are the mover's."""

    inputs: Array  # × the active ones, counted from 1 and followed by zeros; a position with none is not learnt
    best: Array  # one step of lookahead
    played: Array  # the score of what was chosen
    link: Array  # 1 if the next step is what that led to, -1 if it is that from the other side, and otherwise 0
    end: Array  # where `link` is 0, what it led to

    def lambda_returns(self, td_lambda: float) -> Array:
        """The λ-return of each position, had its mover played the best move.

        Only the TD error that follows the played move is passed back, so exploring costs a target nothing.
        """
        targets = self.best.copy()
        for step in reversed(range(len(targets))):
            later = targets[step + 1] * self.link[step] if step + 1 < len(targets) else self.played[step]
            targets[step] += td_lambda * (np.where(self.link[step] == 0, self.end[step], later) - self.played[step])
        return targets


class ValueAlgorithm(ABC):
    """One run's way of playing and learning, made from the network, the game and `learner_settings`."""

    can_withhold = range(0)  # the actions that it can do without. Its network then has a method `avoid(action)`

    def __init__(self) -> None:
        self.simulated = 0  # the positions that it has evaluated since the last update
        self.metrics: dict[str, float] = {}  # of the latest trajectories

    @abstractmethod
    def act(self, request: Request, rng: np.random.Generator, withheld: Array | None) -> tuple[Array, dict[str, Array]]:
        """An action for each row, and notes with a row for each. `withheld` has the action that each does without."""

    @abstractmethod
    def trajectories(self, played: Played, rng: np.random.Generator) -> Trajectories:
        """What the value is to learn from now. The network changes after each call."""

    @abstractmethod
    def loss(self, scores: Tensor, targets: Tensor) -> Tensor:
        """Of the network's scores."""

    def other_losses(self, played: Played, rng: np.random.Generator) -> Iterator[tuple[str, Tensor]]:
        """Named losses of whatever else the network learns. The optimiser takes a step after each."""
        return iter(())

    def state_dict(self) -> dict[str, Any]:
        """What it has learnt outside the network."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:  # noqa: B027  (optional)
        """Take back what `state_dict` gave."""
