"""How tree search evaluates its leaves: by a game's heuristics, or by a network."""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

import numpy as np

from alchemy_agents.core.advisor import Advisor
from alchemy_env import Game, InputError
from alchemy_env.core.positions import Positions
from alchemy_env.jit.compiled import kernel
from alchemy_env.jit.fields import Array

# From observations and masks to priors (rows × actions) and the deciding seat's values (rows).
Network: TypeAlias = Callable[[Array, Array], tuple[Any, Any]]


class Evaluator(Protocol):
    exploration: float

    def __call__(self, leaves: Positions, streams: Array) -> tuple[Array, Array]:
        """Priors (rows × actions) and values (rows × seats) as float32. It may play on in `leaves`."""


@kernel
def _spread_evenly(legal: Array, share: np.float32, out: Array) -> None:
    for row in range(len(legal)):
        count = 0
        for action in range(legal.shape[1]):
            count += legal[row, action]
        each = share / np.float32(max(1, count))
        for action in range(legal.shape[1]):
            out[row, action] = each * np.float32(legal[row, action])


class HeuristicEvaluator:
    def __init__(self, game: Game) -> None:
        self.advisor = Advisor(game)
        self.exploration = self.advisor.knowledge.exploration

    def __call__(self, leaves: Positions, streams: Array) -> tuple[Array, Array]:
        rows, share = np.arange(len(leaves)), self.advisor.knowledge.greedy_prior
        priors = np.empty(leaves.legal.shape, np.float32)
        _spread_evenly(leaves.legal, np.float32(1 - share), priors)
        if share:
            priors[rows, self.advisor.advise(leaves, rows, streams[:, 0].view(np.int64))] += share
        self.advisor.play_out(leaves, streams)
        return priors, self.advisor.heuristic_values(leaves, rows)


class NetworkEvaluator:
    """`ask` gives the priors and the deciding seat's values for some rows of positions.

    `shaping` is the weight of the potential that the network was trained with, which its values lack.
    """

    exploration = 1.0

    def __init__(self, game: Game, ask: Callable[[Positions, Array], tuple[Any, Any]], shaping: float = 0.0) -> None:
        self.ask, self.shaping, self.advisor = ask, shaping, Advisor(game)

    def __call__(self, leaves: Positions, streams: Array) -> tuple[Array, Array]:
        players = leaves.game.num_players
        priors, values = np.zeros(leaves.legal.shape, np.float32), np.zeros((len(leaves), players), np.float32)
        rows = np.flatnonzero(~leaves.states["over"])
        if len(rows):
            priors[rows], own = self._evaluate(leaves, rows)
            values[rows] = -own[:, None] / (players - 1)
            values[rows, leaves.states["player"][rows]] = own
        return priors, values

    def _evaluate(self, positions: Positions, rows: Array) -> tuple[Array, Array]:
        """Priors over the legal actions, and the deciding seat's value."""
        masks = positions.legal[rows]
        priors, values = (np.asarray(part, np.float32) for part in self.ask(positions, rows))
        if priors.shape != masks.shape or values.shape not in ((len(rows),), (len(rows), 1)):
            raise InputError(
                f"the network must return priors of shape {masks.shape} and values of shape {(len(rows),)}, "
                f"not {priors.shape} and {values.shape}"
            )
        if not (np.isfinite(priors).all() and np.isfinite(values).all() and priors.min() >= 0):
            raise InputError("the network must return finite values, and probabilities rather than logits")
        priors = (priors + 1e-12) * masks
        return priors / priors.sum(axis=1, keepdims=True), self.unshaped(values.reshape(-1), positions, rows)

    def unshaped(self, values: Array, positions: Positions, rows: Array) -> Array:
        """The deciding seats' values for the game's own reward."""
        if not self.shaping:
            return values
        potentials = self.advisor.heuristic_values(positions, rows)
        return np.asarray(values + self.shaping * potentials[np.arange(len(rows)), positions.states["player"][rows]])


class MixedEvaluator:
    """Priors from one evaluator, and values from another."""

    def __init__(self, priors: Evaluator, values: Evaluator) -> None:
        self.priors, self.values, self.exploration = priors, values, values.exploration

    def __call__(self, leaves: Positions, streams: Array) -> tuple[Array, Array]:
        copy = leaves.blank(len(leaves))  # an evaluator may play on
        copy.states[:], copy.legal[:] = leaves.states, leaves.legal
        return self.priors(copy, streams)[0], self.values(leaves, streams)[1]
