"""Best-first minimax (Korf and Chickering, 1996) over a value network, in compiled code.

Each step walks down the best line, leaning toward moves that have had little attention, scores every move at its
end, and passes the best scores back up. Lines that reach one position share its node (a transposition table), since
a turn's actions commute.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, NamedTuple

import numpy as np

from alchemy_agents.search.lookahead import PROVEN, GameHooks, as_words, position_key, scorer
from alchemy_agents.search.nnue import Layers, Scratch, scratch_for
from alchemy_env import Game
from alchemy_env.core.kernels import Rules
from alchemy_env.core.positions import Positions
from alchemy_env.jit.compiled import inlined, jitable, kernel
from alchemy_env.jit.fields import NOBODY, Array, Flag, Int8, Int32, Int64, record_dtype

ROOT = 0
EXPLORATION = 0.03
_MAX_LINE = 512
_NODES, _EDGES = range(2)


class Node:
    key: Int64
    score: Annotated[float, np.float32]  # for `seat`
    visits: Int32
    first_edge: Int32
    edge_count: Int8  # 0 until its moves have been scored
    seat: Int8
    solved: Flag  # the score is exact


class Graph(NamedTuple):
    states: Array  # by node
    words: Array  # the same memory, as nodes × uint64
    nodes: Array  # `Node` records
    actions: Array  # by edge
    targets: Array  # by edge: a node
    table: Array  # nodes by key, with open addressing; the root marks a free entry
    used: Array  # how many nodes and edges there are
    line: Array  # the nodes of the current walk
    legal: Array
    spare: Array

    def start(self, state: Array) -> None:
        """Forget all, and put a length-1 array of states at the root."""
        self.words[ROOT] = as_words(state)[0]
        _forget(self)

    def moves(self, node: int) -> tuple[Array, Array, Array]:
        """A node's actions, the nodes that they lead to, and their scores for its seat."""
        _, _, _, first, count, seat, _ = self.nodes[node].item()
        targets = self.targets[first : first + count]
        signs = np.where(self.nodes["seat"][targets] == seat, 1, -1)
        return self.actions[first : first + count], targets, self.nodes["score"][targets] * signs


_NODE_DTYPE = record_dtype(Node)


def new_graph(game: Game, edges: int) -> Graph:
    """Room for so many edges. A search stops only between nodes, so it may overrun its budget by one node's moves."""
    states, spare = np.zeros(edges + 1, game.state_dtype), np.zeros(1, game.state_dtype)
    by_edge = np.zeros(edges, np.int16), np.zeros(edges, np.int32)
    table = np.zeros(2 << edges.bit_length(), np.int32)
    rest = np.zeros(2, np.int64), np.zeros(_MAX_LINE, np.int64), np.zeros(len(game.moves), np.bool_), spare
    return Graph(states, as_words(states), np.zeros(edges + 1, _NODE_DTYPE), *by_edge, table, *rest)


@jitable
def _forget(graph: Graph) -> None:
    graph.table[:] = ROOT
    graph.used[_NODES], graph.used[_EDGES] = 1, 0
    root = graph.nodes[ROOT]
    root["key"], root["score"], root["visits"], root["edge_count"], root["solved"] = 0, 0.0, 0, 0, False
    root["seat"] = graph.states[ROOT]["player"]


@inlined
def _score_for(seat: int, node: Any) -> float:
    return float(node.score if node.seat == seat else -node.score)


@jitable
def _select(graph: Graph, node: Any, exploration: float) -> int:
    """The unsolved child that deserves the next step, or the root if there is none."""
    bonus = exploration * math.sqrt(math.sqrt(node.visits))
    chosen, most = ROOT, -math.inf
    for edge in range(node.first_edge, node.first_edge + node.edge_count):
        child = graph.nodes[graph.targets[edge]]
        merit = _score_for(node.seat, child) + bonus / math.sqrt(1 + child.visits)
        if merit > most and not child.solved:
            chosen, most = graph.targets[edge], merit
    return chosen


@jitable
def _back_up(graph: Graph, node: Any) -> None:
    best, all_solved = -math.inf, True
    for edge in range(node.first_edge, node.first_edge + node.edge_count):
        child = graph.nodes[graph.targets[edge]]
        best, all_solved = max(best, _score_for(node.seat, child)), all_solved & child.solved
    # A win counts for less with each decision that it takes, and a loss for more.
    node.score = best - (best > PROVEN) + (best < -PROVEN)
    node.solved = all_solved or best > PROVEN
    node.visits += 1


@inlined
def _find_or_add(graph: Graph, fresh: int) -> int:
    """The node that already holds the state at `fresh`, or else `fresh`."""
    key, last = position_key(graph.words[fresh]), len(graph.table) - 1
    entry = key & last
    while graph.table[entry] != ROOT:
        if graph.nodes[graph.table[entry]].key == key:
            return int(graph.table[entry])
        entry = (entry + 1) & last
    graph.table[entry], graph.nodes[fresh].key = fresh, key
    graph.used[_NODES] += 1
    return fresh


