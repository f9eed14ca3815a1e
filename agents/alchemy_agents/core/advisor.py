"""Each game's scripted players and heuristic values, behind one interface."""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from alchemy_agents.core.kit import kit_for
from alchemy_env import Game
from alchemy_env.core.kernels import Rules
from alchemy_env.core.positions import Positions, integers
from alchemy_env.jit.compiled import kernel
from alchemy_env.jit.fields import Array
from alchemy_env.jit.rng import start_stream


class _Kernels:
    def __init__(self, rules: Rules, advise: Callable[..., int], heuristic_value: Callable[..., None]) -> None:
        apply, list_legal = rules.apply, rules.list_legal

        @kernel
        def advise_rows(
            states: Array,
            setups: Array,
            legal: Array,
            rows: Array,
            seeds: Array,
            style: int,
            work: Array,
            spare: Array,
            stream: Array,
            out: Array,
        ) -> None:
            for index, row in enumerate(rows):
                start_stream(stream, seeds[index])
                out[index] = advise(states[row], setups[states[row].setup], work, spare, legal[row], stream, style)

        @kernel
        def value_rows(states: Array, setups: Array, rows: Array, work: Array, out: Array) -> None:
            for index, row in enumerate(rows):
                heuristic_value(states[row], setups[states[row].setup], work, out[index])

        @kernel
        def play_out(
            states: Array,
            setups: Array,
            legal: Array,
            steps: int,
            style: int,
            work: Array,
            spare: Array,
            streams: Array,
        ) -> None:
            for row in range(len(states)):
                state, setup = states[row], setups[states[row].setup]
                for _ in range(steps):
                    if not state.over:
                        apply(state, setup, advise(state, setup, work, spare, legal[row], streams[row], style))
                        list_legal(state, setup, legal[row])

        self.advise_rows, self.value_rows, self.play_out = advise_rows, value_rows, play_out


_kernels_for = cache(_Kernels)


class _Scratch(threading.local):
    """Working memory. Each thread that touches it gets its own."""

    def __init__(self, workspace: np.dtype[Any], state: np.dtype[Any]) -> None:
        self.arrays = np.zeros(1, workspace), np.zeros(1, state), np.zeros(1, np.uint64)


class Advisor:
    """Runs one game's heuristics on positions."""

    def __init__(self, game: Game) -> None:
        self.game = game
        self.knowledge = kit_for(game).knowledge
        self._kernels = _kernels_for(game.rules, self.knowledge.advise, self.knowledge.heuristic_value)
        self._scratch = _Scratch(self.knowledge.workspace, game.state_dtype)

    def __reduce__(self) -> tuple[type["Advisor"], tuple[Game]]:
        return Advisor, (self.game,)

    def advise(self, positions: Positions, rows: Array, seeds: Array, style: str | int = "greedy") -> Array:
        """The action that a scripted player takes in each row. A numeric `style` goes to the kernel as it is."""
        rows = positions.rows(rows)
        actions = np.empty(len(rows), np.int64)
        inputs = (
            positions.states,
            positions.setups,
            positions.legal,
            rows,
            integers("seeds", seeds, len(rows)),
        )
        number = style if isinstance(style, int) else self.knowledge.styles.index(style)
        self._kernels.advise_rows(*inputs, number, *self._scratch.arrays, actions)
        return actions

    def heuristic_values(self, positions: Positions, rows: Array) -> Array:
        """Rows × seats: the heuristic value, from -1 to 1. Whether the game is over is not looked at."""
        rows = positions.rows(rows)
        values = np.empty((len(rows), positions.game.num_players), np.float32)
        self._kernels.value_rows(positions.states, positions.setups, rows, self._scratch.arrays[0], values)
        return values

    def play_out(self, positions: Positions, streams: Array) -> None:
        """Let greedy play search's short playout in every row."""
        if steps := self.knowledge.playout_steps:
            inputs = positions.states, positions.setups, positions.legal
            self._kernels.play_out(*inputs, steps, 0, *self._scratch.arrays[:2], streams)
