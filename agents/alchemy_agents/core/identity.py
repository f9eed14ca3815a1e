"""Telling agents apart: ours by their names and weights, and a user's code by what it is given as."""

import hashlib
import sys
from collections.abc import Sequence
from functools import partial
from itertools import count
from types import MethodType
from typing import Any

import numpy as np

from alchemy_agents.core.agent import Agent
from alchemy_agents.core.kit import kit_for

# What the built-in agents are made of. Anything else may play differently tomorrow.
_OURS = "alchemy_agents", "builtins", "torch"


def numbered(names: Sequence[str]) -> list[str]:
    """The names, with " #2" and so on after each that is taken."""
    labels: dict[str, None] = {}
    for name in names:
        labels[next(label for n in count(1) if (label := name + f" #{n}" * (n > 1)) not in labels)] = None
    return list(labels)


def seat_names(agents: Sequence[Agent], are_named: Sequence[bool]) -> tuple[str, ...]:
    """Seats share a name only if they hold the same agent. Those that `are_named` were made from their names."""

    def traits(agent: Agent, is_named: bool) -> tuple[Any, ...]:
        if sum(each.name == agent.name for each in agents) == 1:
            return (agent.name,)
        return (
            agent.name,
            agent.terms(),
            weights_checksum(agent),
            [] if is_named else list(map(_key, users_parts(agent))),
        )

    seats = list(map(traits, agents, are_named))
    distinct = [each for index, each in enumerate(seats) if seats.index(each) == index]
    labels = numbered([name for name, *_ in distinct])
    return tuple(labels[distinct.index(each)] for each in seats)


def _key(part: Any) -> object:
    return part if isinstance(part, MethodType) else id(part)  # each look at a method makes a new object


def weights_checksum(agent: Agent) -> str | None:
    """Of the network that it plays with, if it has one of this project's."""
    if (tensors := agent.weights()) is None:
        return None
    return hashlib.sha256(b"".join(map(as_bytes, tensors.values()))).hexdigest()[:16]


def as_bytes(tensor: Any) -> bytes:
    if isinstance(tensor, np.ndarray):
        return tensor.tobytes()
    return bytes(tensor.detach().cpu().contiguous().reshape(-1).view(sys.modules["torch"].uint8).numpy())


def users_parts(agent: Agent) -> list[Any]:
    """The functions, networks and agents of the user's own that an agent plays through, or the agent itself."""
    if not all(map(_is_ours, (agent, agent.choose, agent.evaluator))):
        return [agent]
    parts = [*agent.code, *(part for inner in agent.wrapped for part in users_parts(inner))]
    if agent.is_built_in and agent.trained_for.get("track") == "assisted":  # the game's heuristics may be the user's
        knowledge = kit_for(agent.game).knowledge
        parts += [each for each in (knowledge.advise, knowledge.heuristic_value) if not _is_ours(each)]
    return parts if agent.actor is None else parts + _users_layers(agent.actor)


def _users_layers(layer: Any) -> list[Any]:
    if not _is_ours(layer):
        return [layer]
    hooks = (*layer._forward_pre_hooks.values(), *layer._forward_hooks.values())
    inner = [part for child in layer.children() for part in _users_layers(child)]
    return [hook for hook in hooks if not _is_ours(hook)] + inner


def _is_ours(thing: Any) -> bool:
    return module_of(thing).partition(".")[0] in _OURS


def module_of(thing: Any) -> str:
    code = thing.func if isinstance(thing, partial) else thing
    return str(getattr(code, "__module__", None) or type(code).__module__)


def version_of(part: Any) -> str | None:
    """A user's word that this function, object or class plays as it did whenever it had this `version`.

    A class's version says nothing of what one instance holds, unless that is weights, which have a checksum.
    """
    held = {} if isinstance(part, type) or hasattr(part, "state_dict") else getattr(part, "__dict__", {})
    holds_values = held or (not isinstance(part, type) and (getattr(part, "__slots__", ()) or isinstance(part, tuple)))
    version = held.get("version") if holds_values else getattr(part, "version", None)
    return str(version) if isinstance(version, str | int | float) else None
