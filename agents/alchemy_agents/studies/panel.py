"""An Opus agent against a fixed panel of rivals, tables and card sets."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from alchemy_agents.core.statistics import share_interval
from alchemy_agents.evaluation.matches import resolve_games
from alchemy_agents.evaluation.rivals import play_against
from alchemy_agents.registry import AgentSpec
from alchemy_env import opus_v0

_RANDOM_SETS = range(1000, 1040)


def opus_panel(
    agent: AgentSpec = "ppo", games: int = 200, seed: int = 0, on_row: Callable[[dict[str, Any]], None] | None = None
) -> pd.DataFrame:
    """A row for each match. Those against one hoarder of many, itself or seven rivals are half as long."""
    half = max(1, games // 2)
    matches: list[tuple[AgentSpec, int, dict[str, Any]]] = [
        ("greedy", games, {}),
        ("greedy", games, {"max_offers": 0}),
        *((rival, games, {}) for rival in ("random", "ppo-v0", "hoarder")),
        *((f"hoarder:{card}", half, {}) for card in opus_v0.load_cards().procedures),
        ("greedy", games, {"num_players": 4}),
        ("greedy", games, {"cards": [opus_v0.random_cards(each) for each in _RANDOM_SETS]}),
        *((agent, half, {"num_players": players}) for players in (2, 4)),
        ("greedy", half, {"num_players": 8}),
    ]
    rows = []
    for rival, count, options in matches:
        result = play_against(agent, rival, resolve_games("opus", **options), count, seed)
        # Card sets differ more than deals do, so they are the unit of the interval.
        low, high = share_interval(
            result.games["winner"] == 0, result.games["card_set" if "cards" in options else "deal"]
        )
        game = ", ".join("random cards" if name == "cards" else f"{name}={value}" for name, value in options.items())
        rates = {"win_rate": result.win_rates[0], "low": low, "high": high, "truncated": result.truncated}
        rows.append({"rival": result.agents[1], "game": game or "default", **rates, "games": len(result.games)})
        if on_row is not None:
            on_row(rows[-1])
    return pd.DataFrame(rows)
