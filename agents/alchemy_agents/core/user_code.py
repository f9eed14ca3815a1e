"""Importing and calling code that users wrote. Whatever it does ends in one line that names it."""

import importlib
import os
import re
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import alchemy_env
from alchemy_env import InputError
from alchemy_env.errors import shown

IMPORT_PATH = re.compile(r"([^\W\d][\w.]*):([^\W\d][\w.]*)")
# What users' code may raise. A call of sys.exit() would otherwise end a command without a word, even with status 0.
FAILURES = (Exception, SystemExit)
_MAX_MESSAGE = 300
_OURS = tuple(f"{folder}{os.sep}" for folder in (Path(__file__).parents[1], Path(alchemy_env.__file__).parent))
_PYTHONS = ("<frozen", sysconfig.get_path("stdlib") + os.sep)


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
            found = importlib.import_module(module)
        for attribute in attributes.split("."):
            found = getattr(found, attribute)
    except FAILURES as error:
        raise InputError(f"cannot load the {what} {name}: {failure(error)}") from error
    return found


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
