"""Grouped figures with 95% intervals. Each table has the columns `value`, `low` and `high`."""

from alchemy_agents.core.tables import means, shares

__all__ = ["means", "shares"]
