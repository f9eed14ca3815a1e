"""An Opus agent against a wide suite of opponents, tables and card sets."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from alchemy_agents.evaluation.matches import evaluate
from alchemy_agents.games.opus.tasks import wide_suite
from alchemy_agents.interop.answers import keeping_answers
from alchemy_agents.registry import AgentSpec
from alchemy_agents.studies.suite import games_at, matchup_figures, seats_at


def opus_panel(
    agent: AgentSpec = "ppo", games: int = 200, seed: int = 0, on_row: Callable[[dict[str, Any]], None] | None = None
) -> pd.DataFrame:
    """Play an Opus agent against a wide suite of opponents, and return a row for each match.

    The matches against a hoarder of a named card, against itself and against seven opponents have half the games.
    """
    rows = []
    with keeping_answers(repr(["panel", agent, games, seed])):
        for matchup in wide_suite(games):
            result = evaluate(games_at("opus", matchup), seats_at(matchup, agent), matchup.games, seed)
            options = (
                "random cards" if name == "cards" else f"{name}={value}" for name, value in matchup.options.items()
            )
            figures = matchup_figures(result.games)
            about = {
                "rival": result.agents[1],
                "game": ", ".join(options) or "default",
                "win_rate": figures.pop("share"),
            }
            rows.append(about | figures)
            if on_row is not None:
                on_row(rows[-1])
    return pd.DataFrame(rows)
