"""The compiled entry points, written once and closed over one game's rules.

Nothing here checks bounds: `Positions`, `Batch` and `AlchemyEnv` check every argument first.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np

from alchemy_env.core.packing import unpack_one
from alchemy_env.jit.compiled import inlined, kernel, short_kernel
from alchemy_env.jit.fields import NOBODY, Array
from alchemy_env.jit.memory import copy_bytes, copy_rows, prefetch
from alchemy_env.jit.rng import episode_seed
from alchemy_env.jit.threads import FIRST_PASS, SECOND_PASS, next_rows

# What `play_one` returns in place of the next seat.
ILLEGAL, OVER = -1, -2
ANY_DEPTH = -1  # of a scramble: the game draws one
_ROWS_AHEAD = 4


class Rules(NamedTuple):
    """One game's jitable functions. Each takes a state record and a setup record first."""

    deal: Callable[[Any, Any, int], None]  # (seed)
    list_legal: Callable[[Any, Any, Array], None]  # (mask) writes every entry
    apply: Callable[[Any, Any, int], None]  # (action), which is legal
    observe: Callable[[Any, Any, Any, Array], None]  # (seat, out) writes every entry
    reveal: Callable[[Any, Any, Array], None]  # (out) the full-information array
    determinize: Callable[[Any, Any, int, int], None]  # (seat, seed), in place
    find_fault: Callable[[Any, Any], int]  # 0, or an index into the game's `faults`
    scramble: Callable[[Any, Any, int], None] | None = None  # (depth) moves a fresh deal that far from its goal


@inlined
def is_allowed(legal: Array, row: int, action: int) -> bool:
    # Seen as unsigned, a negative action is too large.
    return bool(np.uint64(action) < np.uint64(legal.shape[1]) and legal[np.uint64(row), np.uint64(action)])


@inlined
def write_returns(winner: int, out: Array) -> None:
    """+1 for the winner and a share of −1 for each loser; 0 where nobody has won."""
    for seat in range(len(out)):
        out[seat] = 0.0 if winner == NOBODY else 1.0 if seat == winner else -1 / (len(out) - 1)


@kernel
def returns_of(winners: Array, out: Array) -> None:
    for index, winner in enumerate(winners):
        write_returns(winner, out[index])


@inlined
def next_episode(seed: int, episodes: Array, row: int, setups: int) -> tuple[np.int64, int]:
    """Count a batch row's next episode, and give its seed and its setup. The episodes take the setups in turn."""
    episodes[row] += 1
    return episode_seed(seed, row, episodes[row]), (row + episodes[row] * len(episodes)) % setups


@kernel
def next_episodes(seed: int, episodes: Array, rows: Array, setups: int, seeds: Array, chosen: Array) -> None:
    for index, row in enumerate(rows):
        seeds[index], chosen[index] = next_episode(seed, episodes, row, setups)


