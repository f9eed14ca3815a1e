"""Classes that settings and weights name as "module:Class"."""

import pickle
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

import cloudpickle

from alchemy_agents.core.user_code import IMPORT_PATH, import_named
from alchemy_env import InputError
from alchemy_env.errors import unknown

Base = TypeVar("Base")

# Those given as objects. One from a notebook, or sent to a worker, cannot be imported by its name.
_given: dict[str, type] = {}


def name_of(given: type) -> str:
    """The name under which `find_class` finds this class, in this process at least."""
    name = f"{given.__module__}:{given.__qualname__}"
    _given[name] = given
    return name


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


def find_class(name: str, what: str, base: type[Base], built_in: Mapping[str, str]) -> type[Base]:
    """The subclass of `base` that a built-in name or "module:Class" means. Nothing else is returned, or called."""
    if name not in _given and name not in built_in and not IMPORT_PATH.fullmatch(name):
        raise InputError(f"{unknown(what, name, built_in)} (module:Class works too)")
    found = _given.get(name) or import_named(built_in.get(name, name), what)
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
