"""One agent at one table of a panel: the game, the seats, and the figures. Every panel is scored by these."""

from typing import Any, TypeVar

import pandas as pd

from alchemy_agents.core.statistics import share_interval
from alchemy_agents.core.tasks import ITSELF, Table
from alchemy_agents.evaluation.matches import resolve_games
from alchemy_env import Game

Seated = TypeVar("Seated")


def games_at(game: str, table: Table, **changes: Any) -> list[Game]:
    """The table's game, once for each card set."""
    return resolve_games(game, 1 + len(table.rivals), **{**table.options, **changes})


def seats_at(table: Table, agent: Seated) -> list[Seated | str]:
    return [agent, *(agent if rival == ITSELF else rival for rival in table.rivals)]


def table_figures(games: pd.DataFrame) -> dict[str, Any]:
    """From a match's rows: the first agent's share of wins, or its mean `score` where a task grades the games."""
    points = games["score"] if "score" in games else games["winner"] == 0
    # Card sets differ more than deals do, so where there are several they are the unit of the interval.
    low, high = share_interval(points, games["card_set" if games["card_set"].any() else "seed"])
    rest = {"truncated": float(games["truncated"].mean()), "games": len(games)}
    return {"share": float(points.mean()), "low": low, "high": high} | rest
