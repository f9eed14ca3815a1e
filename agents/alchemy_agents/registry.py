"""Agents by name."""

import os
import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from alchemy_agents.core.agent import Agent, Policy, PolicyAgent, game_of
from alchemy_agents.core.baselines import RandomAgent, ScriptedAgent
from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.mixture import MIXTURE_FILE, MIXTURE_FORMAT, Mixture
from alchemy_agents.core.names import SAMPLING, AgentName, split_sampling
from alchemy_agents.core.storage import read_json
from alchemy_agents.core.user_code import IMPORT_PATH, import_named
from alchemy_agents.networks.history import WEIGHTS_FILE, split_steps
from alchemy_agents.search.evaluators import HeuristicEvaluator
from alchemy_agents.search.puct import MAX_SIMULATIONS, SearchAgent
from alchemy_env import AlchemyEnv, Batch, Game, InputError
from alchemy_env.errors import number, shown, unknown, whole_number
from alchemy_env.formats.files import FilePath, content_hash, known_name, user_path
from alchemy_env.jit.rng import checked_seed


class Entrant(ABC):
    """An agent that is described before its game is known. It goes wherever an agent's name does."""

    @abstractmethod
    def enter(self, game: Game, seed: int, name: str | None = None) -> Agent:
        """The agent that plays `game`. `name` is the "module:attribute" that it was imported by, if it was."""


AgentSpec: TypeAlias = FilePath | Policy | Agent | Entrant
Maker: TypeAlias = Callable[[str, Game, int], Agent]  # from the whole name as typed, the game and a seed
Provided: TypeAlias = Mapping[tuple[str, str], bytes]  # pickled agents, by name and by their game's layout hash

DEFAULT_SIMULATIONS = 400
_registered: dict[str, Maker] = {}
_provided: ContextVar[Provided] = ContextVar("provided")


def make_agent(agent: AgentSpec, env: AlchemyEnv | Batch | Game, seed: int | None = 0, *, network: Any = None) -> Agent:
    """An agent for the game that `env` plays.

    `agent` is "random", "greedy", "hoarder", "mcts", "mcts:2000", "ppo", "mcts:400+ppo", a run folder,
    "FOLDER@STEPS", a weights file, PSRO's folder, "module:callable", or a callable from `Decisions` to actions.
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
    if (packed := _provided.get({}).get((agent, game.layout_hash))) is not None:
        copy: Agent = pickle.loads(packed)
        copy.rng = np.random.default_rng(seed)
        return copy
    return _named(agent.strip(), game, seed)


def that_fit(agents: Iterable[AgentSpec], game: Game) -> Iterator[Agent]:
    """Those that can play this game. Shipped weights may not fit other cards or options."""
    for agent in agents:
        with suppress(InputError):
            yield make_agent(agent, game)


def register_agent(family: str, maker: Maker) -> None:
    """Let `maker` make the agents whose names start with the word `family`, in every game."""
    _registered[family] = maker


@contextmanager
def providing(agents: Provided) -> Iterator[None]:
    """Let these names mean agents that a driver pickled, on a worker that cannot see the driver's files."""
    token = _provided.set(agents)
    try:
        yield
    finally:
        _provided.reset(token)


def _families(game: Game) -> dict[str, Maker]:
    """The one table of names. A kit's own family takes the place of a shared one."""
    kit = kit_for(game)
    shared = {**dict.fromkeys(["random", *kit.knowledge.styles], _baseline), "mcts": _search, "ppo": _policy}
    return {**shared, "heldout": _test_opponent, **_registered, **kit.agents}


def _named(text: str, game: Game, seed: int) -> Agent:
    name, families = AgentName.parse(text), _families(game)
    if is_built_in(text, game):
        if any(os.path.isfile(os.path.join(text, file)) for file in (WEIGHTS_FILE, MIXTURE_FILE)):
            raise InputError(f"{text} is both a built-in agent and a run folder; write ./{text}, or rename the folder")
        agent = families[name.family](text, game, seed)
        agent.is_built_in = name.source is None or name.family in _registered
        return agent
    if is_stored(text):
        return _trained(text, game, seed)
    if IMPORT_PATH.fullmatch(text):
        return _imported(text, game, seed)
    problem = unknown(f"{game.name} agent", text, families)
    raise InputError(f"{problem} (a run folder that exists or module:callable works too)")


def _baseline(text: str, game: Game, seed: int) -> Agent:
    """They are at version 0. One that plays differently gets the next number, beside the old."""
    name = AgentName.parse(text).versioned()
    if name.family == "random":
        return RandomAgent(str(name), game, seed)
    return ScriptedAgent(str(name), game, seed, name.family)


def _search(text: str, game: Game, seed: int) -> Agent:
    kit, name = kit_for(game), AgentName.parse(text)
    simulations = name.budget(DEFAULT_SIMULATIONS, MAX_SIMULATIONS)
    guide = None if name.source is None else _guide(name.source, game, seed)
    version = None if name.version is None else f"-v{name.version}"
    if guide is not None and (own := kit.guided_search(version, simulations, guide, seed)) is not None:
        return own
    trees = kit.tree_searches or {"-v0": SearchAgent}
    if (version := version or next(iter(trees))) not in trees:
        known = " and ".join(f"mcts{each}" for each in trees)
        hint = "; its other searches need a guide, such as +ppo" * (guide is None and len(trees) > 1)
        raise InputError(f"{game.name}'s tree search is {known}, not mcts{version}{hint}")
    label = f"mcts{version}:{simulations}"
    if guide is None:
        return trees[version](label, game, seed, simulations, HeuristicEvaluator(game))
    return trees[version](f"{label}+{guide.name}", game, seed, simulations, guide.evaluator, guide)