class Kernels:
    def __init__(self, rules: Rules) -> None:
        if numba.config.DISABLE_JIT:
            raise RuntimeError("the games run only as compiled code: unset NUMBA_DISABLE_JIT")
        deal, list_legal, apply, observe, reveal, determinize, find_fault, scramble = rules

        @kernel
        def deal_rows(
            states: Array, setups: Array, legal: Array, rows: Array, blank: Array, seeds: Array, chosen: Array
        ) -> None:
            for index, row in enumerate(rows):
                states[row] = blank[0]
                state = states[row]
                state.seed, state.setup = seeds[index], chosen[index]
                deal(state, setups[state.setup], seeds[index])
                list_legal(state, setups[state.setup], legal[row])

        @kernel
        def scramble_rows(states: Array, setups: Array, legal: Array, rows: Array, depths: Array) -> None:
            for index, row in enumerate(rows):
                state, setup = states[row], setups[states[row].setup]
                scramble(state, setup, depths[index])  # type: ignore[misc]
                list_legal(state, setup, legal[row])

        @kernel
        def observe_successors(
            states: Array, setups: Array, rows: Array, actions: Array, spare: Array, views: Array, winners: Array
        ) -> None:
            for index, row in enumerate(rows):
                setup, seat = setups[states[row].setup], np.int64(states[row].player)
                if index == 0 or row != rows[index - 1]:
                    # Moves are tried on a guess at the hidden cards, so none can turn up a true one.
                    spare[0] = states[row]
                    determinize(spare[0], setup, seat, 0)  # type: ignore[arg-type]
                spare[1] = spare[0]
                apply(spare[1], setup, actions[index])
                observe(spare[1], setup, seat, views[index])
                winners[index] = spare[1].winner

        @kernel
        def refresh_rows(states: Array, setups: Array, legal: Array, rows: Array) -> None:
            for row in rows:
                list_legal(states[row], setups[states[row].setup], legal[row])

        @kernel
        def move_rows(states: Array, setups: Array, legal: Array, rows: Array, actions: Array) -> None:
            for index, row in enumerate(rows):
                state = states[row]
                apply(state, setups[state.setup], actions[index])
                list_legal(state, setups[state.setup], legal[row])

        @kernel
        def follow(states: Array, setups: Array, legal: Array, row: int, actions: Array) -> int:
            state = states[row]
            for played, action in enumerate(actions):
                if not is_allowed(legal, row, action):
                    return played
                apply(state, setups[state.setup], action)
                list_legal(state, setups[state.setup], legal[row])
            return len(actions)

        @kernel
        def observe_rows(states: Array, setups: Array, rows: Array, seats: Array, out: Array) -> None:
            for index, row in enumerate(rows):
                observe(states[row], setups[states[row].setup], seats[index], out[index])

        @kernel
        def reveal_all(states: Array, setups: Array, out: Array) -> None:
            for row in range(len(states)):
                reveal(states[row], setups[states[row].setup], out[row])

        @kernel
        def determinize_one(states: Array, setups: Array, seat: int, seed: int) -> None:
            determinize(states[0], setups[states[0].setup], seat, seed)

        @kernel
        def find_faults(states: Array, setups: Array, out: Array) -> None:
            for row in range(len(states)):
                out[row] = find_fault(states[row], setups[states[row].setup])

        @kernel
        def find_packed_faults(
            packed: Array, spans: Array, spare: Array, spare_bytes: Array, setups: Array, out: Array
        ) -> None:
            for row in range(len(packed)):
                unpack_one(packed[row], spans, spare_bytes[0])
                out[row] = find_fault(spare[0], setups[spare[0].setup])

        @short_kernel
        def play_one(states: Array, setups: Array, legal: Array, action: int, view: Array, mask: Array) -> int:
            """One whole step of a single game, since each call from Python costs more than the step does."""
            state, setup = states[0], setups[0]
            if not legal[0, action]:
                return ILLEGAL
            apply(state, setup, action)
            list_legal(state, setup, legal[0])
            observe(state, setup, np.int64(state.player), view)
            copy_bytes(mask, 0, legal[0], len(mask))
            return OVER if state.over else int(state.player)

        @kernel
        def step_all(
            board: Array,
            worker: int,
            states: Array,
            setups: Array,
            legal: Array,
            actions: Array,
            moving: Array,
            refused: Array,
            views: Array,
            masks: Array,
            players: Array,
            turns: Array,
            rewards: Array,
            won: Array,
            cut: Array,
        ) -> None:
            """Move the games that are `moving`, and describe all. An illegal action only sets `refused[0]`."""
            current, start, stop = next_rows(board, worker, len(states))
            while current == FIRST_PASS:
                for row in range(max(start, 0), stop):  # the max shows the compiler that no index is negative
                    if moving[row] and not is_allowed(legal, row, actions[row]):
                        refused[0] = True
                current, start, stop = next_rows(board, worker, len(states))
            while current == SECOND_PASS:
                if refused[0]:
                    stop = start  # no game moves, but the pass must still run to its end
                rewards[start:stop], won[start:stop], cut[start:stop] = 0, False, False
                for row in range(max(start, 0), stop):
                    # A large batch outgrows the cache, and would otherwise wait for memory at each observation.
                    prefetch(views, (row + _ROWS_AHEAD) * views.shape[1], views.shape[1])
                    state = states[row]
                    setup = setups[np.uint32(state.setup)]
                    if moving[row]:
                        apply(state, setup, actions[row])
                        list_legal(state, setup, legal[row])
                        if state.over:
                            won[row], cut[row] = state.winner != NOBODY, state.winner == NOBODY
                            write_returns(state.winner, rewards[row])
                    observe(state, setup, np.int64(state.player), views[row])
                    players[row], turns[row] = state.player, state.turn
                copy_rows(masks, legal, start, stop)
                current, start, stop = next_rows(board, worker, len(states))

        @kernel
        def finish_rows(
            states: Array,
            setups: Array,
            legal: Array,
            rows: Array,
            last_views: Array,
            autoreset: bool,
            blank: Array,
            seed: int,
            episodes: Array,
            views: Array,
            masks: Array,
            players: Array,
            turns: Array,
        ) -> None:
            """Show every seat how each row ended. With `autoreset`, deal its next episode and describe that."""
            for index, row in enumerate(rows):
                state = states[row]
                for seat in range(last_views.shape[1]):
                    observe(state, setups[state.setup], seat, last_views[index, seat])
                if autoreset:
                    states[row] = blank[0]
                    state.seed, state.setup = next_episode(seed, episodes, row, len(setups))
                    setup = setups[state.setup]
                    deal(state, setup, state.seed)
                    list_legal(state, setup, legal[row])
                    observe(state, setup, np.int64(state.player), views[row])
                    copy_bytes(masks[row], 0, legal[row], legal.shape[1])
                    players[row], turns[row] = state.player, state.turn

        self.finish_rows = finish_rows
        self.deal_rows = deal_rows
        self.scramble_rows = scramble_rows
        self.observe_successors = observe_successors
        self.refresh_rows = refresh_rows
        self.move_rows = move_rows
        self.follow = follow
        self.observe_rows = observe_rows
        self.reveal_all = reveal_all
        self.determinize_one = determinize_one
        self.find_faults = find_faults
        self.find_packed_faults = find_packed_faults
        self.play_one = play_one
        self.step_all = step_all


kernels_for = cache(Kernels)


@kernel
def first_illegal(legal: Array, rows: Array, actions: Array) -> int:
    """The index of the first action that its row's mask does not allow, or NOBODY."""
    for index in range(len(rows)):
        if not is_allowed(legal, rows[index], actions[index]):
            return index
    return NOBODY
