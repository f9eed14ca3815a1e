"""Agents by name."""

import importlib
import os
import pickle
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from alchemy_agents.core.agent import Agent, Policy, PolicyAgent
from alchemy_agents.core.baselines import RandomAgent, ScriptedAgent
from alchemy_agents.core.kit import AgentMaker, kit_for
from alchemy_agents.search.leaves import HeuristicJudge
from alchemy_agents.search.puct import MAX_SIMULATIONS, SearchAgent
from alchemy_env import AlchemyEnv, Batch, Game, InputError
from alchemy_env.errors import shown, unknown, whole_number
from alchemy_env.formats.files import FilePath, user_path
from alchemy_env.jit.rng import checked_seed

if TYPE_CHECKING:
    from alchemy_agents.networks.weights import NetworkAgent

AgentSpec: TypeAlias = FilePath | Policy | Agent

DEFAULT_SIMULATIONS = 400
# Every baseline is at version 0. One that plays differently gets the next number, beside the old.
_VERSION = "-v0"
_SEARCH = re.compile(rf"mcts(?:{_VERSION})?(?::([^+]*))?(?:\+(.+))?", re.IGNORECASE)
_IMPORT_PATH = re.compile(r"([A-Za-z_][\w.]+):([A-Za-z_][\w.]*)")
_FAMILY = re.compile(r"([a-z]+)(?:-v\d+)?(?:[:+].*)?", re.IGNORECASE)
_POLICY = re.compile(r"ppo(?:-v\d+)?", re.IGNORECASE)
_makers: dict[str, AgentMaker] = {}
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


def register_agent(family: str, maker: AgentMaker) -> None:
    """Let `maker` make the agents whose names start with the word `family`, in every game."""
    _makers[family] = maker


@contextmanager
def providing(agents: Mapping[str, bytes]) -> Iterator[None]:
    """Let these names mean agents that a driver pickled, on a worker that cannot see the driver's files."""
    _provided.update(agents)
    try:
        yield
    finally:
        _provided.clear()


def _named(name: str, game: Game, seed: int) -> Agent:
    kit = kit_for(game)
    family, styles, makers = name.lower().removesuffix(_VERSION), kit.knowledge.styles, {**_makers, **kit.agents}
    if (match := _FAMILY.fullmatch(name)) and match[1].lower() in makers:
        return makers[match[1].lower()](name, game, seed)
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
    if _POLICY.fullmatch(name) or (name and os.path.exists(os.path.expanduser(name))):
        return _trained(name, game, seed)
    if match := _IMPORT_PATH.fullmatch(name):
        return PolicyAgent(name, game, seed, _imported(*match.groups()))
    problem = unknown(f"{game.name} agent", name, dict.fromkeys(["random", *styles, "mcts", "ppo", *makers]))
    raise InputError(f"{problem} (a run folder that exists or module:callable works too)")


def shipped_policy(name: str, game: Game) -> tuple[str, Path]:
    """The versioned name and the weights file that "ppo" or "ppo-v0" means in this game."""
    policies = kit_for(game).policies(game)
    if not policies:
        raise InputError(f"no policy is shipped for {game.id}; train one with: alchemy train {game.id}")
    versioned = next(iter(policies)) if name.lower() == "ppo" else name.lower()
    if versioned not in policies:
        raise InputError(unknown(f"{game.name} policy", name, policies))
    return versioned, policies[versioned]


def _trained(source: FilePath, game: Game, seed: int) -> "NetworkAgent":
    from alchemy_agents.networks.weights import load_agent  # torch takes seconds to import

    if isinstance(source, str) and _POLICY.fullmatch(source):
        name, path = shipped_policy(source, game)
        return load_agent(path, name, game, seed)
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
