"""The games under examples/. Any folder there that registers one is found, and held to the conformance tests."""

import importlib
import sys
from pathlib import Path

from alchemy_env import GAMES

ROOT = Path(__file__).parents[1]


def _registered_by_examples():
    """They are taken out of the catalog again, so that other tests meet only the built-in games."""
    before = set(GAMES)
    sys.path.append(str(ROOT))
    for package in sorted(ROOT.glob("examples/*/__init__.py")):
        importlib.import_module(f"examples.{package.parent.name}")
    return {name: GAMES.pop(name) for name in list(GAMES) if name not in before}


THIRD_GAMES = _registered_by_examples()
