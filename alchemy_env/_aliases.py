"""Keeps the module paths and names of earlier releases working after they have moved."""

import importlib
import sys
from collections.abc import Callable, Mapping
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# From an old module path to the modules that hold its names now.
_homes: dict[str, tuple[str, ...]] = {}


class _Finder(MetaPathFinder, Loader):
    def find_spec(self, name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        if name not in _homes:
            return None
        return ModuleSpec(name, self, is_package=any(other.startswith(f"{name}.") for other in _homes))

    def exec_module(self, module: ModuleType) -> None:
        home, *others = _homes[module.__name__]
        if others or hasattr(module, "__path__"):
            vars(module)["__getattr__"] = old_names(module.__name__)
        else:
            sys.modules[module.__name__] = importlib.import_module(home)


# Last, so that a module which still exists, but has lost some names to others, is found as usual.
sys.meta_path.append(_Finder())


def keep_importable(package: str, moved: Mapping[str, str]) -> None:
    """`moved` maps old paths to new ones within `package`. A module that was split lists several, with spaces."""
    _homes.update(
        {f"{package}.{old}": tuple(f"{package}.{each}" for each in new.split()) for old, new in moved.items()}
    )


def old_names(module: str) -> Callable[[str], Any]:
    """A `__getattr__` for `module`, which finds the names and the submodules that it used to have."""

    def find(name: str) -> Any:
        if f"{module}.{name}" in _homes:
            return importlib.import_module(f"{module}.{name}")
        for home in () if name.startswith("__") else map(importlib.import_module, _homes.get(module, ())):
            if name in vars(home):
                return vars(home)[name]
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return find
