"""Agents by name."""

import os
import pickle
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from alchemy_agents.core.agent import Agent, Policy, PolicyAgent, game_of
from alchemy_agents.core.baselines import RandomAgent, ScriptedAgent
from alchemy_agents.core.entrant import Entrant
from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.user_code import IMPORT_PATH, import_named
from alchemy_agents.networks.history import WEIGHTS_FILE, split_steps
from alchemy_agents.search.leaves import HeuristicJudge
from alchemy_agents.search.puct import MAX_SIMULATIONS, SearchAgent
from alchemy_env import AlchemyEnv, Batch, Game, InputError
from alchemy_env.errors import shown, unknown, whole_number
from alchemy_env.formats.files import FilePath, user_path
from alchemy_env.jit.rng import checked_seed

AgentSpec: TypeAlias = FilePath | Policy | Agent | Entrant

DEFAULT_SIMULATIONS = 400
# The baselines are at version 0. One that plays differently gets the next number, beside the old.
_VERSION = "-v0"
_SEARCH = re.compile(r"mcts(-v\d+)?(?::([^+]*))?(?:\+(.+))?", re.IGNORECASE)
_FAMILY = re.compile(r"([a-z]+)(?:-v\d+)?(?:[:+].*)?", re.IGNORECASE)
_POLICY = re.compile(r"ppo(?:-v\d+)?", re.IGNORECASE)
_makers: dict[str, Callable[[str, Game, int], Agent]] = {}
_provided: ContextVar[Mapping[str, bytes]] = ContextVar("provided")


def make_agent(agent: AgentSpec, env: AlchemyEnv | Batch | Game, seed: int | None = 0, *, network: Any = None) -> Agent:
    """An agent for the game that `env` plays.

    `agent` is "random", "greedy", "hoarder", "mcts", "mcts:2000", "ppo", "mcts:400+ppo", a run folder,
    "FOLDER@STEPS", a weights file, "module:callable", or a callable from `Decisions` to actions.
    `network` hands over the class of weights that were trained in a notebook or a script, or an instance of it.
    """
    game, seed = game_of(env), checked_seed(seed)
    if network is not None:
        if not isinstance(agent, str | os.PathLike):
            raise InputError(f"network goes with the path of a run folder or weights file, not with {shown(agent)}")
        return _trained(agent, game, seed, network)
    if isinstance(agent, Agent):
        if agent.game.layout_hash != game.layout_hash:
            raise InputError(f"{agent.name} was made for {agent.game}, and cannot play {game}")
        return agent
    if isinstance(agent, Entrant):
        return agent.enter(game, seed)
    if callable(agent):
        return PolicyAgent(getattr(agent, "__name__", type(agent).__name__), game, seed, agent)
    if isinstance(agent, os.PathLike):
        return _trained(agent, game, seed)
    if not isinstance(agent, str):
        raise InputError(f"an agent is a name, a path or a callable, not {shown(agent)}")
    if agent in _provided.get({}):
        copy: Agent = pickle.loads(_provided.get()[agent])
        copy.rng = np.random.default_rng(seed)
        return copy
    return _named(agent.strip(), game, seed)


def register_agent(family: str, maker: Callable[[str, Game, int], Agent]) -> None:
    """Let `maker` make the agents whose names start with the word `family`, in every game."""
    _makers[family] = maker


@contextmanager
def providing(agents: Mapping[str, bytes]) -> Iterator[None]:
    """Let these names mean agents that a driver pickled, on a worker that cannot see the driver's files."""
    token = _provided.set(agents)
    try:
        yield
    finally:
        _provided.reset(token)


def _refuse_namesake(name: str) -> None:
    if os.path.isfile(os.path.join(name, WEIGHTS_FILE)):
        raise InputError(f"{name} is both a built-in agent and a run folder here; write ./{name}, or rename the folder")


