"""The errors that users see, and the argument checks that raise them."""

import difflib
import importlib
import importlib.util
import reprlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeGuard

import numpy as np


class InputError(ValueError):
    """A file, setting or argument is wrong. The message is one line and says how to mend it."""


class IllegalActionError(InputError):
    """The rules do not allow this action now. The game is unchanged."""


class MissingExtraError(InputError, ImportError):
    """An optional library is not installed. The message names its extra."""


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    """Turn a failed import in the block into an error that says how to install `extra`."""
    try:
        yield
    except ImportError as error:
        project = "." if importlib.util.find_spec("alchemy_agents") else "./alchemy_env"
        advice = f'install the extra {extra}: pip install "{project}[{extra}]" in the repository'
        raise MissingExtraError(f"{error}; {advice}") from error


def import_extra(module: str, extra: str) -> Any:
    with needing_extra(extra):
        return importlib.import_module(module)


_short = reprlib.Repr()
_short.maxstring = _short.maxother = 60


def shown(value: object) -> str:
    """A user's value for a message: short, on one line, with control characters escaped."""
    return " ".join(_short.repr(value).split())


def unknown(what: str, name: object, choices: Iterable[str]) -> str:
    """The message for a name that is not among `choices`, with the likely fix."""
    choices = list(choices)
    close = difflib.get_close_matches(str(name)[:100], choices, n=1)
    fix = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(choices)}"
    return f"unknown {what} {shown(name)}; {fix}"


def is_list(value: object) -> TypeGuard[Sequence[Any]]:
    """Whether it is any sequence but text. The lists of Hydra and OmegaConf are not of the type `list`."""
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def whole_number(name: str, value: object, low: int, high: int | None = None) -> int:
    """`value` as an int, if it is an integer within the bounds."""
    is_integer = isinstance(value, int | np.integer) and not isinstance(value, bool)
    if is_integer and low <= (number := int(value)) and (high is None or number <= high):  # type: ignore[call-overload]
        return int(number)
    bounds = f"of at least {low}" if high is None else f"from {low} to {high}"
    raise InputError(f"{name} must be a whole number {bounds}, not {shown(value)}")


def number(name: str, value: object, low: float, high: float) -> float:
    """`value` as a float, if it is a number within the bounds."""
    if isinstance(value, int | float) and not isinstance(value, bool) and low <= value <= high:
        return float(value)
    raise InputError(f"{name} must be a number from {low} to {high}, not {shown(value)}")
