"""Monte Carlo tree search with PUCT (Silver et al., 2018), over rows of positions and as an agent.

Each simulation draws the hidden cards afresh, as in information set MCTS (Cowling et al., 2012).
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from alchemy_agents.core.agent import Agent, Assessment, Request
from alchemy_agents.core.provenance import SCRIPTED
from alchemy_agents.search.evaluators import Evaluator
from alchemy_agents.search.tree import BY_PUCT, ROOT, Tree, Walk, back_up, descend_kernel
from alchemy_env import AlchemyEnv, Game, InputError
from alchemy_env.core.positions import Positions, integers
from alchemy_env.errors import whole_number
from alchemy_env.jit.fields import Array

MAX_SIMULATIONS = 1_000_000
# Games are searched in groups whose trees fit this many bytes.
_TREE_BYTES = 128 * 2**20
_NOISE_CONCENTRATION = 10.0

# From the trees so far and the simulation's number, from 1, to the action that it starts with in each game.
RootSelection: TypeAlias = Callable[[Tree, int], Any]


class SearchResult(NamedTuple):
    """One row a game. Values are for the seat that decides; a finished game has no visits and the value 0."""

    visits: Array  # games × actions, summing to the number of simulations
    action_values: Array  # games × actions, NaN where unvisited
    value: Array

    @property
    def action(self) -> Array:
        """The most visited action; of equals, the one with the best value."""
        return np.asarray((self.visits + np.tanh(np.nan_to_num(self.action_values)) / 2).argmax(axis=1))


def search_rows(
    positions: Positions,
    rows: Array,
    simulations: int,
    evaluator: Evaluator,
    rng: np.random.Generator,
    noise: float = 0.0,
    select_root: RootSelection | None = None,
) -> SearchResult:
    simulations = whole_number("simulations", simulations, 1, MAX_SIMULATIONS)
    actions = positions.legal.shape[1]
    shape = len(rows), actions
    result = SearchResult(
        np.zeros(shape, np.int64), np.full(shape, np.nan, np.float32), np.zeros(len(rows), np.float32)
    )
    live = np.flatnonzero(~positions.states["over"][rows])
    group_size = max(1, _TREE_BYTES // (8 * actions * (simulations + 1)))
    for start in range(0, len(live), group_size):
        group = live[start : start + group_size]
        tree = _grow(positions, rows[group], simulations, evaluator, rng, noise, select_root)
        result.visits[group], result.action_values[group] = tree.root_visits(), tree.root_values()
        result.value[group] = tree.totals[np.arange(len(group)), ROOT, tree.root_seats] / (simulations + 1)
    return result


def _grow(
    positions: Positions,
    rows: Array,
    simulations: int,
    evaluator: Evaluator,
    rng: np.random.Generator,
    noise: float,
    select_root: RootSelection | None,
) -> Tree:
    count, roots, leaves = len(rows), positions.get(rows), positions.blank(len(rows))
    tree = Tree.empty(simulations + 1, positions.game.num_players, positions.legal[rows], roots["player"])
    streams = rng.integers(2**63, size=(count, 1), dtype=np.uint64)
    walk = Walk(roots, streams, np.full(count, BY_PUCT), leaves.states, leaves.legal, np.zeros(count, np.int64))
    over = leaves.states["over"]
    descend = descend_kernel(positions.game.rules)

    for simulation in range(simulations + 1):
        if select_root is not None and simulation != ROOT:
            walk.first_actions[:] = _legal_at_root(select_root(tree, simulation), tree)
        descend(tree, walk, positions.setups, simulation, evaluator.exploration)
        priors, values = evaluator(leaves, streams)
        if len(finished := over.nonzero()[0]):
            values[finished] = leaves.returns(finished)
        if simulation == ROOT:
            priors = _perturbed(priors, tree.root_legal, noise, rng)
        back_up(tree, walk.reached, priors, values)
    return tree


def _legal_at_root(chosen: object, tree: Tree) -> Array:
    actions = integers("select_root's actions", chosen, len(tree.root_legal))
    if not (tree.root_legal & (np.arange(tree.root_legal.shape[1]) == actions[:, None])).any(axis=1).all():
        raise InputError("select_root must return an action that tree.root_legal allows, for each game")
    return actions


def _perturbed(priors: Array, legal: Array, noise: float, rng: np.random.Generator) -> Array:
    if noise:
        draws = (rng.gamma(_NOISE_CONCENTRATION / legal.sum(axis=1, keepdims=True), size=legal.shape) + 1e-12) * legal
        priors = (1 - noise) * priors + noise * draws / draws.sum(axis=1, keepdims=True)
    # A trace of jitter breaks ties at random rather than by action id.
    return np.asarray(priors * rng.uniform(1, 1.001, legal.shape), np.float32)


class SearchAgent(Agent):
    def __init__(
        self, name: str, game: Game, seed: int, simulations: int, evaluator: Evaluator, guide: Agent | None = None
    ) -> None:
        super().__init__(name, game, seed)
        self.simulations, self.evaluator = simulations, evaluator
        self.wrapped = [] if guide is None else [guide]
        self.trained_for = (SCRIPTED if guide is None else {}) | {"uses_simulator": True}

    def positions_searched(self, request: Request) -> int:
        """A guide that looks ahead does so at every leaf."""
        return self.simulations * max(len(request.rows), super().positions_searched(request))

    def choose(self, request: Request) -> Array:
        legal = request.positions.legal[request.rows]
        actions: Array = legal.argmax(axis=1)
        real_choices = np.flatnonzero(legal.sum(axis=1) > 1)
        rows = request.rows[real_choices]
        actions[real_choices] = search_rows(request.positions, rows, self.simulations, self.evaluator, self.rng).action
        return actions

    def assess(self, env: AlchemyEnv) -> Assessment:
        request = self.request_for(env)
        result = search_rows(request.positions, request.rows, self.simulations, self.evaluator, self.rng)
        return Assessment(result.visits[0] / result.visits[0].sum(), float(result.value[0]))
