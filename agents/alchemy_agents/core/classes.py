"""Classes and functions that settings and weights name as "module:Class"."""

import pickle
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from types import FunctionType
from typing import Any, TypeVar

import cloudpickle

from alchemy_agents.core.user_code import IMPORT_PATH, import_named
from alchemy_env import InputError
from alchemy_env.errors import shown, unknown

Base = TypeVar("Base")

# Those given as objects. One from a notebook, or sent to a worker, cannot be imported by its name.
_given: dict[str, Any] = {}


def name_of(given: Any) -> str:
    """The name under which this class or function is found, in this process at least."""
    named = given if hasattr(given, "__qualname__") else type(given)
    name = f"{named.__module__}:{named.__qualname__}"
    if "<" in name or not isinstance(given, type | FunctionType):  # several lambdas or closures may share a name
        name = next(each for n in count(1) if _given.get(each := f"{name}#{n}", given) == given)
    _given[name] = given
    return name


def is_importable(name: str) -> bool:
    """Whether another program can find what `name_of` has named."""
    return not name.startswith("__main__:") and "#" not in name


@contextmanager
def standing_in(packed: Mapping[str, bytes]) -> Iterator[None]:
    """Let these names mean the classes that a driver packed."""
    added = {name: pickle.loads(data) for name, data in packed.items() if name not in _given}
    _given.update(added)
    try:
        yield
    finally:
        for name in added:
            _given.pop(name, None)


def _find(name: str, what: str, built_in: Mapping[str, str]) -> Any:
    if name in _given:
        return _given[name]
    if "#" in name:
        raise InputError(f"the {what} {name} was made inside another program; pass it again from Python")
    if name not in built_in and not IMPORT_PATH.fullmatch(name):
        raise InputError(f"{unknown(what, name, built_in)} (module:name works too)")
    return import_named(built_in.get(name, name), what)


def find_function(name: str, what: str, built_in: Mapping[str, str]) -> Callable[..., Any]:
    """The function that a built-in name or "module:name" means."""
    if not callable(found := _find(name, what, built_in)):
        raise InputError(f"the {what} {name} must be a function, not {shown(found)}")
    return found  # type: ignore[no-any-return]


def find_class(name: str, what: str, base: type[Base], built_in: Mapping[str, str]) -> type[Base]:
    """The subclass of `base` that a built-in name or "module:Class" means. Nothing else is returned, or called."""
    found = _find(name, what, built_in)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(
            f"the {what} {name} must be a subclass of {base.__module__.partition('.')[0]}'s {base.__name__}"
        )
    return found


def pack_with_code(thing: object, module_name: str) -> bytes:
    """`thing` as a pickle that takes one of the user's modules along, for a worker that cannot import it."""
    if module_name.partition(".")[0] != "alchemy_agents" and (module := sys.modules.get(module_name)) is not None:
        cloudpickle.register_pickle_by_value(module)
        try:
            return bytes(cloudpickle.dumps(thing))
        except (pickle.PicklingError, TypeError):
            pass  # it holds a lock or an open file, say, so the workers must import it themselves
        finally:
            cloudpickle.unregister_pickle_by_value(module)
    return bytes(cloudpickle.dumps(thing))
