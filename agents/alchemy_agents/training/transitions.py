"""A rollout, and the same decisions sorted into each seat's own transitions."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from alchemy_agents.core.user_code import guarding
from alchemy_agents.training.advantages import generalised_advantages
from alchemy_agents.training.learner_games import Endings
from alchemy_env import InputError
from alchemy_env.jit.fields import NOBODY, Array


def as_array(numbers: Any) -> Array:
    """Also from a torch tensor on any device."""
    return np.asarray(numbers.detach().cpu() if hasattr(numbers, "detach") else numbers)


class Moments(NamedTuple):
    """What one seat faces at some points of play. The leading dimensions depend on where it stands."""

    observation: Array
    action_mask: Array  # all false once the game is over
    player: Array
    game: Array  # an id that stays the same for a whole game
    turn: Array
    potential: Array  # that seat's shaping potential, times its weight
    progress: Array  # its steps toward the goal, times the pay for one
    state: Array  # the full state from its side; of width 0 unless asked for
    setup: Array  # which of the batch's variants of the game it is


@dataclass(frozen=True)
class Transitions:
    """A row for each decision, which ends at the same seat's next decision or at the end of the game."""

    observation: Array
    action_mask: Array
    action: Array
    reward: Array  # the seat's final reward, won or lost, on its last decision; plus any extra reward
    next_observation: Array
    next_action_mask: Array  # all false once the game is over
    terminated: Array
    truncated: Array  # the game hit its limit, so the value of `next_observation` still counts
    turns: Array  # that ended in between: discount by gamma ** turns
    potential: Array
    next_potential: Array  # 0 where terminated
    player: Array
    game: Array
    state: Array
    next_state: Array

    def __len__(self) -> int:
        return len(self.action)

    def to(self, device: Any) -> Any:
        """The same with torch tensors on this device, such as a learner's `device`."""
        import torch  # collecting needs no torch

        tensors: dict[str, Any] = {name: torch.as_tensor(part, device=device) for name, part in vars(self).items()}
        return Transitions(**tensors)


Reward: TypeAlias = Callable[[Transitions], Any]


class Unanswered(NamedTuple):
    """The decisions of seats that have not decided again yet."""

    moments: Moments
    actions: Array
    rows: Array


