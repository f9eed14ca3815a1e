"""The offers of recorded Opus games: a table, its summary by agent, and a picture."""

from alchemy_agents.games.opus.offers import plot_trades, trade_summary, trades_frame

__all__ = ["plot_trades", "trade_summary", "trades_frame"]
