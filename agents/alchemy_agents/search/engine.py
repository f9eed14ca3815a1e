"""The engine: a value network under minimax, as an agent and as an analyst."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from alchemy_agents.core.agent import Assessment, Request
from alchemy_agents.search.lookahead import PROVEN, WIN, GameHooks, OnePlyAgent, as_words, preferences
from alchemy_agents.search.minimax import EXPLORATION, ROOT, grow_kernel, new_graph, search_all
from alchemy_agents.search.nnue import scratch_for
from alchemy_agents.search.proofs import MAX_DECISIONS, Prover
from alchemy_env import AlchemyEnv, Game
from alchemy_env.core.aec import ONLY_ROW
from alchemy_env.core.positions import Positions
from alchemy_env.errors import whole_number
from alchemy_env.jit.fields import Array

DEFAULT_BUDGET = 5000
MAX_BUDGET = 2_000_000
# Proofs beyond this turn are tried for moves that score at least this, in either direction: about 97%.
_WORTH_PROVING = 1.1
# A position of a proof needs no network, and costs about a tenth as much.
_PROOF_POSITIONS = 10


class Fit(NamedTuple):
    """From scores to expected returns between strong players. The order of moves stays the same."""

    sharpness: float = 1.0  # a lead is safer there than in the noisy games that a network learns from
    optimism: float = 0.0  # the best of many noisy scores flatters the mover

    def values(self, scores: Array) -> Array:
        return np.asarray(np.tanh(self.sharpness * scores - self.optimism))


_UNFITTED = Fit()


@dataclass(frozen=True)
class Analysis:
    """One position, for the seat that decides. Arrays go by action id."""

    scores: Array  # as the network gives them; NaN for an illegal action
    line: tuple[int, ...]  # the main line's actions, both seats', starting with the best move
    fit: Fit  # as the engine's

    @property
    def action(self) -> int:
        return self.line[0]

    @property
    def values(self) -> Array:
        """Each legal action's expected return, from -1 to 1."""
        return self.fit.values(self.scores)

    @property
    def value(self) -> float:
        return float(self.values[self.action])

    @property
    def winning_chance(self) -> float:
        return (1 + self.value) / 2

    @property
    def proven(self) -> Array:
        """1 for an action that wins against every defence, -1 for one that loses by force, 0 if neither is proven."""
        return (self.scores > PROVEN).astype(np.int8) - (self.scores < -PROVEN)

    @property
    def forced_win(self) -> bool:
        return bool(self.proven[self.action] > 0)

    @property
    def forced_loss(self) -> bool:
        return bool(self.proven[self.action] < 0)


class Engine(OnePlyAgent):
    """Looks at about `budget` positions a move. It draws no random numbers, and threads may share it.

    In play it takes `doubt` off the score of an unsearched move, and less off one that has held up under search.
    """

    def __init__(
        self,
        name: str,
        game: Game,
        seed: int,
        hooks: GameHooks,
        arrays: Mapping[str, Array],
        budget: int,
        fit: Fit = _UNFITTED,
        doubt: float = 0.0,
    ) -> None:
        super().__init__(name, game, seed, hooks, arrays)
        self.fit, self.doubt = fit, doubt
        self.budget = whole_number("the budget of engine", budget, 1, MAX_BUDGET)
        # The last call's answers. In both seats of a match, an engine is asked about every position twice running.
        self._latest: dict[tuple[Game, ...], dict[tuple[int, bytes], int]] = {}

    def choose(self, request: Request) -> Array:
        legal = request.positions.legal[request.rows]
        actions: Array = legal.argmax(axis=1)
        search = _Search(self, request.positions, self.budget + legal.shape[1])
        states, known = request.positions.get(request.rows), self._latest.get(request.positions.games, {})
        found = {}
        for index in np.flatnonzero(legal.sum(axis=1) > 1):
            state = states[index : index + 1]
            key = self.budget, as_words(state).tobytes()
            actions[index] = found[key] = known[key] if key in known else search.best_move(state)
            if not legal[index, actions[index]]:  # `forbid` has narrowed the mask
                scores = self._analyse(request.positions, state).scores
                actions[index] = np.where(legal[index], scores, -np.inf).argmax()
        self._latest = {request.positions.games: found}
        return actions

    def look_ahead(self, request: Request) -> tuple[Array, Array]:
        """The search alone, without proofs, in all rows at once."""
        scores = search_all(self.hooks, self.layers, request.positions, request.rows, self.budget).scores
        return scores, self.fit.values(scores.max(axis=1))

    def analyse(self, env: AlchemyEnv) -> Analysis:
        """Search as in play, then spend as much again on all moves alike, and try to prove wins and losses."""
        positions = self.request_for(env).positions
        return self._analyse(positions, positions.get(ONLY_ROW))

    def _analyse(self, positions: Positions, state: Array) -> Analysis:
        moves = len(self.game.moves)
        return _Search(self, positions, 2 * self.budget + (moves + 2) * moves).analyse(state)

    def assess(self, env: AlchemyEnv) -> Assessment:
        analysis = self.analyse(env)
        return Assessment(preferences(np.nan_to_num(analysis.scores, nan=-np.inf)), analysis.value)