@dataclass
class Rollout:
    """Some steps of every game, as they were played. Seats and games alternate along a column."""

    moments: Moments  # (steps + 1) × games: the last row is the decision after the rollout
    actions: Array  # steps × games
    extras: dict[str, Array]  # likewise: what `act` returned beside the actions
    endings: dict[int, Endings]  # by the step that ended them
    last_moments: dict[int, Moments]  # likewise, ended games × seats
    players: int
    earlier: Unanswered | None = None
    reward: Reward | None = None
    unanswered: Unanswered = field(init=False)
    _step_cost: float = field(init=False, default=0.0)

    def __post_init__(self) -> None:
        """Link each decision to what follows it. An index counts the grid, then the endings, then `earlier`."""
        (steps, games), earlier = self.actions.shape, self.earlier
        self._first_earlier = self.moments.turn.size + sum(each.turn.size for each in self.last_moments.values())
        count, each = self._first_earlier + (len(earlier.rows) if earlier else 0), np.arange(games)
        latest, following = np.full((games, self.players), NOBODY), np.full(count + 1, NOBODY)
        if earlier:
            latest[earlier.rows, earlier.moments.player] = np.arange(self._first_earlier, count)
        next_ending = self.moments.turn.size
        for step, seats in enumerate(self.moments.player):
            following[latest[each, seats]] = step * games + each  # NOBODY writes to the spare last entry
            latest[each, seats] = step * games + each if step < steps else NOBODY
            if (ended := self.endings.get(step)) is not None:
                places = next_ending + np.arange(ended.returns.size).reshape(ended.returns.shape)
                following[latest[ended.rows]], latest[ended.rows] = places, NOBODY
                next_ending += places.size
        self._following = following[:count]

        at = np.divmod(latest[(latest != NOBODY) & (latest < self._first_earlier)], games)
        waiting = [[*(part[at] for part in self.moments), self.actions[at], at[1]]]
        if earlier:
            still = latest[latest >= self._first_earlier] - self._first_earlier
            waiting.append([part[still] for part in (*earlier.moments, earlier.actions, earlier.rows)])
        *moments, actions, rows = map(np.concatenate, zip(*waiting, strict=True))
        self.unanswered = Unanswered(Moments(*moments), actions, rows)

    @property
    def transitions(self) -> Transitions:
        """A seat's last decision here comes with the next rollout's transitions, once its outcome is known."""
        return self._paid[0]

    @cached_property
    def _paid(self) -> tuple[Transitions, Array]:
        """The transitions; and steps × games, what `reward` adds to each decision of this rollout."""
        (now,) = (self._following != NOBODY).nonzero()
        now = np.concatenate([now[now >= self._first_earlier], now[now < self._first_earlier]])
        transitions, progress = self._transitions_from(now)
        extra, grid = np.zeros(len(now), np.float32), np.zeros(self.actions.size, np.float32)
        if self.reward is not None and len(now):
            with guarding("the reward function"):
                extra = as_array(self.reward(transitions)).astype(np.float32)
            if extra.shape != now.shape or not np.isfinite(extra).all():
                raise InputError(f"the reward function must return a finite number for each of {len(now)} transitions")
        grid[now[now < len(grid)]] = extra[now < len(grid)]
        return replace(transitions, reward=transitions.reward + progress + extra), grid.reshape(self.actions.shape)

    def _transitions_from(self, now: Array) -> tuple[Transitions, Array]:
        grids = [self.moments, *self.last_moments.values()]
        pieces = [[part.reshape(grid.turn.size, *part.shape[2:]) for part in grid] for grid in grids]
        pieces += [list(self.earlier.moments)] if self.earlier else []
        moments, then = Moments(*map(np.concatenate, zip(*pieces, strict=True))), self._following[now]
        actions, rewards = np.zeros(len(moments.turn), np.int64), np.zeros(len(moments.turn), np.float32)
        actions[: self.actions.size], truncated = self.actions.ravel(), np.zeros(len(actions), np.bool_)
        actions[self._first_earlier :] = self.earlier.actions if self.earlier else 0
        endings = slice(self.moments.turn.size, self._first_earlier)
        if ended := self.endings.values():
            rewards[endings] = np.concatenate([each.returns.ravel() for each in ended])
            truncated[endings] = np.concatenate([each.truncated.repeat(self.players) for each in ended])
        terminated = (then >= endings.start) & ~truncated[then]
        return Transitions(
            observation=moments.observation[now],
            action_mask=moments.action_mask[now],
            action=actions[now],
            reward=rewards[then],
            next_observation=moments.observation[then],
            next_action_mask=moments.action_mask[then],
            terminated=terminated,
            truncated=truncated[then],
            turns=moments.turn[then] - moments.turn[now],
            potential=moments.potential[now],
            next_potential=np.where(terminated, np.float32(0), moments.potential[then]),
            player=moments.player[now],
            game=moments.game[now],
            state=moments.state[now],
            next_state=moments.state[then],
        ), moments.progress[then] - moments.progress[now]

    def with_step_cost(self, cost: float) -> "Rollout":
        """The same rollout, whose advantages charge for each decision of a seat's own turn but the last."""
        charged = copy.copy(self)
        charged._step_cost = cost
        return charged

    def advantages(
        self,
        values: Any,
        gamma: float,
        gae_lambda: float,
        *,
        final_values: Mapping[int, Array] | None = None,
        step_cost: float = 0.0,
        shaped: bool = True,
    ) -> tuple[Array, Array]:
        """Steps × games: each decision's advantage along its own seat's decisions, and the target for its value.

        `values` are the deciding seats', (steps + 1) × games like `moments`. `final_values` are shaped like
        `last_moments`, and count for truncated games; without them, a seat's last value stands. `gamma` and
        `gae_lambda` are for each turn. Without `shaped`, only the game's own reward counts.
        """
        moments = self.moments
        values = as_array(values).astype(np.float32)
        if values.size != moments.turn.size or values.shape[0] not in (len(moments.turn), values.size):
            raise InputError(f"values must have the shape {moments.turn.shape} of rollout.moments, not {values.shape}")
        values = values.reshape(moments.turn.shape)
        if not np.isfinite(values).all():
            raise InputError("values must be finite")
        following = self._following[: self.actions.size].reshape(self.actions.shape)
        turns = np.maximum(self._flat("turn")[following] - moments.turn[:-1], 0)
        outcomes = [self._outcomes(step, final_values or {}, shaped) for step in self.endings]
        # Potential-based shaping (Ng et al., 1999) is the same as adding the potential to every value.
        flat_values = np.concatenate([(values + shaped * moments.potential).ravel(), *outcomes])
        rewards = self._extra_rewards(following) if shaped else np.zeros(following.shape, np.float32)
        if cost := step_cost + self._step_cost:
            # A seat that answers offers in another's turn did not ask for those steps.
            is_idle = (turns == 0) & (moments.player == moments.turn % self.players)[:-1]
            for step, ended in self.endings.items():
                is_idle[step, ended.rows] = False
            rewards -= cost * is_idle
        advantages = generalised_advantages(flat_values, rewards, following, turns, gamma, gae_lambda)
        return advantages, values[:-1] + advantages

    def _flat(self, name: str) -> Array:
        """One field of `moments` and then of `last_moments`, as `_following` indexes them."""
        return np.concatenate([getattr(each, name).ravel() for each in (self.moments, *self.last_moments.values())])

    def _outcomes(self, step: int, final_values: Mapping[int, Array], shaped: bool) -> Array:
        """For each seat of the games that this step ended: its reward, or the value of its last view."""
        ended, last_values = self.endings[step], final_values.get(step, np.nan)
        last_values = last_values + shaped * self.last_moments[step].potential
        return np.where(ended.truncated[:, None], last_values, ended.returns).ravel()

    def _extra_rewards(self, following: Array) -> Array:
        progress: Array = self._flat("progress")[following] - self.moments.progress[:-1]
        return progress if self.reward is None else progress + self._paid[1]
