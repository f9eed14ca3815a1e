"""Play by one ply of lookahead: each legal move is scored by a value network at the position that it leads to."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from alchemy_agents.core.agent import Agent, Assessment, Request
from alchemy_agents.search.nnue import Layers, Scratch, evaluate, pack, scratch_for
from alchemy_env import Game
from alchemy_env.core.aec import AlchemyEnv
from alchemy_env.core.kernels import Rules
from alchemy_env.core.positions import Positions
from alchemy_env.jit.compiled import inlined, jitable, kernel
from alchemy_env.jit.fields import NOBODY, Array
from alchemy_env.jit.rng import scramble

# A score is a value before its tanh, which keeps its resolution in lopsided positions.
# A win in n decisions scores WIN - n, and no network's score comes near PROVEN.
WIN, PROVEN = 10_000.0, 5_000.0


class GameHooks(NamedTuple):
    """What minimax must be told about a game for two with nothing hidden. All but the last two are jitable."""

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
def scorer(hooks: GameHooks) -> Callable[..., float]:
    list_inputs, settle = hooks.list_inputs, hooks.settle

    @jitable
    def score(state: Any, setup: Any, seat: int, spare: Array, layers: Layers, scratch: Scratch) -> float:
        """How `seat` stands. The network knows no clock, so a truncated game is scored as if it went on."""
        if state.winner != NOBODY:
            return WIN if state.winner == seat else -WIN
        spare[0] = state
        settle(spare[0], setup)
        movers = evaluate(layers, scratch, list_inputs(spare[0], scratch.rows))
        return movers if spare[0].player == seat else -movers

    return score


@cache
def _lookahead_kernels(rules: Rules, hooks: GameHooks) -> tuple[Callable[..., None], Callable[..., None]]:
    apply, score, list_inputs, settle = rules.apply, scorer(hooks), hooks.list_inputs, hooks.settle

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


def move_scores(hooks: GameHooks, layers: Layers, positions: Positions, rows: Array) -> Array:
    """Rows × actions: the mover's score after each legal action, and minus infinity for the others."""
    states, legal = positions.get(rows), positions.legal[rows]
    scores, spare = np.full(legal.shape, -np.inf, np.float32), np.zeros(2, states.dtype)
    score_moves, _ = _lookahead_kernels(positions.game.rules, hooks)
    score_moves(states, positions.setups, legal, spare, layers, scratch_for(layers), scores)
    return scores


def inputs_of(hooks: GameHooks, positions: Positions, states: Array) -> Array:
    """Each state's active inputs, counted from 1 and followed by zeros. One that they cannot describe has none."""
    inputs = np.zeros((len(states), hooks.most_inputs), np.int16)
    _, write_inputs = _lookahead_kernels(positions.game.rules, hooks)
    write_inputs(states, positions.setups, np.zeros(1, states.dtype), np.zeros(hooks.most_inputs, np.int64), inputs)
    return inputs


def preferences(scores: Array, scale: float = 0.1) -> Array:
    """Scores as probabilities, for showing. A move that is worse by `scale` gets about a third of the weight."""
    weights = np.exp(1 / scale * (scores.astype(float) - scores.max(axis=-1, keepdims=True)))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


class LookaheadAgent(Agent):
    """Plays the move whose resulting position a value network likes best."""

    scale = 0.1  # as in `preferences`
    budget = 1  # the positions that it looks at for a move, if that is more than the moves

    def __init__(self, name: str, game: Game, seed: int, arrays: Mapping[str, Array]) -> None:
        super().__init__(name, game, seed)
        self.arrays = arrays

    @abstractmethod
    def look_ahead(self, request: Request) -> tuple[Array, Array]:
        """Rows × actions: the mover's score after each, or minus infinity if it is out. And its expected returns."""

    def choose(self, request: Request) -> Array:
        return np.asarray(self.look_ahead(request)[0].argmax(axis=1))

    def assess(self, env: AlchemyEnv) -> Assessment:
        scores, values = self.look_ahead(self.request_for(env))
        return Assessment(preferences(scores[0], self.scale), float(values[0]))

    def positions_searched(self, request: Request) -> int:
        return int(request.positions.legal[request.rows].sum(axis=1).clip(self.budget).sum())

    def weights(self) -> dict[str, Any]:
        import torch  # callers expect tensors, but play needs no torch

        return {name: torch.tensor(array) for name, array in self.arrays.items()}


class LookaheadEvaluator:
    """Lets tree search use a value network: priors and values both come from the scores of the moves."""

    exploration = 1.0

    def __init__(self, hooks: GameHooks, layers: Layers) -> None:
        self.hooks, self.layers = hooks, layers

    def __call__(self, leaves: Positions, streams: Array) -> tuple[Array, Array]:
        priors, values = np.zeros(leaves.legal.shape, np.float32), np.zeros((len(leaves), 2), np.float32)
        if len(rows := np.flatnonzero(~leaves.states["over"])):
            scores, seats = move_scores(self.hooks, self.layers, leaves, rows), leaves.states["player"][rows]
            priors[rows], own = preferences(scores), np.tanh(scores.max(axis=1))
            values[rows, seats], values[rows, 1 - seats] = own, -own
        return priors, values


class OnePlyAgent(LookaheadAgent):
    """Tries each move by the rules themselves, as a game with nothing hidden allows."""

    def __init__(self, name: str, game: Game, seed: int, hooks: GameHooks, arrays: Mapping[str, Array]) -> None:
        super().__init__(name, game, seed, arrays)
        self.hooks, self.layers = hooks, pack(arrays)
        self.evaluator = LookaheadEvaluator(hooks, self.layers)

    def look_ahead(self, request: Request) -> tuple[Array, Array]:
        scores = move_scores(self.hooks, self.layers, request.positions, request.rows)
        return scores, np.tanh(scores.max(axis=1))
