"""Tree search from an environment or a batch, guided by a function or by an agent's network."""

import copy
import math

import numpy as np

from alchemy_agents.core.agent import Agent
from alchemy_agents.registry import make_agent
from alchemy_agents.search.evaluators import Evaluator, HeuristicEvaluator, MixedEvaluator, Network, NetworkEvaluator
from alchemy_agents.search.puct import RootSelection, SearchResult, search_rows
from alchemy_env import AlchemyEnv, Batch, Game, InputError
from alchemy_env.errors import shown
from alchemy_env.formats.files import FilePath
from alchemy_env.jit.rng import checked_seed


def run_search(
    games: AlchemyEnv | Batch,
    simulations: int = 400,
    network: Network | FilePath | Agent | None = None,
    *,
    seed: int | None = None,
    exploration: float | None = None,
    noise: float = 0.0,
    priors: Network | FilePath | Agent | None = None,
    select_root: RootSelection | None = None,
) -> SearchResult:
    """Search from the current position of an environment, or of every game in a batch. Nothing is moved.

    `network(observations, masks)` returns priors and the deciding seats' values, for the leaves of many games
    at once; an agent that has a network, or its name, works too. `priors` is a second such source, for the priors
    alone. `noise` is the share of the root's prior that is replaced by Dirichlet noise.
    `select_root(tree, simulation)` replaces PUCT at the root, and returns an action for each of `tree`'s games.
    """
    games = getattr(games, "unwrapped", games)
    if not isinstance(games, AlchemyEnv | Batch):
        raise InputError(f"search takes an environment or a batch, not {shown(games)}")
    if not 0 <= noise <= 1 or (exploration is not None and not 0 <= exploration < math.inf):
        raise InputError("noise must be from 0 to 1, and exploration finite and at least 0")
    positions, evaluator = games.positions, _evaluator_of(network, games.game)
    if priors is not None:
        evaluator = MixedEvaluator(_evaluator_of(priors, games.game), evaluator)
    if exploration is not None:
        evaluator = copy.copy(evaluator)  # it may be an agent's own
        evaluator.exploration = float(exploration)
    rng = np.random.default_rng(checked_seed(seed))
    return search_rows(positions, np.arange(len(positions)), simulations, evaluator, rng, noise, select_root)


def _evaluator_of(source: Network | FilePath | Agent | None, game: Game) -> Evaluator:
    if source is None:
        return HeuristicEvaluator(game)
    if callable(source):
        return NetworkEvaluator(game, lambda positions, rows: source(positions.observe(rows), positions.legal[rows]))
    agent = make_agent(source, game)
    if agent.weights() is not None and agent.reads_history:
        raise InputError(f"{agent.name} has memory, which search cannot carry")
    if agent.weights() is None or agent.evaluator is None:
        raise InputError(f"{agent.name} has no network to search with; give ppo, engine, a run folder or a function")
    evaluator: Evaluator = agent.evaluator
    return evaluator
