"""Depth-first AND/OR search for a forced win: some move of the winner's, against every move of the opponent's."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from alchemy_agents.search.lookahead import GameHooks, as_words, position_key
from alchemy_env.core.kernels import Rules
from alchemy_env.core.positions import Positions
from alchemy_env.jit.compiled import jitable, kernel
from alchemy_env.jit.fields import Array

MAX_DECISIONS = 40
_MEMO_SIZE = 2**15
_NO, _YES, _UNKNOWN = range(3)


class _Stack(NamedTuple):
    """The line being tried, by depth, and what is known."""

    states: Array
    words: Array  # the same memory, as uint64
    legal: Array
    actions: Array  # the action being tried
    keys: Array
    memo: Array  # keys, each with its verdict as the lowest bit


@cache
def _prove_kernel(rules: Rules, hooks: GameHooks) -> Callable[..., int]:
    apply, list_legal, could_win = rules.apply, rules.list_legal, hooks.could_win

    @jitable
    def enter(stack: _Stack, depth: int, setup: Any, reach: Array, winner: int, last_turn: int, left: int) -> int:
        """The verdict on a position if it is plain or remembered. Otherwise its moves are made ready."""
        state = stack.states[depth]
        if state.over:
            return _YES if state.winner == winner else _NO
        if left == 0 or state.turn > last_turn or (state.turn == last_turn and not could_win(state, reach)):
            return _NO
        key = position_key(stack.words[depth]) + 2 * (winner + 2 * (left + 2 * MAX_DECISIONS * last_turn)) & ~1
        stack.keys[depth], known = key, stack.memo[key >> 1 & _MEMO_SIZE - 1]
        if known & ~1 == key:
            return int(known & 1)
        list_legal(state, setup, stack.legal[depth])
        stack.actions[depth] = stack.legal.shape[1]
        return _UNKNOWN

    @kernel
    def prove(stack: _Stack, setups: Array, reach: Array, winner: int, last_turn: int, limit: int, budget: int) -> int:
        # A loop over a stack, since Numba cannot cache a recursive function.
        setup, depth = setups[stack.states[0].setup], 0
        verdict = enter(stack, 0, setup, reach, winner, last_turn, limit)
        if verdict != _UNKNOWN:
            return verdict
        while budget > 0:
            wanted = _YES if stack.states[depth].player == winner else _NO
            action = stack.actions[depth] - 1
            while action >= 0 and not stack.legal[depth, action]:
                action -= 1
            if verdict == wanted or action < 0:
                verdict = wanted if verdict == wanted else 1 - wanted
                stack.memo[stack.keys[depth] >> 1 & _MEMO_SIZE - 1] = stack.keys[depth] | verdict
                if depth == 0:
                    return verdict
                depth -= 1
            else:
                stack.actions[depth], budget = action, budget - 1
                stack.states[depth + 1] = stack.states[depth]
                apply(stack.states[depth + 1], setup, action)
                verdict = enter(stack, depth + 1, setup, reach, winner, last_turn, limit - depth - 1)
                depth += verdict == _UNKNOWN
        return _UNKNOWN

    return prove


class Prover:
    """It has scratch memory, so each thread needs its own."""

    def __init__(self, hooks: GameHooks, positions: Positions) -> None:
        game, depths = positions.game, MAX_DECISIONS + 1
        self._prove = _prove_kernel(game.rules, hooks)
        self._tables = positions.setups, hooks.reach(positions.setups)
        states, legal = np.zeros(depths, game.state_dtype), np.zeros((depths, len(game.moves)), np.bool_)
        by_depth = np.zeros((2, depths), np.int64)
        self._stack = _Stack(states, as_words(states), legal, by_depth[0], by_depth[1], np.zeros(_MEMO_SIZE, np.int64))

    def wins(
        self, state: Array, seat: int, last_turn: int, decisions: int = MAX_DECISIONS, budget: int = 2**62
    ) -> bool | None:
        """Whether `seat` can force a win by the end of its turn `last_turn`, and within so many decisions.

        `state` is a length-1 array. None means that `budget` positions were too few to tell.
        """
        self._stack.words[0] = as_words(state)[0]
        verdict = self._prove(self._stack, *self._tables, seat, last_turn, min(decisions, MAX_DECISIONS), budget)
        return None if verdict == _UNKNOWN else bool(verdict == _YES)

    def fewest_decisions(self, state: Array, seat: int, last_turn: int) -> int:
        """The length of the quickest win, where `wins` has found one."""
        return next(count for count in range(MAX_DECISIONS + 1) if self.wins(state, seat, last_turn, count))
