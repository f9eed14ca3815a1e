"""PPO, seat by seat. The loss is sb3-contrib's own; imitation is an optional first stage."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.logger import Logger

from alchemy_agents.core.agent import Decisions
from alchemy_agents.core.storage import replacing
from alchemy_agents.networks.actor import sample_actions
from alchemy_agents.ppo.advantages import seat_advantages
from alchemy_agents.ppo.buffer import SeatBuffer
from alchemy_agents.ppo.habits import Habits
from alchemy_agents.ppo.imitation import Teacher
from alchemy_agents.ppo.model import model_for
from alchemy_agents.ppo.policy import EXPORTED_RATE
from alchemy_agents.training.learner import Context, Learner
from alchemy_agents.training.rollouts import Rollouts
from alchemy_agents.training.transitions import Rollout
from alchemy_env import InputError
from alchemy_env.jit.fields import NOBODY, Array

_LOGGED = ("learning_rate", "value_loss", "approx_kl", "clip_fraction", "explained_variance")


class PpoLearner(Learner):
    stage = "ppo"
    can_imitate = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        if self.config.exploration.noise and not hasattr(self.network, "habits"):
            raise InputError(f"exploration.noise must be 0, since {self.actor.title} has no habits")
        self.teacher = Teacher(self.config.imitation, context.make_agent) if self.config.imitation.share else None
        self.model = model_for(
            self.actor,
            self.game,
            self.config.ppo,
            learning_rate=lambda _remaining: self.optimizer.param_groups[0]["lr"],  # the loop keeps the schedule
            rollout_buffer_class=SeatBuffer,
            device=self.actor.device,
        )
        self.model.set_logger(Logger(None, []))
        self.policy: Any = self.model.policy
        self.policy.actor, self.policy.optimizer = self.actor, self.optimizer
        self.buffer: Any = self.model.rollout_buffer
        self._habits: dict[Rollouts, Habits] = {}
        self._seen: list[tuple[list[Array], Array, Array, Array]] = []

    def act(self, decisions: Decisions) -> Array:
        inputs = self._inputs(decisions)
        odds, values = self.actor.predict(torch.from_numpy(inputs[0]), decisions.action_mask, *inputs[1:])
        actions = sample_actions(odds, self.rng)
        log_probs, advice = np.log(odds[np.arange(len(actions)), actions]), np.full(len(actions), NOBODY)
        if self.teacher is not None:
            # The learner takes over as it improves, so the teacher also corrects the states that it drifts into.
            obedience = 1 - self.progress if self.imitating else None
            advice = self.teacher.advise(self.rollouts.games, actions, obedience, self.rng)
        self._seen.append((inputs, values, log_probs, advice))
        return actions

    def learn(self, rollout: Rollout, progress: float) -> dict[str, float]:
        self._fill_buffer(rollout)
        if self.rollouts in self._habits:
            self._habits[self.rollouts].learn(rollout.endings, 1 - progress)
        if self.teacher is not None and self.imitating:
            # The critic learns too, so that PPO starts with one.
            losses = self.teacher.fit(self.policy, self.buffer, self.config.ppo.value_weight)
            return {"learning_rate": self.optimizer.param_groups[0]["lr"]} | losses
        self.model.train()
        logged = {name.removeprefix("train/"): float(value) for name, value in self.model.logger.name_to_value.items()}
        losses = {} if self.teacher is None else self.teacher.fit(self.policy, self.buffer, value_weight=0.0)
        losses |= {name: logged[name] for name in _LOGGED}
        return losses | {"entropy": -logged["entropy_loss"], "policy_loss": logged["policy_gradient_loss"]}

    def _inputs(self, decisions: Decisions) -> list[Array]:
        inputs = [self.encode(decisions).numpy()]
        if self.config.exploration.noise:
            if self.rollouts not in self._habits:
                shape = len(decisions), self.rollouts.game.num_players
                self._habits[self.rollouts] = Habits(self.network.get_buffer("habits"), self.config.exploration, *shape)
            inputs.append(self._habits[self.rollouts].of(decisions, len(self._seen), self.rng))
        return inputs

    def _fill_buffer(self, rollout: Rollout) -> None:
        buffer, moments, settings, shaping = self.buffer, rollout.moments, self.config.ppo, self.config.shaping
        observation, mask, player, game = (part[-1] for part in moments[:4])
        last = self._inputs(Decisions(observation, mask, player, game, np.zeros(len(game), np.bool_)))
        inputs, seen_values, log_probs, advice = zip(*self._seen, strict=True)
        self._seen = []
        buffer.inputs = [np.stack(each) for each in zip(*inputs, strict=True)]
        buffer.values, buffer.log_probs, buffer.advice = np.stack(seen_values), np.stack(log_probs), np.stack(advice)
        buffer.actions, buffer.action_masks, buffer.rng = rollout.actions, moments.action_mask[:-1], self.rng

        # Steps × games × heads, where a second head is the network's outlook.
        values = np.concatenate([buffer.values, self._values(*last)[None]]).reshape(*moments.turn.shape, -1)
        end_turns = np.full(rollout.actions.shape, -1)
        outcomes = np.zeros((values.shape[2], *rollout.actions.shape, rollout.players), np.float32)
        progress_at_end = np.zeros_like(outcomes[0])
        for step, ended in rollout.endings.items():
            end_turns[step, ended.rows], outcomes[:, step, ended.rows] = ended.turns, self._outcomes(rollout, step)
            progress_at_end[step, ended.rows] = rollout.last_moments[step].progress

        gamma, gae_lambda = np.power(
            [settings.gamma, settings.gae_lambda], 1 / rollout.players if settings.by_round else 1
        )
        course = moments.player, moments.turn, end_turns
        # Potential-based shaping is the same as adding the potential to every value, so no reward is changed.
        shaped = values[..., 0] + shaping.weight * moments.potential
        earnings = shaping.progress * moments.progress, shaping.progress * progress_at_end
        advantages = [seat_advantages(shaped, *course, outcomes[0], gamma, gae_lambda, settings.step_cost, earnings)]
        if self.actor.has_outlook:
            advantages.append(seat_advantages(values[..., 1], *course, outcomes[1], 1.0, gae_lambda))
        buffer.advantages = advantages[0] + settings.outlook_weight * sum(advantages[1:])
        buffer.returns = buffer.values + np.stack(advantages, axis=-1).reshape(buffer.values.shape)

    def _values(self, encoded: Array, *more: Array) -> Array:
        return self.actor.predict(torch.from_numpy(encoded), np.ones((1, 1), np.bool_), *more)[1]

    def _outcomes(self, rollout: Rollout, step: int) -> Array:
        """Heads × games × seats: the reward; after a truncation, the critic's value of that seat's last observation."""
        ended, last = rollout.endings[step], rollout.last_moments[step]
        outcomes = np.repeat(ended.returns[None], 1 + self.actor.has_outlook, axis=0)
        if len(cut := ended.truncated.nonzero()[0]):
            views = np.concatenate(last.observation[cut])
            inputs = [self.actor.encode_rows(views, ended.last, cut.repeat(rollout.players)).numpy()]
            if self.rollouts in self._habits:
                inputs.append(np.concatenate(self._habits[self.rollouts].played(step, ended.rows[cut])))
            values = self._values(*inputs).reshape(len(cut), rollout.players, -1)[..., 0]
            outcomes[0, cut] = values + self.config.shaping.weight * last.potential[cut]
        return outcomes

    def export(self, folder: Path) -> None:
        model = model_for(self.actor, self.game, self.config.ppo, learning_rate=EXPORTED_RATE, device="cpu")
        model.policy.get_submodule("actor").load_state_dict(self.actor.state_dict())
        with replacing(folder / "model.zip") as scratch:
            model.save(scratch)
