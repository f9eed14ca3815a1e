"""A rollout made ready for PPO's update: the values that it lacks, its advantages, and its minibatches."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

from alchemy_agents.learners.ppo.habits import Habits
from alchemy_agents.learners.ppo.loss import Minibatch
from alchemy_agents.networks.actor import Actor, NotFiniteError
from alchemy_agents.networks.contract import Output
from alchemy_agents.training.learner import Learner
from alchemy_agents.training.transitions import Moments, Rollout
from alchemy_env import InputError
from alchemy_env.jit.fields import Array


class Experience:
    def __init__(self, learner: Learner, rollout: Rollout, habits: Habits | None) -> None:
        if "log_prob" not in rollout.extras:
            raise InputError(
                "PPO's update needs the extras of PPO's act: return (actions, extras), as super().act does"
            )
        self._learner, self._actor, self._rollout, self._habits = learner, learner.actor, rollout, habits
        settings, moments, extras = learner.config.ppo, rollout.moments, rollout.extras
        gamma, trace = np.power([settings.gamma, settings.gae_lambda], 1 / rollout.players if settings.by_round else 1)

        played = (
            self._central(extras["inputs"], moments.state[:-1]) if self._actor.traits.has_critic else extras["value"]
        )
        next_value, next_outlook = self._values_after()
        final = {step: self._final_values(step) for step, ended in rollout.endings.items() if ended.truncated.any()}
        values = np.vstack([played, next_value])
        advantages, returns = rollout.advantages(values, gamma, trace, final_values=final, step_cost=settings.step_cost)
        self.explained_variance = float(1 - advantages.var() / spread) if (spread := returns.var()) else np.nan
        outlook = None
        if next_outlook is not None:
            # The outlook is of the result alone, and a truncated game is nobody's win.
            values, nothing = np.vstack([extras["outlook"], next_outlook]), dict.fromkeys(final, np.zeros(1))
            changes, outlook = rollout.advantages(values, 1.0, trace, final_values=nothing, shaped=False)
            advantages = advantages + settings.outlook_weight * changes
        decisions = moments.observation[:-1], extras["inputs"], moments.state[:-1], moments.action_mask[:-1]
        self._grids = *decisions, rollout.actions, extras["log_prob"], advantages, returns, outlook

    def _values_after(self) -> tuple[Array, Array | None]:
        """The value and the outlook of the decision after the rollout."""
        learner, now = self._learner, Moments(*(part[-1] for part in self._rollout.moments))
        inputs = self._actor.encode_rows(now.observation, learner.rollouts.positions, learner.rollouts.games.rows)
        habits = self._habits and self._habits.of(now.player, now.game, learner.rng)
        return self._values(
            inputs, now.state, habits, learner.seat_memory and learner.seat_memory.recall(now.player, now.game)
        )

    def _final_values(self, step: int) -> Array:
        """Ended games × seats: in those that were truncated, the value of each seat's last view."""
        rollout, ended, last = self._rollout, self._rollout.endings[step], self._rollout.last_moments[step]
        cut, values, states = ended.truncated.nonzero()[0], np.zeros(last.turn.shape, np.float32), None
        inputs = self._actor.encode_rows(np.concatenate(last.observation[cut]), ended.last, cut.repeat(rollout.players))
        habits = self._habits and np.concatenate(self._habits.played(last.game[cut, 0]))
        if "state" in rollout.extras:
            # Each seat's latest decision. If it made none in this rollout, nothing here depends on its value.
            rows, seats = ended.rows[cut].repeat(rollout.players), last.player[cut].ravel()
            states = rollout.extras["state"][
                step - (rollout.moments.player[step::-1, rows] == seats).argmax(axis=0), rows
            ]
        values[cut] = self._values(inputs, np.concatenate(last.state[cut]), habits, states)[0].reshape(len(cut), -1)
        return values

    def _values(self, inputs: torch.Tensor, full_state: Array, habits: Any, state: Any) -> tuple[Array, Array | None]:
        prediction = self._actor.predict(inputs, np.ones((1, 1), np.bool_), habits, state)
        if self._actor.traits.has_critic:
            return self._central(inputs.numpy()[None], full_state[None])[0], prediction.outlook
        return prediction.value, prediction.outlook

    @torch.no_grad()
    def _central(self, inputs: Array, full_states: Array) -> Array:
        steps = zip(map(self._on_device, inputs), map(self._on_device, full_states), strict=True)
        values = torch.stack([self._actor.critic(*each) for each in steps])
        if not values.isfinite().all():
            raise NotFiniteError(f"the critic of {self._actor.title} gave NaN or infinity")
        return values.cpu().numpy()

    def minibatches(self, size: int, wanted: Array | None = None) -> Iterator[Minibatch]:
        """The `wanted` decisions, by default all, shuffled. With memory, they come in whole columns."""
        (steps, games), rng = self._rollout.actions.shape, self._learner.rng
        wanted = np.ones((steps, games), np.bool_) if wanted is None else wanted
        if self._learner.seat_memory is None:
            places, count = np.flatnonzero(wanted), wanted.sum() // size
        else:
            places = np.flatnonzero(wanted.any(axis=0))
            count = min(len(places), len(places) * steps // size)
        for part in np.array_split(rng.permutation(places), max(1, count)) if len(places) else ():
            picks = part if self._learner.seat_memory is None else (games * np.arange(steps)[:, None] + part).ravel()
            extras = {name: self._take(each, picks) for name, each in self._rollout.extras.items() if name != "inputs"}
            fields: list[Any] = [None if grid is None else self._take(grid, picks) for grid in self._grids]
            yield Minibatch._make([*fields, extras, partial(self._output, fields[1], extras.get("habits"), part)])

    def _output(self, inputs: torch.Tensor, habits: torch.Tensor | None, columns: Array, actor: Actor) -> Output:
        if self._learner.seat_memory is None:
            return actor.run(inputs, habits)
        return self._learner.seat_memory.unroll(actor, inputs, habits, self._rollout.moments, columns)

    def _take(self, grid: Array, picks: Array) -> torch.Tensor:
        return self._on_device(grid.reshape(self._rollout.actions.size, *grid.shape[2:]).take(picks, axis=0))

    def _on_device(self, array: Array) -> torch.Tensor:
        return torch.from_numpy(array).to(self._learner.device)
