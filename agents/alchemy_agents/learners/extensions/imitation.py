"""Copying a teacher by DAgger (Ross et al., 2011, arXiv 1011.0686), before PPO starts and beside it."""

from typing import Any

import numpy as np
import torch

from alchemy_agents.core.agent import Decisions
from alchemy_agents.learners.experience import Experience
from alchemy_agents.learners.ppo import PPO
from alchemy_agents.networks.actor import Actor
from alchemy_agents.registry import make_agent
from alchemy_agents.search.lookahead import LookaheadAgent, preferences
from alchemy_agents.training.config import LEAGUE, SELF, Config
from alchemy_agents.training.extensions import Extension
from alchemy_agents.training.learner import Context, Stage
from alchemy_env import InputError
from alchemy_env.jit.fields import NOBODY, Array

IMITATION = "imitation"
_FINAL_SHARE = 0.05  # the learning rate falls to this share of itself while it copies


class Imitation(PPO, Extension):
    own_settings = ("imitation.teacher",)

    @classmethod
    def why_unused(cls, config: Config, actor: Actor) -> str | None:
        return None if config.imitation.share else "a run whose imitation.share is 0"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        settings = self.config.imitation
        self._teacher = teacher = context.make_agent(settings.teacher)
        if teacher.reads_history:
            raise InputError(f"imitation.teacher: {teacher.name} needs whole games, and a teacher is shown positions")
        if settings.temperature and not isinstance(teacher, LookaheadAgent):
            raise InputError(f"imitation.temperature needs an engine as the teacher, not {teacher.name}")
        self._kept_against = {
            name if name in (SELF, LEAGUE) else make_agent(context.lasting_name(name), self.game).name
            for name in settings.keep_against
        }

    def stage_at(self, steps: int, total: int) -> Stage:
        copying = round(self.config.imitation.share * total)
        if steps >= copying:
            return super().stage_at(steps - copying, total - copying)
        progress = steps / copying
        return Stage(IMITATION, progress, self.config.imitation.learning_rate * (1 - (1 - _FINAL_SHARE) * progress))

    def act(self, decisions: Decisions) -> tuple[Array, dict[str, Any]]:
        """Adds the teacher's action in each game, or NOBODY. With a temperature, also its probabilities."""
        actions, extras = super().act(decisions)
        games, legal, temperature = self.rollouts.games, decisions.action_mask, self.config.imitation.temperature
        is_copying = self.current_stage.name == IMITATION
        rows = games.rows if is_copying else games.rows[games.facing(self._kept_against) & (legal.sum(axis=1) > 1)]
        advice = np.full(len(actions), NOBODY)
        probabilities = np.zeros((len(actions), legal.shape[1] if temperature else 0), np.float32)
        if len(rows):
            self._teacher.rng, request = self.rng, games.arena.request(rows)
            self.simulated += self._teacher.positions_searched(request)
            if temperature and isinstance(self._teacher, LookaheadAgent):
                probabilities[rows] = preferences(self._teacher.look_ahead(request)[0], temperature)
                advice[rows] = probabilities[rows].argmax(axis=1)
            else:
                advice[rows] = self._teacher.choose(request)
        if is_copying:
            # β falls as the learner improves, so the teacher also corrects the states that the learner drifts into.
            beta = 1 - self.current_stage.progress
            actions = np.where(self.rng.random(len(actions)) < beta, advice, actions)
        return actions, extras | {"advice": advice, "advised_probabilities": probabilities}

    def train_epochs(self, experience: Experience, progress: float) -> dict[str, float]:
        """PPO's passes once the copying stage is over, and one pass over the teacher's advice."""
        settings, is_copying = self.config.imitation, self.current_stage.name == IMITATION
        metrics = {} if is_copying else super().train_epochs(experience, progress)
        losses = []
        for batch in experience.minibatches(settings.minibatch, experience.rollout.extras["advice"] != NOBODY):
            output = batch.output_of(self.actor)
            targets = batch.extras["advised_probabilities" if settings.temperature else "advice"]
            # A softened policy is fitted, so the one that plays makes fewer of the slips that a long game punishes.
            softened = output.log_probs(batch.action_mask) / settings.sharpness
            imitation_loss = torch.nn.functional.cross_entropy(softened, targets, ignore_index=NOBODY)
            # At first the critic learns too, so that PPO starts with one.
            value_loss = self.value_heads_loss(batch, output)
            self.descend_gradient(imitation_loss + is_copying * self.config.ppo.value_weight * value_loss)
            losses.append((imitation_loss.item(), value_loss.item()))
        if losses:
            metrics = dict(zip(("imitation_loss", "value_loss"), np.mean(losses, axis=0), strict=True)) | metrics
        return metrics
