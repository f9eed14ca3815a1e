"""A rollout as PPO's update reads it: the values to bootstrap from, and shuffled minibatches."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from alchemy_agents.networks.actor import Actor, Prediction
from alchemy_agents.networks.contract import Output
from alchemy_agents.training.learner import Learner
from alchemy_agents.training.transitions import Moments, Rollout
from alchemy_env.jit.fields import Array


class Minibatch(NamedTuple):
    """Some decisions of a rollout, as tensors on the learner's device."""

    observation: Tensor  # as the environment gives it, in int8
    inputs: Tensor  # after the network's encoder
    full_state: Tensor  # of width 0 unless the learner sets `full_state`, or the network has a critic
    action_mask: Tensor
    action: Tensor
    log_prob: Tensor  # of the action, when it was played
    advantage: Tensor
    returns: Tensor  # the target for the value
    outlook: Tensor | None  # the target for an auxiliary outcome head
    extras: dict[str, Tensor]  # what `act` returned beside the actions
    output_of: Callable[[Actor], Output]  # runs any actor on these rows, and through time if it has memory
    standardised_advantage: Tensor  # by the mean and the spread of the minibatch, over all processes


class Experience:
    """A rollout with its advantages and value targets, which are steps × games."""

    def __init__(self, learner: Learner, rollout: Rollout, advantages: Array, returns: Array) -> None:
        self.rollout, self._learner = rollout, learner
        self._advantages, self._returns = advantages.astype(np.float32), returns.astype(np.float32)

    @property
    def explained_variance(self) -> float:
        spread = self._returns.var()
        return float(1 - (self._returns - self.rollout.extras["value"]).var() / spread) if spread else np.nan

    def minibatches(self, size: int, wanted: Array | None = None) -> Iterator[Minibatch]:
        """This process's part of each minibatch of the `wanted` decisions, by default all, in a random order.

        For a network with memory, a minibatch is made of whole columns, which it reads through time.
        """
        learner, (steps, games) = self._learner, self.rollout.actions.shape
        by_column = learner.seat_memory is not None
        marked = np.ones((steps, games), np.bool_) if wanted is None else wanted
        places = np.flatnonzero(marked.any(axis=0) if by_column else marked)
        rows = len(places) * steps if by_column else len(places)
        count = min(len(places), max(1, rows * learner.group.size // size))
        if wanted is not None:
            count = learner.group.least(count)  # all processes must take the same number of steps
        if not count:
            return
        parts = np.array_split(learner.rng.permutation(places), count)
        rows_by_part = [(games * np.arange(steps)[:, None] + part).ravel() if by_column else part for part in parts]
        yield from map(self._minibatch, rows_by_part, parts, self._standardised(rows_by_part))

    def _standardised(self, rows_by_part: list[Array]) -> list[Array]:
        """Over all processes: one alone may lack a rare reward, and its small spread would then magnify every cost.

        With the spread of the whole rollout in place of each minibatch's, Opus's assisted policy stops making offers.
        """
        advantages = [self._advantages.take(rows).astype(float) for rows in rows_by_part]
        means, mean_squares = self._learner.group.mean([[each.mean(), np.square(each).mean()] for each in advantages]).T
        spreads = np.sqrt(np.maximum(mean_squares - means**2, 0)) + 1e-8
        return [(each - mean) / spread for each, mean, spread in zip(advantages, means, spreads, strict=True)]

    def _minibatch(self, rows: Array, columns: Array, standardised: Array) -> Minibatch:
        learner, rollout, moments = self._learner, self.rollout, self.rollout.moments

        def take(grid: Array) -> Tensor:
            flat = grid.reshape(grid.shape[0] * grid.shape[1], *grid.shape[2:])
            return torch.from_numpy(flat.take(rows, axis=0)).to(learner.device)

        extras = {name: take(grid) for name, grid in rollout.extras.items()}
        inputs = extras.pop("inputs")
        conditioning = learner.conditioning(moments.game.take(rows), moments.player.take(rows))
        return Minibatch(
            observation=take(moments.observation),
            inputs=inputs,
            full_state=take(moments.state),
            action_mask=take(moments.action_mask),
            action=take(rollout.actions),
            log_prob=extras["log_prob"],
            advantage=take(self._advantages),
            returns=take(self._returns),
            outlook=extras.get("outlook_target"),
            extras=extras,
            output_of=partial(self._output, inputs, conditioning, columns),
            standardised_advantage=torch.as_tensor(standardised, dtype=torch.float32, device=learner.device),
        )

    def _output(self, inputs: Tensor, conditioning: Array | None, columns: Array, actor: Actor) -> Output:
        given = None if conditioning is None else torch.from_numpy(conditioning).to(inputs.device)
        if self._learner.seat_memory is None:
            return actor.run(inputs, given)
        return self._learner.seat_memory.unroll(actor, inputs, given, self.rollout.moments, columns)


_ANY_ACTION = np.ones((1, 1), np.bool_)  # a mask for predictions whose probabilities nobody reads


def next_decisions(learner: Learner, rollout: Rollout) -> tuple[Moments, Tensor]:
    """The decision after the rollout in each game, and the network's inputs for it."""
    moments = Moments(*(part[-1] for part in rollout.moments))
    return moments, _encoded(learner, moments)


def predict_next(learner: Learner, rollout: Rollout) -> Prediction:
    """For the decision after the rollout in each game. It leaves the network's memory as it is."""
    moments, inputs = next_decisions(learner, rollout)
    state = learner.seat_memory and learner.seat_memory.recall(moments.player, moments.game)
    return learner.actor.predict(inputs, _ANY_ACTION, learner.conditioning(moments.game, moments.player), state)


def value_last_views(
    learner: Learner, rollout: Rollout, value_of: Callable[[Moments, Tensor], Array]
) -> dict[int, Array]:
    """By step, ended games × seats: in a truncated game, `value_of` each seat's last view and its inputs.

    That is called once, with the views of all steps in order.
    """
    cut = {step: ended.truncated for step, ended in rollout.endings.items() if ended.truncated.any()}
    if not cut:
        return {}
    by_step = ([part[rows] for part in rollout.last_moments[step]] for step, rows in cut.items())
    grids = map(np.concatenate, zip(*by_step, strict=True))
    views = Moments(*(grid.reshape(len(grid) * rollout.players, *grid.shape[2:]) for grid in grids))
    values = value_of(views, _encoded(learner, views)).reshape(-1, rollout.players)
    found = {step: np.zeros((len(rows), rollout.players), np.float32) for step, rows in cut.items()}
    for step, rows in cut.items():
        found[step][rows], values = values[: rows.sum()], values[rows.sum() :]
    return found


def predict_last_views(learner: Learner, rollout: Rollout) -> dict[int, Array]:
    """The `final_values` of `rollout.advantages`, by the network's own value."""

    def state_at(step: int) -> Array:
        """Each seat's at its latest decision. If it made none in this rollout, nothing here depends on its value."""
        ended = rollout.endings[step]
        columns, seats = ended.rows[ended.truncated], rollout.last_moments[step].player[ended.truncated].ravel()
        columns = columns.repeat(rollout.players)
        steps_ago = (rollout.moments.player[step::-1, columns] == seats).argmax(axis=0)
        return np.asarray(rollout.extras["state"][step - steps_ago, columns])

    def value_of(views: Moments, inputs: Tensor) -> Array:
        state = np.concatenate([*map(state_at, rollout.endings)]) if "state" in rollout.extras else None
        return learner.actor.predict(inputs, _ANY_ACTION, learner.conditioning(views.game, views.player), state).value

    return value_last_views(learner, rollout, value_of)


def _encoded(learner: Learner, moments: Moments) -> Tensor:
    return learner.actor.encode_variants(moments.observation, learner.rollouts.positions.games, moments.setup)
