"""Monte Carlo tree search, as a function and as an agent. It sees only determinized states."""

import math
from typing import Any, NamedTuple

import numpy as np

from alchemy_agents.core.agent import Agent, Request
from alchemy_agents.search.leaves import HeuristicJudge, Judge, Network, NetworkJudge
from alchemy_agents.search.tree import ROOT, UNTRIED, back_up, descend_kernel
from alchemy_env import AlchemyEnv, Batch, Game, InputError
from alchemy_env.core.positions import Positions
from alchemy_env.errors import shown, whole_number
from alchemy_env.jit.fields import Array
from alchemy_env.jit.rng import checked_seed

MAX_SIMULATIONS = 1_000_000
# Games are searched in groups whose trees fit this many bytes.
_TREE_BYTES = 128 * 2**20
_NOISE_CONCENTRATION = 10.0


class SearchResult(NamedTuple):
    """One row a game. Values are for the seat that decides; a finished game's row is all zeros."""

    visits: Array  # games × actions, summing to the number of simulations
    action_values: Array  # games × actions, 0 where unvisited
    value: Array

    @property
    def action(self) -> Array:
        """The most visited action; of equals, the one with the best value."""
        return np.asarray((self.visits + np.tanh(self.action_values) / 2).argmax(axis=1))


def run_search(
    games: AlchemyEnv | Batch,
    simulations: int = 400,
    network: Network | None = None,
    *,
    seed: int | None = None,
    exploration: float | None = None,
    noise: float = 0.0,
) -> SearchResult:
    """Search from the current position of an environment, or of every game in a batch. Nothing is moved.

    `network(observations, masks)` returns priors and the deciding seats' values, for the leaves of many games
    at once. `noise` is the share of the root's prior that is replaced by Dirichlet noise.
    """
    games = getattr(games, "unwrapped", games)
    if not isinstance(games, AlchemyEnv | Batch):
        raise InputError(f"search takes an environment or a batch, not {shown(games)}")
    if not 0 <= noise <= 1 or (exploration is not None and not 0 <= exploration < math.inf):
        raise InputError("noise must be from 0 to 1, and exploration finite and at least 0")
    positions = games.positions
    judge: Judge = HeuristicJudge(games.game) if network is None else NetworkJudge(games.game, network)
    if exploration is not None:
        judge.exploration = float(exploration)
    rng = np.random.default_rng(checked_seed(seed))
    return search_rows(positions, np.arange(len(positions)), simulations, judge, rng, noise)


def search_rows(
    positions: Positions,
    rows: Array,
    simulations: int,
    judge: Judge,
    rng: np.random.Generator,
    noise: float = 0.0,
) -> SearchResult:
    simulations = whole_number("simulations", simulations, 1, MAX_SIMULATIONS)
    actions = positions.legal.shape[1]
    shape = len(rows), actions
    result = SearchResult(np.zeros(shape, np.int64), np.zeros(shape, np.float32), np.zeros(len(rows), np.float32))
    live = np.flatnonzero(~positions.states["over"][rows])
    group_size = max(1, _TREE_BYTES // (8 * actions * (simulations + 1)))
    for start in range(0, len(live), group_size):
        group = live[start : start + group_size]
        for whole, part in zip(result, _grow(positions, rows[group], simulations, judge, rng, noise), strict=True):
            whole[group] = part
    return result


def _grow(
    positions: Positions, rows: Array, simulations: int, judge: Judge, rng: np.random.Generator, noise: float
) -> SearchResult:
    count, nodes, game = len(rows), simulations + 1, positions.game
    roots, root_legal, leaves = positions.get(rows), positions.legal[rows], positions.blank(count)
    streams = rng.integers(2**63, size=(count, 1), dtype=np.uint64)
    children = np.full((count, nodes, root_legal.shape[1]), UNTRIED, np.int32)
    priors = np.zeros(children.shape, np.float32)
    visits, parents = np.zeros((2, count, nodes), np.int32)
    totals = np.zeros((count, nodes, game.num_players))
    reached = np.zeros(count, np.int64)
    descend, tree = descend_kernel(game.rules), (priors, visits, totals, parents)
    start, ends = (roots, root_legal, positions.setups, streams), (leaves.states, leaves.legal, reached)
    over = leaves.states["over"]

    for simulation in range(nodes):
        descend(simulation, judge.exploration, *start, children, *tree, *ends)
        new_priors, values = judge(leaves, streams)
        if len(finished := over.nonzero()[0]):
            values[finished] = leaves.returns(finished)
        if simulation == ROOT:
            new_priors = _perturbed(new_priors, root_legal, noise, rng)
        back_up(reached, new_priors, values, *tree)

    each, seats, moves = np.arange(count), roots["player"], children[:, ROOT]
    move_visits = np.where(moves == UNTRIED, 0, visits[each[:, None], moves])
    move_totals = np.where(moves == UNTRIED, 0, totals[each[:, None], moves, seats[:, None]])
    return SearchResult(move_visits, move_totals / np.maximum(move_visits, 1), totals[each, ROOT, seats] / nodes)


def _perturbed(priors: Array, legal: Array, noise: float, rng: np.random.Generator) -> Array:
    if noise:
        draws = (rng.gamma(_NOISE_CONCENTRATION / legal.sum(axis=1, keepdims=True), size=legal.shape) + 1e-12) * legal
        priors = (1 - noise) * priors + noise * draws / draws.sum(axis=1, keepdims=True)
    # A trace of jitter breaks ties at random rather than by action id.
    return np.asarray(priors * rng.uniform(1, 1.001, legal.shape), np.float32)


class SearchAgent(Agent):
    def __init__(
        self, name: str, game: Game, seed: int, simulations: int, judge: Judge, guide: Agent | None = None
    ) -> None:
        super().__init__(name, game, seed)
        self.simulations, self.judge, self.guide = simulations, judge, guide

    def weights(self) -> dict[str, Any] | None:
        return None if self.guide is None else self.guide.weights()

    def choose(self, request: Request) -> Array:
        legal = request.positions.legal[request.rows]
        actions: Array = legal.argmax(axis=1)
        real_choices = np.flatnonzero(legal.sum(axis=1) > 1)
        rows = request.rows[real_choices]
        actions[real_choices] = search_rows(request.positions, rows, self.simulations, self.judge, self.rng).action
        return actions
