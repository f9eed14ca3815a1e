"""Exploration that lasts a game.

Some plans pay only if they are kept up for hundreds of turns, so noise on single steps never finds them. A network may
have a small vector `habits`, which it also takes row by row as a second argument. Each seat plays a whole game with its
own noisy copy, and the vector moves toward the copies that won.
"""

from collections.abc import Sequence

import numpy as np
import torch

from alchemy_agents.core.arena import CALLER
from alchemy_agents.training.config import Exploration
from alchemy_agents.training.transitions import Rollout
from alchemy_env.jit.fields import Array

# About how many of the latest games the expected result against one opponent reflects.
_MEMORY = 300


class Habits:
    """The noisy copies at one batch of games."""

    def __init__(self, habits: torch.Tensor, settings: Exploration, games: int, players: int) -> None:
        self._habits, self._settings = habits, settings
        self._copies = np.zeros((games, players, len(habits)), np.float32)
        self._game_ids = np.full(games, -1)
        self._finished: dict[int, Array] = {}  # the copies of replaced games, by their ids
        self._results: dict[int, tuple[float, int]] = {}  # by opponent: the mean result, and the games seen

    def of(self, seats: Array, game_ids: Array, rng: np.random.Generator) -> Array:
        """Each deciding seat's copy. New games draw theirs."""
        for row in np.flatnonzero(game_ids != self._game_ids).tolist():
            self._finished[self._game_ids[row]] = self._copies[row].copy()
            noise = self._settings.noise * rng.standard_normal(self._copies.shape[1:], np.float32)
            self._copies[row] = self._habits.cpu().numpy() + noise
        self._game_ids = game_ids.copy()
        return self._copies[np.arange(len(seats)), seats]

    def played(self, game_ids: Array) -> Array:
        """Games × seats × habits: the copies of games that the last rollout ended."""
        return np.array([self._finished[each] for each in game_ids])

    def pull(self, rollout: Rollout) -> Array:
        """Which way the games that this rollout ended would move the habits."""
        centre, pull = self._habits.cpu().numpy(), np.zeros(len(self._habits), np.float32)
        for step, ended in rollout.endings.items():
            played = self.played(rollout.moments.game[step, ended.rows])
            games = zip(played, ended.returns > 0, ended.seats, ended.opponents, strict=True)
            for copies, won, seat, opponent in games:
                # Only a win counts: a reward for not losing would teach it to stall.
                seats = slice(None) if opponent == CALLER else slice(seat, seat + 1)
                usual, seen = self._results.get(opponent, (won[seats].mean(), 0))
                pull += (won[seats] - usual) @ (copies[seats] - centre)
                self._results[opponent] = usual + (won[seats].mean() - usual) / min(seen + 1, _MEMORY), seen + 1
        self._finished.clear()
        return pull

    def move(self, pulls: Sequence[Array], remaining: float) -> None:
        """At a rate that falls with the `remaining` share of the run."""
        step = self._settings.rate * remaining * np.sum(pulls, axis=0)
        self._habits += torch.from_numpy(step).to(self._habits.device)
