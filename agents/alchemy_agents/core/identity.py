"""Telling agents apart: ours by their names and weights, and a user's code by what it is given as."""

import hashlib
import io
import pickle
import sys
from collections.abc import Sequence
from functools import partial
from itertools import count
from types import MethodType
from typing import Any

import cloudpickle
import numpy as np

from alchemy_agents.core.agent import Agent, PolicyAgent
from alchemy_env import Game

# What the built-in agents are made of. Anything else may play differently tomorrow.
_KNOWN = {"alchemy_agents", "alchemy_env", "cloudpickle", "numba", "numpy", "torch", *sys.stdlib_module_names}
FIRST_VERSION = "0"  # it stands for the code as it was before it had a version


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
    """The outermost functions and objects in an agent that are not Alchemy's: the agent itself, if its class is not."""
    finder = _Finder(io.BytesIO())
    try:
        finder.dump(agent)
    except (pickle.PicklingError, TypeError):  # what cannot be looked into counts as a user's
        return [agent]
    return list(finder.parts.values())


class _Finder(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickling visits all that an agent holds, closures included. It goes no deeper where it is given an id."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.parts: dict[int, Any] = {}

    def persistent_id(self, thing: Any) -> int | None:
        if isinstance(thing, Game) or id(thing) in self.parts:  # a game's id holds its version
            return 0
        code = thing.func if isinstance(thing, partial) else thing  # its arguments are the user's too
        module = getattr(code, "__module__", None) or type(code).__module__
        if str(module).partition(".")[0] not in _KNOWN:
            self.parts[id(thing)] = thing
            return 0
        if isinstance(thing, PolicyAgent):
            self.parts[id(thing.policy)] = thing.policy
        return None


def version_of(part: Any) -> str | None:
    """A user's word that this function, object or class plays as it did whenever it had this `version`.

    A class's version says nothing of what one instance holds, unless that is weights, which have a checksum.
    """
    held = {} if isinstance(part, type) or hasattr(part, "state_dict") else getattr(part, "__dict__", {})
    holds_values = held or (not isinstance(part, type) and (getattr(part, "__slots__", ()) or isinstance(part, tuple)))
    version = held.get("version") if holds_values else getattr(part, "version", None)
    return str(version) if isinstance(version, str | int | float) else None
