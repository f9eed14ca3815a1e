"""A rollout, and the same decisions sorted into each seat's own transitions."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from alchemy_agents.training.learner_games import Endings
from alchemy_env.jit.fields import NOBODY, Array


class Moments(NamedTuple):
    """What one seat faces at some points of play. The leading dimensions depend on where it stands."""

    observation: Array
    action_mask: Array  # all false once the game is over
    player: Array
    game: Array  # an id that stays the same for a whole game
    turn: Array
    potential: Array  # that seat's shaping potential
    progress: Array  # its steps toward the goal, in games that count them
    state: Array  # the full state from its side; of width 0 unless asked for


@dataclass(frozen=True)
class Transitions:
    """A row for each decision, which ends at the same seat's next decision or at the end of the game."""

    observation: Array
    action_mask: Array
    action: Array
    reward: Array  # the seat's final reward, won or lost, on its last decision; otherwise 0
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


class _Unanswered(NamedTuple):
    """The decisions of seats that have not decided again yet."""

    moments: Moments
    actions: Array
    rows: Array


@dataclass
class Rollout:
    """Some steps of every game, as they were played. Seats and games alternate along a column."""

    moments: Moments  # (steps + 1) × games: the last row is the decision after the rollout
    actions: Array  # steps × games
    endings: dict[int, Endings]  # by the step that ended them
    last_moments: dict[int, Moments]  # likewise, ended games × seats
    players: int
    earlier: _Unanswered | None = None
    unanswered: _Unanswered | None = field(default=None, init=False)

    @cached_property
    def transitions(self) -> Transitions:
        """A seat's last decision here comes with the next rollout's transitions, once its outcome is known."""
        steps, games = self.actions.shape
        grids = [self.moments, *self.last_moments.values()]
        pieces = [[part.reshape(grid.turn.size, *part.shape[2:]) for part in grid] for grid in grids]
        pieces += [list(self.earlier.moments)] if self.earlier else []
        moments = Moments(*map(np.concatenate, zip(*pieces, strict=True)))
        count, each = len(moments.turn), np.arange(games)
        actions, rewards = np.zeros(count, np.int64), np.zeros(count, np.float32)
        terminated, truncated = np.zeros((2, count), np.bool_)
        actions[: self.actions.size] = self.actions.ravel()

        # By game and seat: the latest decision, as an index into `moments`. And by decision, what follows it.
        latest, following = np.full((games, self.players), NOBODY), np.full(count + 1, NOBODY)
        if self.earlier:
            places = np.arange(count - len(self.earlier.rows), count)
            latest[self.earlier.rows, self.earlier.moments.player], actions[places] = places, self.earlier.actions
        next_ending = (steps + 1) * games
        for step, seats in enumerate(self.moments.player):
            following[latest[each, seats]] = step * games + each  # NOBODY writes to the spare last entry
            latest[each, seats] = step * games + each if step < steps else NOBODY
            if (ended := self.endings.get(step)) is not None:
                places = next_ending + np.arange(ended.returns.size).reshape(ended.returns.shape)
                following[latest[ended.rows]], latest[ended.rows] = places, NOBODY
                rewards[places], truncated[places] = ended.returns, ended.truncated[:, None]
                terminated[places] = ~truncated[places]
                next_ending += places.size

        rows, _ = (latest != NOBODY).nonzero()
        waiting = latest[latest != NOBODY]
        self.unanswered = _Unanswered(Moments(*(part[waiting] for part in moments)), actions[waiting], rows)
        (now,) = (following[:count] != NOBODY).nonzero()
        now = np.concatenate([now[now >= next_ending], now[now < next_ending]])  # the earlier ones first
        then = following[now]
        return Transitions(
            observation=moments.observation[now],
            action_mask=moments.action_mask[now],
            action=actions[now],
            reward=rewards[then],
            next_observation=moments.observation[then],
            next_action_mask=moments.action_mask[then],
            terminated=terminated[then],
            truncated=truncated[then],
            turns=moments.turn[then] - moments.turn[now],
            potential=moments.potential[now],
            next_potential=np.where(terminated[then], np.float32(0), moments.potential[then]),
            player=moments.player[now],
            game=moments.game[now],
            state=moments.state[now],
            next_state=moments.state[then],
        )