def _guide(source: str, game: Game, seed: int) -> Agent:
    """The network after the plus in the name of a search."""
    guide = (_named if is_built_in(source, game) else _trained)(source, game, seed)
    if guide.evaluator is None or guide.weights() is None or guide.wrapped:
        raise InputError(f"{guide.name} has memory or gives no priors, so it cannot guide mcts")
    return guide


def shipped_policy(name: str, game: Game) -> tuple[str, Path]:
    """The versioned name and the weights file that "ppo" or "ppo-v0" means in this game."""
    policies = kit_for(game).policies(game)
    if not policies:
        raise InputError(f"no policy is shipped for {game.id}; train one with: alchemy train {game.id}")
    versioned = next(iter(policies)) if name.lower() == "ppo" else name.lower()
    if versioned not in policies:
        raise InputError(unknown(f"{game.name} policy", name, policies))
    return versioned, policies[versioned]


def _policy(text: str, game: Game, seed: int) -> Agent:
    typed, samples = split_sampling(text)
    name, path = shipped_policy(typed, game)
    return _loaded(path, name, game, seed, samples)


def _test_opponent(text: str, game: Game, seed: int) -> Agent:
    name = AgentName.parse(text).versioned([1], setting=True)
    files = {file.stem: file for file in kit_for(game).test_opponents.values()}
    stem = known_name("test opponent", name.setting or text, files)
    return _loaded(files[stem], str(name._replace(setting=stem)), game, seed, None)


def _trained(source: FilePath, game: Game, seed: int, network: Any = None) -> Agent:
    path, samples = split_sampling(str(source))
    if samples is None and (user_path(path) / MIXTURE_FILE).is_file():
        return _mixture(path, game, seed, network)
    return _loaded(path, path, game, seed, samples, network)


def _mixture(folder: str, game: Game, seed: int, network: Any) -> Agent:
    """A member without a share never plays. If the user trained it, it still counts toward the cost."""
    stored = read_json(file := user_path(folder) / MIXTURE_FILE, MIXTURE_FORMAT)
    try:
        shares = {name: number("a share", share, 0, 1) for name, share in stored["shares"].items()}
        costs = {f"payoffs {content_hash(stored)}": whole_number("positions", stored["positions"], 0)}
        if not any(shares.values()):
            raise KeyError("shares")
    except (AttributeError, KeyError, InputError):
        raise InputError(f"{file}: it is damaged") from None
    shares = {name: share for name, share in shares.items() if share or not is_built_in(name, game) or "+" in name}
    members = [member_of(folder, name, game, network) for name in shares]
    mixture = Mixture(folder, seed, members, list(shares.values()))
    mixture.trained_for = {"inherited": costs}
    return mixture


def member_of(folder: FilePath, name: str, game: Game, network: Any = None) -> Agent:
    """One of our agents or some weights, since a folder that someone has sent must run no code and call no server."""
    if is_built_in(name, game) and AgentName.parse(name).family not in _registered:
        return _named(name, game, 0)
    path, samples = split_sampling(os.path.join(folder, name))
    return _loaded(path, path, game, 0, samples, network)


def _loaded(path: FilePath, name: str, game: Game, seed: int, samples: bool | None, network: Any = None) -> Agent:
    from alchemy_agents.networks.weights import load_agent  # torch takes seconds to import

    agent: Any = load_agent(path, name, game, seed, network)
    if samples is not None:
        if not hasattr(agent, "samples"):
            raise InputError(f"{name} plays from no policy, so {SAMPLING[samples]} means nothing for it")
        agent.samples = samples
    return agent  # type: ignore[no-any-return]


def _imported(name: str, game: Game, seed: int) -> Agent:
    found = import_named(name, "policy")
    if isinstance(found, Entrant):
        return found.enter(game, seed, name)
    if not callable(found):
        raise InputError(f"the policy {name} is not callable")
    return PolicyAgent(name, game, seed, found)


def is_built_in(text: str, game: Game) -> bool:
    """Whether it names a family of agents, and not a path or a user's function."""
    name = AgentName.parse(split_sampling(text)[0])
    maker = _families(game).get(name.family)
    if maker in (_baseline, _policy):  # they take no setting, so "ppo:act" is a function in the user's ppo.py
        return name.setting is None and name.source is None
    return maker is not None


def lasting_name(text: str, game: Game) -> str:
    """A name for the same agent that holds in any working folder, and when a bare name comes to mean another."""
    if not is_built_in(text, game):
        return os.path.abspath(user_path(text.strip())) if is_stored(text.strip()) else text
    name = AgentName.parse(text)
    if name.family in _registered:  # another library's agents have no versions, and settings that their names omit
        return text
    versioned = AgentName.parse(make_agent(text, game).name)
    source = versioned.source and lasting_name(versioned.source, game)
    return str(versioned._replace(source=source)) if versioned.family else text


def is_stored(text: str) -> bool:
    path, _ = split_sampling(text)
    return bool(path) and os.path.exists(split_steps(path)[0])