@cache
def _grower(rules: Rules, hooks: GameHooks) -> Callable[..., None]:
    apply, list_legal, score = rules.apply, rules.list_legal, scorer(hooks)

    @jitable
    def expand(graph: Graph, parent: int, setup: Any, layers: Layers, scratch: Scratch) -> None:
        list_legal(graph.states[parent], setup, graph.legal)
        graph.nodes[parent].first_edge = graph.used[_EDGES]
        for action in range(len(graph.legal)):
            if graph.legal[action]:
                fresh, edge = graph.used[_NODES], graph.used[_EDGES]
                graph.states[fresh] = graph.states[parent]
                state, node = graph.states[fresh], graph.nodes[fresh]
                apply(state, setup, action)
                graph.actions[edge], graph.targets[edge] = action, _find_or_add(graph, fresh)
                graph.used[_EDGES] += 1
                graph.nodes[parent].edge_count += 1
                if graph.targets[edge] == fresh:
                    node.visits, node.edge_count, node.seat, node.solved = 0, 0, state.player, state.over
                    truncated = state.over and state.winner == NOBODY
                    node.score = 0.0 if truncated else score(state, setup, node.seat, graph.spare, layers, scratch)

    @jitable
    def grow(
        graph: Graph, top: int, budget: int, exploration: float, setups: Array, layers: Layers, scratch: Scratch
    ) -> None:
        """Search below the node `top`, until it is solved or `budget` more positions have been looked at."""
        setup, stop = setups[graph.states[ROOT].setup], graph.used[_EDGES] + budget
        while graph.used[_EDGES] < stop and not graph.nodes[top].solved:
            graph.line[0], depth = top, 0
            while graph.nodes[graph.line[depth]].edge_count:
                child = _select(graph, graph.nodes[graph.line[depth]], exploration)
                if child == ROOT:
                    break
                depth += 1
                if depth == len(graph.line):
                    return
                graph.line[depth] = child
            else:
                expand(graph, graph.line[depth], setup, layers, scratch)
            for step in range(depth, -1, -1):
                _back_up(graph, graph.nodes[graph.line[step]])

    return grow


@cache
def grow_kernel(rules: Rules, hooks: GameHooks) -> Callable[..., None]:
    grow = _grower(rules, hooks)

    @kernel
    def grow_below(
        graph: Graph, top: int, budget: int, exploration: float, setups: Array, layers: Layers, scratch: Scratch
    ) -> None:
        grow(graph, top, budget, exploration, setups, layers, scratch)

    return grow_below


class Searched(NamedTuple):
    """What a search from each of many positions found. All scores are those of the seat that decides there."""

    scores: Array  # rows × actions; minus infinity for an illegal one
    inner_states: Array  # rows × a number of positions inside the tree, the most searched first
    inner_scores: Array  # NaN where the tree had too few
    positions: Array  # how many it looked at


@cache
def _survey_kernel(rules: Rules, hooks: GameHooks) -> Callable[..., None]:
    grow = _grower(rules, hooks)

    @kernel
    def survey(
        graph: Graph, roots: Array, budget: int, setups: Array, layers: Layers, scratch: Scratch, out: Searched
    ) -> None:
        for row in range(len(roots)):
            graph.states[ROOT] = roots[row]
            _forget(graph)
            grow(graph, ROOT, budget, EXPLORATION, setups, layers, scratch)
            root, out.positions[row] = graph.nodes[ROOT], graph.used[_EDGES]
            for edge in range(root.edge_count):
                out.scores[row, graph.actions[edge]] = _score_for(root.seat, graph.nodes[graph.targets[edge]])
            root.visits = 0
            for place in range(out.inner_scores.shape[1]):
                most = ROOT
                for node in range(graph.used[_NODES]):
                    most = node if graph.nodes[node].visits > graph.nodes[most].visits else most
                if most != ROOT:
                    out.inner_states[row, place] = graph.states[most]
                    out.inner_scores[row, place], graph.nodes[most].visits = graph.nodes[most].score, 0

    return survey


def search_all(
    hooks: GameHooks, layers: Layers, positions: Positions, rows: Array, budget: int, inner: int = 0
) -> Searched:
    """Search `budget` positions from each row, and keep `inner` more positions of each tree."""
    game, roots = positions.game, positions.get(rows)
    scores = np.full((len(rows), len(game.moves)), -np.inf, np.float32)
    kept = np.repeat(roots[:, None], inner, axis=1), np.full((len(rows), inner), np.nan, np.float32)
    found, graph = Searched(scores, *kept, np.zeros(len(rows), np.int64)), new_graph(game, budget + len(game.moves))
    _survey_kernel(game.rules, hooks)(graph, roots, budget, positions.setups, layers, scratch_for(layers), found)
    return found
