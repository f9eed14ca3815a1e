"""Per-episode parameter noise (Plappert et al., 2018, arXiv 1706.01905) on a network's small buffer `habits`.

Some plans pay only if they are kept up for hundreds of turns, so noise on single steps never finds them. Here each seat
plays a whole game with its own noisy copy of the buffer, and the buffer moves toward the copies that won.
"""

from collections import defaultdict
from functools import partial

import numpy as np
import torch

from alchemy_agents.core.arena import CALLER
from alchemy_agents.learners.ppo import PPO
from alchemy_agents.networks.actor import Actor
from alchemy_agents.training.config import Config
from alchemy_agents.training.extensions import Extension
from alchemy_agents.training.learner import Context
from alchemy_agents.training.rollouts import Rollouts
from alchemy_agents.training.transitions import Rollout
from alchemy_env import InputError
from alchemy_env.jit.fields import Array

_BASELINE_GAMES = 300  # about how many of the latest games the expected result against one opponent reflects


class NoisyCopies:
    """The copies of the games in progress in one batch."""

    def __init__(self, noise: float) -> None:
        self._noise = noise
        self._game_ids = np.zeros(0, np.int64)  # in rising order, as games are dealt
        self._copies: Array = np.zeros(0, np.float32)  # games × seats × parameters
        self._baselines: dict[int, tuple[float, int]] = {}  # by opponent: the share of wins, and the games seen

    def draw(self, game_ids: Array, centre: Array, players: int, rng: np.random.Generator) -> None:
        """Give copies to those of these games that are new."""
        new_ids = np.unique(game_ids[game_ids > self._game_ids.max(initial=-1)])
        if len(new_ids):
            copies = centre + self._noise * rng.standard_normal((len(new_ids), players, len(centre)), np.float32)
            self._copies = np.concatenate([self._copies.reshape(-1, players, len(centre)), copies])
            self._game_ids = np.concatenate([self._game_ids, new_ids])

    def of(self, game_ids: Array, seats: Array) -> Array:
        copies: Array = self._copies[self._game_ids.searchsorted(game_ids), seats]
        return copies

    def gradient(self, rollout: Rollout, centre: Array) -> Array:
        """Toward the copies that won the games which this rollout ended. Those games are then forgotten."""
        gradient = np.zeros(len(centre), np.float32)
        for step, ended in rollout.endings.items():
            played = self._copies[self._game_ids.searchsorted(rollout.moments.game[step, ended.rows])]
            # Only a win counts: a reward for not losing would teach it to stall.
            for copies, won, seating in zip(played, ended.returns > 0, ended.seating, strict=True):
                own, opponent = seating == CALLER, int(seating.max())
                baseline, seen = self._baselines.get(opponent, (won[own].mean(), 0))
                gradient += (won[own] - baseline) @ (copies[own] - centre)
                baseline += (won[own].mean() - baseline) / min(seen + 1, _BASELINE_GAMES)
                self._baselines[opponent] = baseline, seen + 1
        in_progress = np.isin(self._game_ids, rollout.moments.game[-1])
        self._game_ids, self._copies = self._game_ids[in_progress], self._copies[in_progress]
        return gradient


class ParameterNoise(PPO, Extension):
    own_settings = ("exploration.",)

    @classmethod
    def why_unused(cls, config: Config, actor: Actor) -> str | None:
        if not hasattr(actor.network, "habits"):
            return f"{actor.title}, which has no habits,"
        if "habits" not in dict(actor.network.named_buffers()):
            raise InputError(f'{actor.title}: make its habits with self.register_buffer("habits", ...)')
        return None

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._noisy: dict[Rollouts, NoisyCopies] = defaultdict(partial(NoisyCopies, self.config.exploration.noise))

    def conditioning(self, game_ids: Array, seats: Array) -> Array | None:
        if not self.config.exploration.noise:
            return None
        copies = self._noisy[self.rollouts]
        copies.draw(game_ids, self.network.get_buffer("habits").cpu().numpy(), self.rollouts.game.num_players, self.rng)
        return copies.of(game_ids, seats)

    def learn(self, rollout: Rollout, progress: float) -> dict[str, float]:
        metrics = super().learn(rollout, progress)
        if self.config.exploration.noise:
            habits = self.network.get_buffer("habits")
            gradient = self.group.sum(self._noisy[self.rollouts].gradient(rollout, habits.cpu().numpy()))
            habits += torch.from_numpy(self.config.exploration.rate * (1 - progress) * gradient).to(habits)
        return metrics
