"""Copying a teacher, before PPO and beside it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from alchemy_agents.core.agent import Agent
from alchemy_agents.ppo.buffer import SeatBuffer
from alchemy_agents.training.config import LEAGUE, Imitation
from alchemy_agents.training.learner_games import SELF, LearnerGames
from alchemy_env.jit.fields import NOBODY, Array

_MAX_GRADIENT_NORM = 0.5  # as in PPO's update


class Teacher:
    def __init__(self, settings: Imitation, make_agent: Callable[[str], Agent]) -> None:
        self._settings, self._agent = settings, make_agent(settings.teacher)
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

    def fit(self, policy: Any, buffer: SeatBuffer, value_weight: float) -> dict[str, float]:
        """One supervised pass over the advice in the last rollout, at the optimiser's present rate."""
        losses = []
        for inputs, masks, advice, returns in buffer.get_advice(self._settings.minibatch):
            log_probs, values = policy.assess(inputs, masks)
            # A softened policy is fitted, so the one that plays makes fewer of the slips that a long game punishes.
            imitation_loss = torch.nn.functional.cross_entropy(log_probs / self._settings.sharpness, advice)
            value_loss = torch.nn.functional.mse_loss(values, returns)
            policy.optimizer.zero_grad()
            (imitation_loss + value_weight * value_loss).backward()
            torch.nn.utils.clip_grad_norm_(policy.parameters(), _MAX_GRADIENT_NORM)
            policy.optimizer.step()
            losses.append((imitation_loss.item(), value_loss.item()))
        means = np.mean(losses, axis=0).tolist() if losses else ()
        return dict(zip(("imitation_loss", "value_loss"), means, strict=False))
