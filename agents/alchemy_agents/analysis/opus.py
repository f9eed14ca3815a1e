"""Questions about Opus games, answered from a `decisions_frame` or from records."""

from alchemy_agents.games.opus.analysis import bottlenecks, discard_rates, routes, trade_gains, winners_productions

__all__ = ["bottlenecks", "discard_rates", "routes", "trade_gains", "winners_productions"]
