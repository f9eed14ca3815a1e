"""Generalised advantage estimation (Schulman et al., 2016, arXiv 1506.02438), along each seat's own decisions."""

import numpy as np

from alchemy_env.jit.fields import NOBODY, Array


def generalised_advantages(
    values: Array, rewards: Array, following: Array, turns: Array, gamma: float, gae_lambda: float
) -> Array:
    """Steps × games. `gamma` and `gae_lambda` are for each turn that passes, however many steps it takes.

    `values` is flat: those of the decisions, step by step, and then those of whatever comes after them. The others are
    steps × games: `following` is the index in `values` of the same seat's next moment, which is `turns` later.
    """
    steps, games = following.shape
    advantages = np.zeros(len(values), np.float32)
    for step in reversed(range(steps)):
        now, then, discount = slice(step * games, (step + 1) * games), following[step], gamma ** turns[step]
        # NaN stands for the unknown value of a truncated game, which is taken to be that of the seat's last decision.
        next_values = np.where(np.isnan(values[then]), values[now], values[then])
        td_error = rewards[step] + discount * next_values - values[now]
        advantage = td_error + discount * gae_lambda ** turns[step] * advantages[then]
        # A seat's last decision before the rollout's end has nothing to be compared with, so it teaches nothing.
        advantages[now] = np.where(then == NOBODY, 0, advantage)
    return advantages[: steps * games].reshape(steps, games)
