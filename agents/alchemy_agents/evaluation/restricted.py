"""Sets of moves by name, and any agent with such moves forbidden or forced."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from alchemy_agents.core.agent import Agent, Decisions, Request
from alchemy_agents.core.kit import Selector, kit_for
from alchemy_agents.core.provenance import SCRIPTED
from alchemy_agents.core.user_code import AgentError, guarding
from alchemy_agents.registry import AgentSpec, make_agent
from alchemy_env import AlchemyEnv, Batch, Game, IllegalActionError, InputError, sample_legal
from alchemy_env.core.positions import integers
from alchemy_env.errors import is_list, shown, unknown
from alchemy_env.jit.fields import Array

# A kind of move, one of the game's behaviours, an action's name with * for anything, or a function that marks actions.
Moves: TypeAlias = str | Callable[[Decisions], Any]


class Behaviour(NamedTuple):
    name: str
    parts: Sequence[Selector]
    code: Sequence[Any] = ()  # the user's functions among them

    def marks(self, request: Request) -> Array:
        """Rows × actions: the legal moves that belong to it."""
        legal = request.positions.legal[request.rows]
        marked = np.zeros_like(legal)
        for part in self.parts:
            marked |= part(request)
        return np.asarray(marked & legal)


def behaviour(game: Game, moves: Moves | Sequence[Moves]) -> Behaviour:
    """All the moves that any entry names."""
    listed = list(moves) if is_list(moves) else [moves]
    if not listed:
        raise InputError("name at least one kind of move")
    names = (each if isinstance(each, str) else getattr(each, "__name__", "a function") for each in listed)
    return Behaviour(", ".join(names), [_selector(game, each) for each in listed], list(filter(callable, listed)))


def _selector(game: Game, moves: object) -> Selector:
    if callable(moves):
        return _checked(moves)
    if not isinstance(moves, str):
        raise InputError(f"moves are given as a name or as a function of Decisions, not {shown(moves)}")
    name, own = moves.strip().lower(), kit_for(game).behaviours(game)
    if name in own:
        return own[name]
    fixed = np.array([move.kind == name or fnmatchcase(move.name.lower(), name) for move in game.moves])
    fixed[game.action_layout.get(name, slice(0))] = True
    if not fixed.any():
        choices = [*dict.fromkeys([*(move.kind for move in game.moves), *game.action_layout]), *own]
        raise InputError(f"{unknown('kind of move', moves, choices)} (or give an action's name, with * for anything)")
    return lambda _request: fixed


def _checked(function: Callable[[Decisions], Any]) -> Selector:
    title = f"the function {getattr(function, '__name__', 'that marks moves')}"

    def select(request: Request) -> Array:
        with guarding(title):
            marked = np.asarray(function(request.decisions()))
        shape = len(request.rows), request.positions.legal.shape[1]
        if marked.dtype != np.bool_ or marked.shape != shape:
            raise AgentError(f"{title} must return bools of shape {shape}, not {marked.dtype} of shape {marked.shape}")
        return marked

    return select


@dataclass(frozen=True, kw_only=True)
class NarrowedRequest(Request):
    """A request with fewer legal moves. An agent whose one choice takes several actions can check the later ones."""

    allowed: Callable[[Request], Array]  # rows × actions, for any other request


class RestrictedAgent(Agent):
    trained_for = SCRIPTED  # a restriction is a rule that someone wrote

    def __init__(self, agent: Agent, moves: Behaviour, is_forced: bool) -> None:
        name = f"{agent.name} {'always with' if is_forced else 'without'} {moves.name}"
        super().__init__(name, agent.game, int(agent.draw_seeds(1)[0]))
        self.agent, self.wrapped = agent, [agent]
        self.talks, self.reads_history = agent.talks, agent.reads_history
        self.moves, self.is_forced, self.code = moves, is_forced, moves.code
        self._overruled = 0

    def terms(self) -> dict[str, Any]:
        return self.agent.terms()

    @property
    def replaced(self) -> int:
        """How many times so far a random allowed move took the place of the agent's own."""
        return self._overruled + (self.agent.replaced if isinstance(self.agent, RestrictedAgent) else 0)

    def choose(self, request: Request) -> Array:
        legal, allowed = request.positions.legal[request.rows], self._allowed(request)
        outer = request.allowed if isinstance(request, NarrowedRequest) else None
        fields: dict[str, Any] = vars(_narrowed(request, allowed)) | {"allowed": partial(self._allowed, outer=outer)}
        actions = integers(
            "actions", self.agent.choose(NarrowedRequest(**fields)), len(legal), IllegalActionError
        ).copy()
        # An illegal move is left as it is, so that the agent is blamed for it.
        overruled = (legal & ~allowed & (np.arange(legal.shape[1]) == actions[:, None])).any(axis=1)
        if overruled.any():
            actions[overruled] = sample_legal(allowed[overruled], self.rng)
            self._overruled += int(overruled.sum())
        return actions

    def _allowed(self, request: Request, outer: Callable[[Request], Array] | None = None) -> Array:
        request = request if outer is None else _narrowed(request, outer(request))
        legal = request.positions.legal[request.rows]
        allowed = legal & (self.moves.marks(request) == self.is_forced)
        return np.where(allowed.any(axis=1, keepdims=True), allowed, legal)


def _narrowed(request: Request, allowed: Array) -> Request:
    positions = copy.copy(request.positions)
    positions.legal = positions.legal.copy()
    positions.legal[request.rows] = allowed
    return replace(request, positions=positions)


def forbid(agent: AgentSpec, env: AlchemyEnv | Batch | Game, *kinds: Moves, seed: int | None = 0) -> Agent:
    """`agent`, with these moves taken out of its action mask.

    Where nothing else is legal, they stay. If the agent plays one regardless, a random allowed move replaces it.
    """
    free = make_agent(agent, env, seed)
    return RestrictedAgent(free, behaviour(free.game, kinds), is_forced=False)


def force(agent: AgentSpec, env: AlchemyEnv | Batch | Game, *kinds: Moves, seed: int | None = 0) -> Agent:
    """`agent`, made to choose among these moves whenever one of them is legal."""
    free = make_agent(agent, env, seed)
    return RestrictedAgent(free, behaviour(free.game, kinds), is_forced=True)
