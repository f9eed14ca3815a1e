"""The `alchemy` command with this game registered: python -m examples.kuhn play kuhn"""

import importlib
import sys
from pathlib import Path

from alchemy_agents.cli import main

if not __package__:  # started by its path, which skips __init__.py
    folder = Path(__file__).resolve().parent
    sys.path[0] = str(folder.parent)
    importlib.import_module(folder.name)

raise SystemExit(main())
