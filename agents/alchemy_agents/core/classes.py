"""Classes that settings and weights name as "module:Class"."""

from collections.abc import Mapping
from typing import TypeVar

from alchemy_agents.core.user_code import IMPORT_PATH, import_named
from alchemy_env import InputError
from alchemy_env.errors import unknown

Base = TypeVar("Base")

# Those given as objects. One from a notebook, or sent to a worker, cannot be imported by its name.
_given: dict[str, type] = {}


def name_of(given: type, name: str | None = None) -> str:
    """The name under which `find_class` finds this class, in this process at least."""
    name = name or f"{given.__module__}:{given.__qualname__}"
    _given[name] = given
    return name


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
