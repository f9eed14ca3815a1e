"""Questions about Duel games, answered from a `decisions_frame`."""

from alchemy_agents.games.duel.analysis import (
    action_use,
    character_rates,
    energy_declined,
    first_player,
    matchups,
    pace,
    seats,
    uses_a_game,
)

__all__ = [
    "action_use",
    "character_rates",
    "energy_declined",
    "first_player",
    "matchups",
    "pace",
    "seats",
    "uses_a_game",
]
