"""Advantages in which each seat is credited with its own outcome."""

import numpy as np

from alchemy_env.jit.fields import Array


def seat_advantages(
    values: Array,
    seats: Array,
    turns: Array,
    end_turns: Array,
    outcomes: Array,
    gamma: float,
    gae_lambda: float,
    step_cost: float = 0.0,
    earnings: tuple[Array, Array] | None = None,
    rewards: Array | None = None,
) -> Array:
    """Generalised advantages along each seat's own decisions, discounted by turns passed rather than by steps.

    `values`, `seats` and `turns` are (steps + 1) × games: the last row is the decision after the rollout.
    `end_turns` (steps × games) is the turn at which a step ended its game, or -1. There `outcomes`
    (steps × games × seats) holds each seat's reward, or after a truncation the value of its last view;
    NaN there stands for the value of its last decision.
    `earnings` are running totals, shaped like `values` and like `outcomes`; each rise is a reward.
    `rewards` (steps × games) are paid for single decisions.
    """
    steps, games, players = outcomes.shape
    earned, earned_at_end = earnings or (np.zeros_like(values), np.zeros_like(outcomes))
    each = np.arange(games)
    advantages = np.zeros((steps + 1, games))
    next_value, next_advantage, next_turn, next_earned = np.zeros((4, games, players))
    has_next = np.zeros((games, players), np.bool_)
    for step in range(steps, -1, -1):
        if step < steps and len(ended := (end_turns[step] >= 0).nonzero()[0]):
            next_value[ended], next_turn[ended] = outcomes[step, ended], end_turns[step, ended, None]
            next_advantage[ended], next_earned[ended], has_next[ended] = 0, earned_at_end[step, ended], True
        own = each, seats[step]
        gap = np.maximum(next_turn[own] - turns[step], 0)
        then = np.where(np.isnan(next_value[own]), values[step], next_value[own])
        target = gamma**gap * (then + gae_lambda**gap * next_advantage[own])
        target += next_earned[own] - earned[step]
        if step < steps and rewards is not None:
            target += rewards[step]
        if step < steps and step_cost:
            # A seat that answers offers in another's turn did not ask for those steps.
            target -= step_cost * (gap == 0) * (end_turns[step] < 0) * (seats[step] == turns[step] % players)
        # A seat's last decision before the rollout's end has nothing to be compared with, so it teaches nothing.
        advantages[step] = np.where(has_next[own], target - values[step], 0)
        next_value[own], next_advantage[own], next_turn[own] = values[step], advantages[step], turns[step]
        next_earned[own], has_next[own] = earned[step], True
    return advantages[:-1].astype(np.float32)
