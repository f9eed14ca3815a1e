"""An Opus agent against a wide panel of rivals, tables and card sets."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from alchemy_agents.core.answers import keeping_answers
from alchemy_agents.evaluation.matches import evaluate
from alchemy_agents.games.opus.tasks import wide_panel
from alchemy_agents.registry import AgentSpec
from alchemy_agents.studies.seating import games_at, seats_at, table_figures


def opus_panel(
    agent: AgentSpec = "ppo", games: int = 200, seed: int = 0, on_row: Callable[[dict[str, Any]], None] | None = None
) -> pd.DataFrame:
    """A row for each match. Those against one hoarder of many, itself or seven rivals are half as long."""
    rows = []
    with keeping_answers(repr(["panel", agent, games, seed])):
        for table in wide_panel(games):
            result = evaluate(games_at("opus", table), seats_at(table, agent), table.games, seed)
            options = (
                "random cards" if name == "cards" else f"{name}={value}" for name, value in table.options.items()
            )
            figures = table_figures(result.games)
            about = {
                "rival": result.agents[1],
                "game": ", ".join(options) or "default",
                "win_rate": figures.pop("share"),
            }
            rows.append(about | figures)
            if on_row is not None:
                on_row(rows[-1])
    return pd.DataFrame(rows)
