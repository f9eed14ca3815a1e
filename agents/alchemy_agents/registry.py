"""Agents by name."""

import importlib
import os
import pickle
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from alchemy_agents.agent import Agent, Policy, PolicyAgent
from alchemy_agents.baselines import RandomAgent, ScriptedAgent
from alchemy_agents.heuristics import KNOWLEDGE
from alchemy_agents.search import MAX_SIMULATIONS, SearchAgent
from alchemy_agents.search.leaves import HeuristicJudge
from alchemy_env import AlchemyEnv, Batch, Game, InputError
from alchemy_env.errors import shown, unknown, whole_number
from alchemy_env.files import FilePath, user_path
from alchemy_env.rng import checked_seed

if TYPE_CHECKING:
    from alchemy_agents.ppo.weights import NetworkAgent

AgentSpec: TypeAlias = FilePath | Policy | Agent

DEFAULT_SIMULATIONS = 400
# Every baseline is at version 0. One that plays differently gets the next number, beside the old.
_VERSION = "-v0"
_SEARCH = re.compile(rf"mcts(?:{_VERSION})?(?::([^+]*))?(?:\+(.+))?", re.IGNORECASE)
_IMPORT_PATH = re.compile(r"([A-Za-z_][\w.]+):([A-Za-z_][\w.]*)")
_provided: dict[str, bytes] = {}


def make_agent(agent: AgentSpec, env: AlchemyEnv | Batch | Game, seed: int | None = 0) -> Agent:
    """An agent for the game that `env` plays.

    `agent` is "random", "greedy", "hoarder", "mcts", "mcts:2000", "ppo", "mcts:400+ppo", a run folder, a
    weights file, "module:callable", or a callable from `Decisions` to actions.
    """
    game = getattr(getattr(env, "unwrapped", env), "game", env)
    if not isinstance(game, Game):
        raise InputError(f"make_agent needs an Alchemy environment, batch or game, not {shown(env)}")
    seed = checked_seed(seed)
    if isinstance(agent, Agent):
        if agent.game.layout_hash != game.layout_hash:
            raise InputError(f"{agent.name} was made for {agent.game}, and cannot play {game}")
        return agent
    if callable(agent):
        return PolicyAgent(getattr(agent, "__name__", type(agent).__name__), game, seed, agent)
    if isinstance(agent, os.PathLike):
        return _trained(agent, game, seed)
    if not isinstance(agent, str):
        raise InputError(f"an agent is a name, a path or a callable, not {shown(agent)}")
    if agent in _provided:
        copy: Agent = pickle.loads(_provided[agent])
        copy.rng = np.random.default_rng(seed)
        return copy
    return _named(agent.strip(), game, seed)


@contextmanager
def providing(agents: Mapping[str, bytes]) -> Iterator[None]:
    """Let these names mean agents that a driver pickled, on a worker that cannot see the driver's files."""
    _provided.update(agents)
    try:
        yield
    finally:
        _provided.clear()


def _named(name: str, game: Game, seed: int) -> Agent:
    family, styles = name.lower().removesuffix(_VERSION), KNOWLEDGE[game.name].styles
    if family == "random":
        return RandomAgent(family + _VERSION, game, seed)
    if family in styles:
        return ScriptedAgent(family + _VERSION, game, seed, family)
    if match := _SEARCH.fullmatch(name):
        budget, guide = match.groups()
        budget = DEFAULT_SIMULATIONS if budget is None else int(budget) if budget.isdecimal() else budget
        simulations = whole_number("the budget of mcts", budget, 1, MAX_SIMULATIONS)
        label = f"mcts{_VERSION}:{simulations}"
        if guide is None:
            return SearchAgent(label, game, seed, simulations, HeuristicJudge(game))
        network = _trained(guide, game, seed)
        return SearchAgent(f"{label}+{network.name}", game, seed, simulations, network.judge, network)
    if family == "ppo" or (name and os.path.exists(os.path.expanduser(name))):
        return _trained(name, game, seed)
    if match := _IMPORT_PATH.fullmatch(name):
        return PolicyAgent(name, game, seed, _imported(*match.groups()))
    problem = unknown(f"{game.name} agent", name, ["random", *styles, "mcts", "ppo"])
    raise InputError(f"{problem} (a run folder that exists or module:callable works too)")


def _trained(source: FilePath, game: Game, seed: int) -> "NetworkAgent":
    from alchemy_agents.ppo.weights import SHIPPED, load_agent  # torch takes seconds to import

    if isinstance(source, str) and source.lower().removesuffix(_VERSION) == "ppo":
        return load_agent(SHIPPED / f"{game.id}.safetensors", "ppo" + _VERSION, game, seed)
    return load_agent(user_path(source), str(source), game, seed)


def _imported(module: str, attributes: str) -> Policy:
    # An installed command does not look in the current folder, where a user's module usually is.
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        found: object = importlib.import_module(module)
        for attribute in attributes.split("."):
            found = getattr(found, attribute)
    except (ImportError, AttributeError) as error:
        raise InputError(f"cannot load the policy {module}:{attributes}: {error}") from None
    if not callable(found):
        raise InputError(f"the policy {module}:{attributes} is not callable")
    return found
