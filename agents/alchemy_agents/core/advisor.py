"""Each game's scripted players and position values, behind one interface."""

from collections.abc import Callable
from functools import cache

import numpy as np

from alchemy_agents.core.kit import kit_for
from alchemy_env import Game
from alchemy_env.core.kernels import Rules
from alchemy_env.core.positions import Positions, integers
from alchemy_env.jit.compiled import kernel
from alchemy_env.jit.fields import Array
from alchemy_env.jit.rng import start_stream


class _Kernels:
    def __init__(self, rules: Rules, advise: Callable[..., int], appraise: Callable[..., None]) -> None:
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
        def appraise_rows(states: Array, setups: Array, rows: Array, work: Array, out: Array) -> None:
            for index, row in enumerate(rows):
                appraise(states[row], setups[states[row].setup], work, out[index])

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

        self.advise_rows, self.appraise_rows, self.play_out = advise_rows, appraise_rows, play_out


_kernels_for = cache(_Kernels)


class Advisor:
    """Runs one game's heuristics on positions. It has scratch memory, so each thread needs its own."""

    def __init__(self, game: Game) -> None:
        self.game = game
        self.knowledge = kit_for(game).knowledge
        self._kernels = _kernels_for(game.rules, self.knowledge.advise, self.knowledge.appraise)
        self._work = np.zeros(1, self.knowledge.workspace)
        self._spare = np.zeros(1, game.state_dtype)
        self._stream = np.zeros(1, np.uint64)

    def __reduce__(self) -> tuple[type["Advisor"], tuple[Game]]:
        return Advisor, (self.game,)

    def advise(self, positions: Positions, rows: Array, seeds: Array, style: str = "greedy") -> Array:
        """The action that a scripted player takes in each row."""
        rows = positions.rows(rows)
        actions = np.empty(len(rows), np.int64)
        inputs = (
            positions.states,
            positions.setups,
            positions.legal,
            rows,
            integers("seeds", seeds, len(rows)),
        )
        scratch = self._work, self._spare, self._stream
        self._kernels.advise_rows(*inputs, self.knowledge.styles.index(style), *scratch, actions)
        return actions

    def appraise(self, positions: Positions, rows: Array) -> Array:
        """Rows × seats: each seat's prospects from -1 to 1. Whether the game is over is not looked at."""
        rows = positions.rows(rows)
        values = np.empty((len(rows), positions.game.num_players), np.float32)
        self._kernels.appraise_rows(positions.states, positions.setups, rows, self._work, values)
        return values

    def play_out(self, positions: Positions, streams: Array) -> None:
        """Let greedy play search's short playout in every row."""
        if steps := self.knowledge.playout_steps:
            inputs = positions.states, positions.setups, positions.legal
            self._kernels.play_out(*inputs, steps, 0, self._work, self._spare, streams)
