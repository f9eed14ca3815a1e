"""An Opus agent against a wide suite of opponents, tables and card sets."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from alchemy_agents.core.tasks import Matchup
from alchemy_agents.games.opus.tasks import wide_suite
from alchemy_agents.registry import AgentSpec
from alchemy_agents.studies.players import Player, players_of
from alchemy_agents.studies.store import Match
from alchemy_agents.studies.suite import games_at, matchup_figures, play_suite, seats_at
from alchemy_env import make_game
from alchemy_env.formats.files import FilePath


def opus_panel(
    agent: AgentSpec = "ppo",
    games: int = 200,
    seed: int = 0,
    on_row: Callable[[dict[str, Any]], None] | None = None,
    *,
    out: FilePath | None = None,
) -> pd.DataFrame:
    """A row for each match. Those against one hoarder of many, itself or seven opponents are half as long.

    `agent` in a row says who played, since `ppo` means another version on other cards. `out` keeps the matches.
    """

    def match(matchup: Matchup) -> Match:
        variants = games_at("opus", matchup)
        return Match(variants, players_of(seats_at(matchup, agent), variants[0]), matchup.games, seed)

    rows, suite, subject = [], wide_suite(games), Player(agent, make_game("opus"))
    results = play_suite("panel", subject, {"games": games, "seed": seed}, map(match, suite), out)
    for matchup, result in zip(suite, results, strict=True):
        options = ("random cards" if name == "cards" else f"{name}={value}" for name, value in matchup.options.items())
        about = {"rival": result.agents[1], "game": ", ".join(options) or "default"}
        figures = matchup_figures(result.games)
        rows.append(about | {"win_rate": figures.pop("share"), **figures, "agent": result.agents[0]})
        if on_row is not None:
            on_row(rows[-1])
    return pd.DataFrame(rows)
