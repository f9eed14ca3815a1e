"""Games to analyse."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from alchemy_agents.core.records import Record, distinct, read_records
from alchemy_agents.evaluation.matches import Result, evaluate
from alchemy_agents.interop.journal import keeping_answers
from alchemy_agents.interop.llm import without_limits
from alchemy_agents.registry import AgentSpec
from alchemy_env import Game

__all__ = ["distinct", "play_games", "progress"]


def play_games(
    game: str | Game, agents: Sequence[AgentSpec], games: int, seed: int = 0, **options: Any
) -> list[Record]:
    """Play a match as `evaluate` does, and return its records."""
    return recorded_match(game, agents, games, seed, **options)[1]


def recorded_match(
    game: str | Game | list[Game], agents: Sequence[AgentSpec], games: int, seed: int = 0, **options: Any
) -> tuple[Result, list[Record]]:
    cards = [each.cards for each in game] if isinstance(game, list) else getattr(game, "cards", options.get("cards"))
    with (
        tempfile.TemporaryDirectory() as folder,
        keeping_answers(repr([game, list(map(without_limits, agents)), games, seed, options.get("cards")])),
    ):
        path = Path(folder, "games.jsonl")
        result = evaluate(game, agents, games, seed, record=path, **options)
        return result, read_records(path, cards)


def progress(label: str) -> Callable[[int, int], None]:
    """An `on_progress` that keeps one line up to date, as in a notebook's long cell."""
    shown = -1

    def show(done: int, total: int) -> None:
        nonlocal shown
        if (percent := 100 * done // total) != shown:
            shown = percent
            print(f"\r{label}: {percent}%", end="\n" * (done == total), flush=True)

    return show
