"""The compiled half of tree search: PUCT over one tree a game, all trees advancing in step.

A node stands for a sequence of public actions, and simulation n may add node n. Each node sums every seat's
values apart, so it makes no difference whether one seat decides several times in a row.
"""

import math
from collections.abc import Callable
from functools import cache

from alchemy_env.core.kernels import Rules
from alchemy_env.jit.compiled import jitable, kernel
from alchemy_env.jit.fields import Array
from alchemy_env.jit.memory import copy_bytes
from alchemy_env.jit.rng import below

ROOT = 0
# The root is nobody's child, so its number can mark a child that does not exist yet.
UNTRIED = ROOT
# Values fade a little with depth, so that a win now beats the same win later.
_DEPTH_DISCOUNT = 0.998
# An action can be legal in this determinization although it was not in the one that set the priors.
_LEAST_PRIOR = 1e-4


@jitable
def pick_action(
    legal: Array,
    children: Array,
    priors: Array,
    visits: Array,
    totals: Array,
    node: int,
    seat: int,
    scale: float,
) -> int:
    untried_value = totals[node, seat] / visits[node]
    bonus = scale * math.sqrt(visits[node])
    best_action, best_score = 0, -math.inf
    for action in range(len(legal)):
        if legal[action]:
            child = children[action]
            count = 0 if child == UNTRIED else visits[child]
            value = untried_value if child == UNTRIED else totals[child, seat] / count
            score = value + bonus * max(priors[action], _LEAST_PRIOR) / (1 + count)
            if score > best_score:
                best_action, best_score = action, score
    return best_action


@cache
def descend_kernel(rules: Rules) -> Callable[..., None]:
    apply, list_legal, determinize = rules.apply, rules.list_legal, rules.determinize

    @kernel
    def descend(
        simulation: int,
        exploration: float,
        roots: Array,
        root_legal: Array,
        setups: Array,
        streams: Array,
        children: Array,
        priors: Array,
        visits: Array,
        totals: Array,
        parents: Array,
        leaves: Array,
        legal: Array,
        reached: Array,
    ) -> None:
        """Walk each tree to a new node or to the end of the game, and leave that position in `leaves`."""
        for game in range(len(roots)):
            leaves[game] = roots[game]
            state, setup, mask = leaves[game], setups[roots[game].setup], legal[game]
            determinize(state, setup, state.player, below(streams[game], 1 << 32))
            copy_bytes(mask, 0, root_legal[game], len(mask))
            node = ROOT
            while visits[game, node] > 0 and not state.over:
                below_node, odds = children[game, node], priors[game, node]
                action = pick_action(
                    mask, below_node, odds, visits[game], totals[game], node, state.player, exploration
                )
                if below_node[action] == UNTRIED:
                    below_node[action] = simulation
                    parents[game, simulation] = node
                node = below_node[action]
                apply(state, setup, action)
                list_legal(state, setup, mask)
            reached[game] = node

    return descend


@kernel
def back_up(
    reached: Array,
    new_priors: Array,
    values: Array,
    priors: Array,
    visits: Array,
    totals: Array,
    parents: Array,
) -> None:
    for game in range(len(reached)):
        node, weight = reached[game], 1.0
        if visits[game, node] == 0:
            for action in range(new_priors.shape[1]):
                priors[game, node, action] = new_priors[game, action]
        while True:
            visits[game, node] += 1
            for seat in range(values.shape[1]):
                totals[game, node, seat] += weight * values[game, seat]
            if node == ROOT:
                break
            node, weight = parents[game, node], weight * _DEPTH_DISCOUNT
