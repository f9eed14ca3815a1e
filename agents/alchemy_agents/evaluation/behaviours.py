"""Sets of moves by name, for forbidding, forcing and counting them."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from alchemy_agents.core.agent import Decisions, Request
from alchemy_agents.core.kit import Selector, kit_for
from alchemy_agents.core.user_code import AgentError, guarding
from alchemy_env import Game, InputError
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
