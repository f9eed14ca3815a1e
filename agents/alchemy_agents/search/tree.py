"""The compiled half of tree search: one tree a game, all trees advancing in step.

A node stands for a sequence of public actions, and simulation n may add node n. Each node sums every seat's
values apart, so it makes no difference whether one seat decides several times in a row.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from alchemy_env.core.kernels import Rules
from alchemy_env.jit.compiled import jitable, kernel
from alchemy_env.jit.counts import largest_member
from alchemy_env.jit.fields import Array
from alchemy_env.jit.memory import copy_bytes, read_flags
from alchemy_env.jit.rng import below

ROOT = 0
# The root is nobody's child, so its number can mark a child that does not exist yet.
UNTRIED = ROOT
# In place of a first action: choose at the root as at any other node.
BY_PUCT = -1
# Values fade a little with depth, so that a win now beats the same win later.
_DEPTH_DISCOUNT = 0.998
# An action can be legal in this determinization although it was not in the one that set the priors.
_LEAST_PRIOR = 1e-4
_FLAGS_AT_ONCE = 63


class Tree(NamedTuple):
    """The trees of a search so far, one a game, as `select_root` gets them."""

    children: Array  # games × nodes × actions: a node, or UNTRIED
    priors: Array  # games × nodes × actions
    parents: Array  # games × nodes
    visits: Array  # games × nodes
    totals: Array  # games × nodes × seats: the sum of the values backed up through a node
    root_legal: Array  # games × actions
    root_seats: Array  # games: who decides at the root

    def root_visits(self) -> Array:
        """Games × actions."""
        moves = self.children[:, ROOT]
        return np.where(moves == UNTRIED, 0, np.take_along_axis(self.visits, moves, axis=1))

    def root_values(self) -> Array:
        """Games × actions: the deciding seat's mean value, and NaN where an action is unvisited."""
        totals = self.totals[np.arange(len(self.totals))[:, None], self.children[:, ROOT], self.root_seats[:, None]]
        visits = self.root_visits()
        return np.where(visits > 0, totals / np.maximum(visits, 1), np.nan)

    @classmethod
    def empty(cls, nodes: int, seats: int, root_legal: Array, root_seats: Array) -> Self:
        games, actions = root_legal.shape
        return cls(
            children=np.full((games, nodes, actions), UNTRIED, np.int32),
            priors=np.zeros((games, nodes, actions), np.float32),
            parents=np.zeros((games, nodes), np.int32),
            visits=np.zeros((games, nodes), np.int32),
            totals=np.zeros((games, nodes, seats)),
            root_legal=root_legal,
            root_seats=root_seats.astype(np.int64),
        )


class Walk(NamedTuple):
    """One simulation's way down each tree. All go by game."""

    roots: Array  # the states to start from
    streams: Array  # random streams, for determinizing
    first_actions: Array  # an action, or BY_PUCT
    leaves: Array  # the states that it ends in
    legal: Array  # games × actions, in those states
    reached: Array  # the nodes that it ends at


@jitable
def puct_action(tree: Tree, game: int, node: int, legal: Array, seat: int, exploration: float) -> int:
    children, priors = tree.children[game, node], tree.priors[game, node]
    visits, totals = tree.visits[game], tree.totals[game]
    untried_value = totals[node, seat] / visits[node]
    bonus = exploration * math.sqrt(visits[node])
    best_action, best_score, best_untried = 0, -math.inf, np.float32(-1)
    for start in range(0, len(legal), _FLAGS_AT_ONCE):
        left = read_flags(legal, start, min(_FLAGS_AT_ONCE, len(legal) - start))
        while left:
            action, left = start + largest_member(left & -left), left & (left - 1)
            child, prior = children[np.uint64(action)], priors[np.uint64(action)]
            if child == UNTRIED and prior <= best_untried:
                continue  # untried actions differ only in their priors
            urge = bonus * max(prior, _LEAST_PRIOR)
            if child == UNTRIED:
                score, best_untried = untried_value + urge, prior
            else:
                score = totals[child, seat] / visits[child] + urge / (1 + visits[child])
            if score > best_score:
                best_action, best_score = action, score
    return best_action


@cache
def descend_kernel(rules: Rules) -> Callable[..., None]:
    apply, list_legal, determinize = rules.apply, rules.list_legal, rules.determinize

    @kernel
    def descend(tree: Tree, walk: Walk, setups: Array, simulation: int, exploration: float) -> None:
        """Walk each tree to a new node or to the end of the game."""
        for game in range(len(walk.roots)):
            walk.leaves[game] = walk.roots[game]
            state, setup, legal = walk.leaves[game], setups[walk.roots[game].setup], walk.legal[game]
            determinize(state, setup, state.player, below(walk.streams[game], 1 << 32))
            copy_bytes(legal, 0, tree.root_legal[game], len(legal))
            node = ROOT
            while tree.visits[game, node] > 0 and not state.over:
                action = walk.first_actions[game] if node == ROOT else BY_PUCT
                if action == BY_PUCT:
                    action = puct_action(tree, game, node, legal, state.player, exploration)
                if tree.children[game, node, action] == UNTRIED:
                    tree.children[game, node, action] = simulation
                    tree.parents[game, simulation] = node
                node = tree.children[game, node, action]
                apply(state, setup, action)
                list_legal(state, setup, legal)
            walk.reached[game] = node

    return descend


@kernel
def back_up(tree: Tree, reached: Array, priors: Array, values: Array) -> None:
    for game in range(len(reached)):
        node, weight = reached[game], 1.0
        if tree.visits[game, node] == 0:
            for action in range(priors.shape[1]):
                tree.priors[game, node, action] = priors[game, action]
        while True:
            tree.visits[game, node] += 1
            for seat in range(values.shape[1]):
                tree.totals[game, node, seat] += weight * values[game, seat]
            if node == ROOT:
                break
            node, weight = tree.parents[game, node], weight * _DEPTH_DISCOUNT
