"""Questions about Opus games, answered from a `decisions_frame` or from records."""

from alchemy_agents.games.opus.analysis import (
    bottlenecks,
    card_worths,
    discard_rates,
    routes,
    trade_gains,
    winners_productions,
)

__all__ = ["bottlenecks", "card_worths", "discard_rates", "routes", "trade_gains", "winners_productions"]