class _Search:
    """The memory for one call of an engine."""

    def __init__(self, engine: Engine, positions: Positions, edges: int) -> None:
        self.engine, self.graph = engine, new_graph(positions.game, edges)
        self.prover, self.board = Prover(engine.hooks, positions), positions.blank(1)
        self._grow = grow_kernel(positions.game.rules, engine.hooks)
        self._evaluator = EXPLORATION, positions.setups, engine.layers, scratch_for(engine.layers)

    def grow(self, node: int, budget: int) -> None:
        self._grow(self.graph, int(node), budget, *self._evaluator)

    def state_of(self, node: int) -> Array:
        return self.graph.states[node : node + 1]

    def best_move(self, state: Array) -> int:
        seat, turn = int(state["player"][0]), int(state["turn"][0])
        if self.prover.wins(state, seat, turn):
            return self.winning_line(state, seat, turn)[0]
        self.graph.start(state)
        self.grow(ROOT, self.engine.budget)
        actions, nodes, scores = self.graph.moves(ROOT)
        return int(actions[(scores - self.engine.doubt / np.sqrt(1 + self.graph.nodes["visits"][nodes])).argmax()])

    def analyse(self, state: Array) -> Analysis:
        self.graph.start(state)
        self.grow(ROOT, self.engine.budget)
        actions, nodes, _ = self.graph.moves(ROOT)
        for node in nodes:
            self.grow(node, -(-self.engine.budget // len(nodes)))
        seat, turn = int(state["player"][0]), int(state["turn"][0])
        own_turn = self.engine.hooks.turn_owner(state) == seat
        scores = np.full(len(self.board.game.moves), np.nan)
        for action, node, score in zip(*self.graph.moves(ROOT), strict=True):
            scores[action] = self.proven_score(node, float(score), seat, turn if own_turn else turn - 1)
        best = int(np.nanargmax(scores))
        node = nodes[actions == best][0]
        if self.prover.wins(self.state_of(node), seat, turn):
            line = self.winning_line(self.state_of(node), seat, turn)
        else:
            line = [action for action, _ in self.main_line(node)]
        return Analysis(scores, (best, *line), self.engine.fit)

    def proven_score(self, node: int, score: float, seat: int, turn: int) -> float:
        """A move's score, made exact if it wins in the seat's turn `turn` or its next, or loses in between."""
        state, budget = self.state_of(node), _PROOF_POSITIONS * self.engine.budget
        if self.prover.wins(state, seat, turn):
            return WIN - self.prover.fewest_decisions(state, seat, turn)
        if _WORTH_PROVING < score < PROVEN:
            # The winner needs only one way through the rest of this turn, and the main line is the likeliest.
            for _, following in self.main_line(node):
                if state["turn"][0] == turn and state["player"][0] == seat:
                    state = self.state_of(following)
            if self.prover.wins(state, seat, turn + 2, budget=budget):
                return WIN - MAX_DECISIONS
        if -PROVEN < score < -_WORTH_PROVING and self.prover.wins(state, 1 - seat, turn + 1, budget=budget):
            return MAX_DECISIONS - WIN
        return score

    def main_line(self, node: int) -> list[tuple[int, int]]:
        """Each best action from `node` on, with the node that it leads to."""
        line = []
        while self.graph.nodes["edge_count"][node]:
            actions, nodes, scores = self.graph.moves(node)
            node = int(nodes[scores.argmax()])
            line.append((int(actions[scores.argmax()]), node))
        return line

    def winning_line(self, state: Array, seat: int, turn: int) -> list[int]:
        """The quickest way to a win in this turn, where there is one."""
        board, line = self.board, []
        for left in reversed(range(self.prover.fewest_decisions(state, seat, turn))):
            board.put(ONLY_ROW, state)
            for action in np.flatnonzero(board.legal[0]):
                board.put(ONLY_ROW, state)
                board.move(ONLY_ROW, [action])
                if self.prover.wins(board.states, seat, turn, left):
                    break
            state = board.get(ONLY_ROW)
            line.append(int(action))
            if state["over"][0]:
                break
        return line