def _named(name: str, game: Game, seed: int) -> Agent:
    kit = kit_for(game)
    family, styles, makers = name.lower().removesuffix(_VERSION), kit.knowledge.styles, {**_makers, **kit.agents}
    match = _FAMILY.fullmatch(name)
    if match and match[1].lower() in ("random", "mcts", *styles, *makers):
        _refuse_namesake(name)
    if match and match[1].lower() in makers:
        agent = makers[match[1].lower()](name, game, seed)
        agent.is_built_in = "+" not in name
        return agent
    if family == "random":
        return RandomAgent(family + _VERSION, game, seed)
    if family in styles:
        return ScriptedAgent(family + _VERSION, game, seed, family)
    if match := _SEARCH.fullmatch(name):
        return _search(match, game, seed)
    if _POLICY.fullmatch(name) or _is_stored(name):
        return _trained(name, game, seed)
    if IMPORT_PATH.fullmatch(name):
        return _imported(name, game, seed)
    problem = unknown(f"{game.name} agent", name, dict.fromkeys(["random", *styles, "mcts", "ppo", *makers]))
    raise InputError(f"{problem} (a run folder that exists or module:callable works too)")


def _search(name: re.Match[str], game: Game, seed: int) -> Agent:
    version, budget, guide = name[1] and name[1].lower(), name[2], name[3]
    budget = DEFAULT_SIMULATIONS if budget is None else int(budget) if budget.isdecimal() else budget
    simulations = whole_number("the budget of mcts", budget, 1, MAX_SIMULATIONS)
    kit, network = kit_for(game), None if guide is None else _trained(guide, game, seed)
    if network is not None and network.judge is None:
        raise InputError(f"{network.name} has memory or gives no priors, so it cannot guide mcts")
    if network is not None and (own := kit.guided_search(version, simulations, network, seed)) is not None:
        return own
    trees = kit.tree_searches or {_VERSION: SearchAgent}
    if (version := version or next(iter(trees))) not in trees:
        known = " and ".join(f"mcts{each}" for each in trees)
        raise InputError(f"{game.name}'s tree search is {known}; any other needs a guide, as in mcts{version}:128+ppo")
    label = f"mcts{version}:{simulations}"
    if network is None:
        agent = trees[version](label, game, seed, simulations, HeuristicJudge(game))
        agent.is_built_in = True
        return agent
    return trees[version](f"{label}+{network.name}", game, seed, simulations, network.judge, network)


def shipped_policy(name: str, game: Game) -> tuple[str, Path]:
    """The versioned name and the weights file that "ppo" or "ppo-v0" means in this game."""
    policies = kit_for(game).policies(game)
    if not policies:
        raise InputError(f"no policy is shipped for {game.id}; train one with: alchemy train {game.id}")
    versioned = next(iter(policies)) if name.lower() == "ppo" else name.lower()
    if versioned not in policies:
        raise InputError(unknown(f"{game.name} policy", name, policies))
    return versioned, policies[versioned]


def _trained(source: FilePath, game: Game, seed: int, network: Any = None) -> Agent:
    from alchemy_agents.networks.weights import load_agent  # torch takes seconds to import

    if isinstance(source, str) and _POLICY.fullmatch(source):
        name, path = shipped_policy(source, game)
        _refuse_namesake(source)
        agent = load_agent(path, name, game, seed)
        agent.is_built_in = True
        return agent
    return load_agent(source, str(source), game, seed, network)


def _imported(name: str, game: Game, seed: int) -> Agent:
    found = import_named(name, "policy")
    if isinstance(found, Entrant):
        return found.enter(game, seed, name)
    if not callable(found):
        raise InputError(f"the policy {name} is not callable")
    return PolicyAgent(name, game, seed, found)


def lasting_name(name: str, game: Game) -> str:
    """A name for the same agent that holds in any working folder, and when "ppo" or "engine" comes to mean another."""
    head, plus, source = name.strip().partition("+")
    if not (plus and _FAMILY.fullmatch(name.strip())):
        head, plus, source = "", "", name.strip()
    if _POLICY.fullmatch(source):
        return head + plus + shipped_policy(source, game)[0]
    kit = kit_for(game)
    if (family := _FAMILY.fullmatch(name.strip())) and family[1].lower() in kit.agents:
        versioned = make_agent(name, game).name.partition("+")[0]
        return f"{versioned}+{os.path.abspath(user_path(source))}" if plus else versioned
    is_built_in = not plus and source.lower() in ("random", "mcts", *kit.knowledge.styles, *_makers)
    return head + plus + os.path.abspath(user_path(source)) if not is_built_in and _is_stored(source) else name


def _is_stored(name: str) -> bool:
    return bool(name) and os.path.exists(split_steps(name)[0])
