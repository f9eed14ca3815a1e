"""Telling whether an agent is still the one that a study's stored results were played by."""

import hashlib
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from alchemy_agents.core.agent import Agent, PolicyAgent
from alchemy_agents.core.user_code import is_users_file
from alchemy_env import Game
from alchemy_env.formats.files import content_hash

_PACKAGES = ("alchemy_agents", "alchemy_env")
_DEPTH = 16
_BOOKKEEPING = ("__module__", "__firstlineno__", "__doc__")


def fingerprint(agent: Agent) -> str | None:
    """Changes when a run folder is trained further, or a user's code or the values that it holds are edited."""
    weights = None
    if (tensors := agent.weights()) is not None:
        weights = hashlib.sha256(b"".join(map(_tensor_bytes, tensors.values()))).hexdigest()[:16]
    parts, terms = users_parts(agent), agent.terms()
    if not parts and not terms:
        return weights
    sources = [source for part in parts for source in _sources(part)]
    parts += [terms] * bool(terms)
    # A function that its source describes in full has that alone, as in the folders of earlier releases.
    if held := [part for part in parts if not _is_plain_function(part)]:
        sources.append(
            hashlib.sha256(b"\0".join(_pieces([_contents(part, True) for part in held], {}, _DEPTH))).hexdigest()
        )
    return content_hash(sources + [weights] * bool(weights))


def first_release_fingerprint(agent: Agent) -> str | None:
    """As in that release's folders, where a user's policy counted by its source alone."""
    return content_hash(list(_sources(agent.policy))) if isinstance(agent, PolicyAgent) else fingerprint(agent)


def users_parts(agent: Agent) -> list[Any]:
    """The agent itself if its class is a user's, or else the users' functions and networks that it holds."""
    if not _is_ours(type(agent)):
        return [agent]
    if isinstance(agent, PolicyAgent):
        code = agent.policy.func if isinstance(agent.policy, partial) else agent.policy
        return [] if isinstance(code, FunctionType) and _is_ours(code) else [agent.policy]
    network = type(getattr(getattr(agent, "policy", None), "network", None))
    parts: list[Any] = [network] if _is_users(network) else []
    for value in vars(agent).values():
        parts += users_parts(value) if isinstance(value, Agent) else [value] * (callable(value) and not _is_ours(value))
    return parts


def _is_ours(thing: object) -> bool:
    return str(getattr(thing, "__module__", "")).partition(".")[0] in _PACKAGES


def _tensor_bytes(tensor: Any) -> bytes:
    if isinstance(tensor, np.ndarray):
        return tensor.tobytes()
    return bytes(tensor.detach().cpu().contiguous().reshape(-1).view(sys.modules["torch"].uint8).numpy())


def _sources(part: Any) -> Iterator[str]:
    code = part.func if isinstance(part, partial) else part
    for each in (code, type(code), inspect.getmodule(code)):
        with suppress(OSError, TypeError):  # built in, or typed at a prompt
            yield inspect.getsource(each)  # type: ignore[arg-type]


def _is_plain_function(part: object) -> bool:
    return (
        isinstance(part, FunctionType)
        and part.__name__ != "<lambda>"  # two may share a line of source
        and not (part.__closure__ or part.__defaults__ or part.__kwdefaults__)
        and any(_sources(part))
    )


def _pieces(thing: Any, seen: dict[int, object], depth: int) -> Iterator[bytes]:
    """The values that `thing` holds, without addresses or anything else that differs between processes."""
    yield type(thing).__qualname__.encode()
    if thing is None or isinstance(thing, int | float | str | bytes | PurePath | np.generic | Game):
        yield repr(thing).encode()
    elif isinstance(thing, np.ndarray) and thing.dtype.hasobject:
        yield from _pieces(thing.tolist(), seen, depth)
    elif _is_array(thing):
        yield repr(tuple(thing.shape)).encode() + _tensor_bytes(thing)
    elif isinstance(thing, set | frozenset):
        yield from sorted(b"".join(_pieces(entry, {}, depth)) for entry in thing)
    elif depth and id(thing) not in seen:
        seen[id(thing)] = thing
        for entry in _contents(thing, _is_users(type(thing))):
            yield from _pieces(entry, seen, depth - 1)


def _contents(thing: Any, is_users: bool) -> list[Any]:
    if isinstance(thing, Mapping):
        return [*thing.keys(), *thing.values()]
    if isinstance(thing, list | tuple):
        return list(thing)
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, MethodType):
        return [thing.__func__, thing.__self__]
    if isinstance(thing, CodeType):
        return [thing.co_code, thing.co_names, thing.co_consts]
    if isinstance(thing, FunctionType):
        cells = [cell.cell_contents for cell in thing.__closure__ or ()]
        return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, cells]
    if isinstance(thing, type | ModuleType):
        return [thing.__name__]
    held = getattr(thing, "__dict__", {})
    if _is_network(thing):
        held = held | thing.state_dict()
    if not is_users:
        # Of a library's object only the learnt numbers count. The rest is loggers, clocks and connections.
        return [each for each in held.values() if _is_array(each) or _is_network(each)]
    # A class that was typed at a prompt has no source to read.
    members = [each for kind in type(thing).__mro__ if _is_users(kind) for each in vars(kind).items()]
    plain = FunctionType | int | float | str
    return [held, [each for each in members if isinstance(each[1], plain) and each[0] not in _BOOKKEEPING]]


def _is_users(kind: type) -> bool:
    return kind.__module__ == "__main__" or is_users_file(getattr(inspect.getmodule(kind), "__file__", "<frozen"))


def _is_array(thing: object) -> bool:
    return isinstance(thing, np.ndarray) or ("torch" in sys.modules and sys.modules["torch"].is_tensor(thing))


def _is_network(thing: object) -> bool:
    return "torch" in sys.modules and isinstance(thing, sys.modules["torch"].nn.Module)
