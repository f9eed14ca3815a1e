"""What the engine must be told about a game for two with nothing hidden, and the scores that follow from it."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from alchemy_agents.core.agent import Request
from alchemy_agents.search.lookahead import LookaheadAgent, preferences
from alchemy_agents.search.sparse import Layers, Scratch, evaluate, pack, scratch_for
from alchemy_env import Game
from alchemy_env.core.kernels import Rules
from alchemy_env.core.positions import Positions
from alchemy_env.jit.compiled import inlined, jitable, kernel
from alchemy_env.jit.fields import NOBODY, Array
from alchemy_env.jit.rng import scramble

# A score is a value before its tanh, which keeps its resolution in lopsided positions.
# A win in n decisions scores WIN - n, and no network's score comes near PROVEN.
WIN, PROVEN = 10_000.0, 5_000.0


class Insight(NamedTuple):
    """All but the last two are jitable."""

    most_inputs: int  # that are active at once
    list_inputs: Callable[[Any, Array], int]  # (state, out): the network's active inputs, from the mover's side
    settle: Callable[[Any, Any], bool]  # (state, setup): plays on, if the inputs cannot describe this position
    could_win: Callable[[Any, Array], bool]  # (state, table): false only if this turn cannot end in a win
    reach: Callable[[Array], Array]  # (setups): a table for `could_win`
    turn_owner: Callable[[Array], int]  # (a length-1 array of states): whose turn it is, whoever decides


@inlined
def position_key(words: Array) -> int:
    """64 bits that stand for a state, from its bytes."""
    key = np.uint64(0)
    for word in words:
        key = scramble(key + word)
    return np.int64(key)  # type: ignore[return-value]


def as_words(states: Array) -> Array:
    return states.view(np.uint64).reshape(len(states), -1)


@cache
def scorer(insight: Insight) -> Callable[..., float]:
    list_inputs, settle = insight.list_inputs, insight.settle

    @jitable
    def score(state: Any, setup: Any, seat: int, spare: Array, layers: Layers, scratch: Scratch) -> float:
        """How `seat` stands. The network knows no clock, so a truncated game is judged as if it went on."""
        if state.winner != NOBODY:
            return WIN if state.winner == seat else -WIN
        spare[0] = state
        settle(spare[0], setup)
        movers = evaluate(layers, scratch, list_inputs(spare[0], scratch.rows))
        return movers if spare[0].player == seat else -movers

    return score


@cache
def _lookahead_kernels(rules: Rules, insight: Insight) -> tuple[Callable[..., None], Callable[..., None]]:
    apply, score, list_inputs, settle = rules.apply, scorer(insight), insight.list_inputs, insight.settle

    @kernel
    def score_moves(
        states: Array, setups: Array, legal: Array, spare: Array, layers: Layers, scratch: Scratch, out: Array
    ) -> None:
        for row in range(len(states)):
            state, setup = states[row], setups[states[row].setup]
            for action in range(legal.shape[1]):
                if legal[row, action]:
                    spare[1] = state
                    apply(spare[1], setup, action)
                    out[row, action] = score(spare[1], setup, state.player, spare, layers, scratch)

    @kernel
    def write_inputs(states: Array, setups: Array, spare: Array, active: Array, out: Array) -> None:
        for row in range(len(states)):
            spare[0] = states[row]
            if not settle(spare[0], setups[spare[0].setup]):
                for index in range(list_inputs(spare[0], active)):
                    out[row, index] = active[index] + 1

    return score_moves, write_inputs


def move_scores(insight: Insight, layers: Layers, positions: Positions, rows: Array) -> Array:
    """Rows × actions: the mover's score after each legal action, and minus infinity for the others."""
    states, legal = positions.get(rows), positions.legal[rows]
    scores, spare = np.full(legal.shape, -np.inf, np.float32), np.zeros(2, states.dtype)
    score_moves, _ = _lookahead_kernels(positions.game.rules, insight)
    score_moves(states, positions.setups, legal, spare, layers, scratch_for(layers), scores)
    return scores


def inputs_of(insight: Insight, positions: Positions, states: Array) -> Array:
    """Each state's active inputs, counted from 1 and followed by zeros. One that they cannot describe has none."""
    inputs = np.zeros((len(states), insight.most_inputs), np.int16)
    _, write_inputs = _lookahead_kernels(positions.game.rules, insight)
    write_inputs(states, positions.setups, np.zeros(1, states.dtype), np.zeros(insight.most_inputs, np.int64), inputs)
    return inputs


class LookaheadJudge:
    """Lets tree search use a value network: priors and values both come from the scores of the moves."""

    exploration = 1.0

    def __init__(self, insight: Insight, layers: Layers) -> None:
        self.insight, self.layers = insight, layers

    def __call__(self, leaves: Positions, streams: Array) -> tuple[Array, Array]:
        priors, values = np.zeros(leaves.legal.shape, np.float32), np.zeros((len(leaves), 2), np.float32)
        if len(rows := np.flatnonzero(~leaves.states["over"])):
            scores, seats = move_scores(self.insight, self.layers, leaves, rows), leaves.states["player"][rows]
            priors[rows], own = preferences(scores), np.tanh(scores.max(axis=1))
            values[rows, seats], values[rows, 1 - seats] = own, -own
        return priors, values


class InsightAgent(LookaheadAgent):
    """Tries each move by the rules themselves, as a game with nothing hidden allows."""

    def __init__(self, name: str, game: Game, seed: int, insight: Insight, arrays: Mapping[str, Array]) -> None:
        super().__init__(name, game, seed, arrays)
        self.insight, self.layers = insight, pack(arrays)
        self.judge = LookaheadJudge(insight, self.layers)

    def look_ahead(self, request: Request) -> tuple[Array, Array]:
        scores = move_scores(self.insight, self.layers, request.positions, request.rows)
        return scores, np.tanh(scores.max(axis=1))
