"""Code that users wrote: finding it by "module:name", sending it to workers, and naming it when it fails."""

import importlib
import os
import pickle
import re
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from operator import attrgetter
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import cloudpickle

import alchemy_env
from alchemy_env import InputError
from alchemy_env.errors import shown, unknown

IMPORT_PATH = re.compile(r"([^\W\d][\w.]*):([^\W\d][\w.]*)")
# What users' code may raise. A call of sys.exit() would otherwise end a command without a word, even with status 0.
FAILURES = (Exception, SystemExit)
_MAX_MESSAGE = 300
_OURS = tuple(f"{folder}{os.sep}" for folder in (Path(__file__).parents[1], Path(alchemy_env.__file__).parent))
_PYTHONS = ("<frozen", sysconfig.get_path("stdlib") + os.sep)
Base = TypeVar("Base")

# Those given as objects. One from a notebook, or sent to a worker, cannot be imported by its name.
_given: dict[str, Any] = {}


class AgentError(RuntimeError):
    """An agent, network or learner raised, exited or played illegally. The message names it."""

    result: Any = None  # from `evaluate`: the `Result` of the whole deals that were finished before, if any


def is_users_file(path: str) -> bool:
    """Whether it is no part of Python, of an installed library or of Alchemy."""
    return not path.startswith(_OURS + _PYTHONS) and not _is_installed(path)


def _is_installed(path: str) -> bool:
    return not path.startswith(_OURS) and not {"site-packages", "dist-packages"}.isdisjoint(Path(path).parts)


def failure(error: BaseException) -> str:
    """What went wrong and where, on one line: "ZeroDivisionError: division by zero (mine.py, line 3)"."""
    # Code that was sent to a worker has lost its file's name, which its globals still hold.
    places: list[tuple[str, int | None]] = [
        (
            frame.f_globals.get("__file__", name) if (name := frame.f_code.co_filename) == "<dynamic-code>" else name,
            line,
        )
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    # The user's code may itself be an installed package.
    places = [each for each in places if is_users_file(each[0])] or [each for each in places if _is_installed(each[0])]
    text = f"it called sys.exit({error.code!r})" if isinstance(error, SystemExit) else str(error)
    if isinstance(error, SyntaxError) and error.filename:
        text, places = error.msg, [(error.filename, error.lineno)]
    text = " ".join(text.split())
    text = text if len(text) <= _MAX_MESSAGE else f"{text[:_MAX_MESSAGE]}..."
    where = "".join(f" ({file}, line {line})" for file, line in places[-1:])
    return f"{type(error).__name__}{': ' * bool(text)}{text}{where}"


@contextmanager
def guarding(who: str) -> Iterator[None]:
    """Blame `who`, such as "the network mine:Net", for whatever the block raises. Alchemy's own errors pass."""
    try:
        yield
    except (AgentError, InputError):
        raise
    except FAILURES as error:
        raise AgentError(f"{who} failed with {failure(error)}") from error


def import_named(name: str, what: str) -> Any:
    """The object that "module:attribute" names. `what` is its role in messages, such as "policy"."""
    if not (match := IMPORT_PATH.fullmatch(name)):
        raise InputError(f"the {what} {shown(name)} must be written as module:name")
    module, attributes = match.groups()
    if module.endswith(".py") and os.path.isfile(module):
        raise InputError(f"cannot load the {what} {name}: write {module.removesuffix('.py')}:{attributes}")
    try:
        with current_folder_importable():
            return attrgetter(attributes)(importlib.import_module(module))
    except FAILURES as error:
        raise InputError(f"cannot load the {what} {name}: {failure(error)}") from error


@contextmanager
def current_folder_importable() -> Iterator[None]:
    """An installed command does not look in the current folder, where a user's module usually is."""
    folder = os.getcwd()
    sys.path.append(folder)
    importlib.invalidate_caches()  # the file may have been written a moment ago
    try:
        yield
    finally:
        # The last such entry, since the user's program may have an earlier one of its own.
        for index in [index for index, entry in enumerate(sys.path) if entry == folder][-1:]:
            del sys.path[index]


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
