"""Games to analyse."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from alchemy_agents.core.records import Record, read_records
from alchemy_agents.evaluation.matches import evaluate
from alchemy_agents.registry import AgentSpec


def play_games(game: str, agents: Sequence[AgentSpec], games: int, seed: int = 0, **options: Any) -> list[Record]:
    """Play a match as `evaluate` does, and return its records."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "games.jsonl")
        evaluate(game, agents, games, seed, record=path, **options)
        return read_records(path, options.get("cards"))
