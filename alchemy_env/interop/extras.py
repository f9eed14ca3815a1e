"""Importing the libraries that are installed only with an extra."""

import importlib
from typing import Any

from alchemy_env.errors import InputError


class MissingExtraError(InputError, ImportError):
    """An optional library is not installed. The message names its extra."""


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(f'{error}; install the extra: pip install ".[{extra}]" in the repository') from error
