"""Classes and functions that settings and weights name as "module:Class"."""

import difflib
import dis
import inspect
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from types import CodeType, FunctionType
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


def check_spelling(thing: object, title: str, base: type, members: Mapping[str, type]) -> None:
    """Refuse an attribute that the class never reads, and that has the type and nearly the name of one of `members`."""
    kind = thing if isinstance(thing, type) else type(thing)
    attributes = {name: value for each in (*reversed(kind.__mro__), thing) for name, value in vars(each).items()}
    for name in sorted(attributes.keys() - {*members, *names_read(kind, base), *dir(base)}):
        alike = [member for member, wanted in members.items() if isinstance(attributes[name], wanted)]
        if not name.startswith("_") and (close := difflib.get_close_matches(name.lower(), alike, 1, 0.8)):
            raise InputError(
                f"{title} has {name}, which nothing uses; did you mean {close[0]}? If not, call it _{name}"
            )


def names_read(kind: type, base: type) -> set[str]:
    """The attributes that the methods of a subclass of `base` look up."""
    own = [each for parent in kind.__mro__ if parent not in base.__mro__ for each in vars(parent).values()]
    functions = [inspect.unwrap(getattr(each, "fget", each)) for each in own]
    return {name for each in functions if isinstance(each, FunctionType) for name in _attributes_read(each.__code__)}


def _attributes_read(code: CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname in ("LOAD_ATTR", "LOAD_METHOD"))
    for inner in code.co_consts:
        yield from _attributes_read(inner) if isinstance(inner, CodeType) else ()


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
