"""Experiments that are made of many matches or runs.

Each study's module can be called as its function: `studies.tournament(...)` is `studies.tournament.tournament(...)`.
"""

import importlib
import sys
from types import ModuleType
from typing import Any

_STUDIES = ("balance", "compare", "exploitability", "generalize", "intervene", "negotiation", "sweep", "tournament")


class _Study(ModuleType):
    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return getattr(self, self.__name__.rpartition(".")[2])(*arguments, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        return importlib.import_module, (self.__name__,)


class _Package(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        # Importing a submodule sets it on its package, however the import was written.
        if name in _STUDIES and type(value) is ModuleType:
            value.__class__ = _Study
        super().__setattr__(name, value)


def __getattr__(name: str) -> Any:
    if name not in _STUDIES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")


sys.modules[__name__].__class__ = _Package
