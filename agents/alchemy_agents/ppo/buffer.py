"""A rollout buffer in which each seat is credited with its own outcome."""

from collections.abc import Generator, Iterator

import numpy as np
import torch
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer, MaskableRolloutBufferSamples

from alchemy_env.jit.fields import NOBODY, Array


def seat_advantages(
    values: Array,
    seats: Array,
    turns: Array,
    end_turns: Array,
    outcomes: Array,
    gamma: float,
    gae_lambda: float,
    step_cost: float = 0.0,
) -> Array:
    """Generalised advantages along each seat's own decisions, discounted by turns passed rather than by steps.

    `values`, `seats` and `turns` are (steps + 1) × games: the last row is the decision after the rollout.
    `end_turns` (steps × games) is the turn at which a step ended its game, or -1. There `outcomes`
    (steps × games × seats) holds each seat's reward, or after a truncation the value of its last view.
    """
    steps, games, players = outcomes.shape
    each = np.arange(games)
    advantages = np.zeros((steps + 1, games))
    next_value, next_advantage, next_turn = np.zeros((3, games, players))
    has_next = np.zeros((games, players), np.bool_)
    for step in range(steps, -1, -1):
        if step < steps and len(ended := (end_turns[step] >= 0).nonzero()[0]):
            next_value[ended], next_turn[ended] = outcomes[step, ended], end_turns[step, ended, None]
            next_advantage[ended], has_next[ended] = 0, True
        own = each, seats[step]
        gap = np.maximum(next_turn[own] - turns[step], 0)
        target = gamma**gap * (next_value[own] + gae_lambda**gap * next_advantage[own])
        if step < steps:
            target -= step_cost * (gap == 0) * (end_turns[step] < 0)
        # A seat's last decision before the rollout's end has nothing to be compared with, so it teaches nothing.
        advantages[step] = np.where(has_next[own], target - values[step], 0)
        next_value[own], next_advantage[own], next_turn[own] = values[step], advantages[step], turns[step]
        has_next[own] = True
    return advantages[:-1].astype(np.float32)


class SeatBuffer(MaskableRolloutBuffer):
    """Filled row by row by `SeatPPO`. Observations stay int8 and masks bool, to keep minibatches cheap."""

    rng: np.random.Generator
    advice: Array  # a teacher's action where one was asked for, or else NOBODY

    def reset(self) -> None:
        shape = self.buffer_size, self.n_envs
        if not hasattr(self, "observations"):
            self.observations = np.empty((*shape, *self.obs_shape), np.int8)
            self.action_masks = np.empty((*shape, self.action_space.n), np.bool_)  # type: ignore[attr-defined]
        self.actions, self.advice = np.zeros(shape, np.int64), np.full(shape, NOBODY)
        self.values, self.log_probs, self.advantages, self.returns = np.zeros((4, *shape), np.float32)

    def get(self, batch_size: int | None = None) -> Generator[MaskableRolloutBufferSamples, None, None]:  # type: ignore[override]
        fields = self.observations, self.actions, self.values, self.log_probs, self.advantages, self.returns
        places = np.arange(self.actions.size)
        for batch in self._shuffled([*fields, self.action_masks], places, batch_size or len(places)):
            yield MaskableRolloutBufferSamples(*batch)

    def get_advice(self, batch_size: int) -> Iterator[list[torch.Tensor]]:
        """Minibatches of the observations, masks, teacher's actions and returns where there is advice."""
        if len(places := np.flatnonzero(self.advice != NOBODY)):
            fields = [self.observations, self.action_masks, self.advice, self.returns]
            yield from self._shuffled(fields, places, batch_size)

    def _shuffled(self, fields: list[Array], places: Array, batch_size: int) -> Iterator[list[torch.Tensor]]:
        flat = [field.reshape(-1, *field.shape[2:]) for field in fields]
        for picks in np.array_split(self.rng.permutation(places), max(1, len(places) // batch_size)):
            yield [torch.from_numpy(field.take(picks, axis=0)).to(self.device) for field in flat]
