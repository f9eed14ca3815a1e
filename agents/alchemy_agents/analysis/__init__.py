"""Reusable analysis of games and runs, as tables and charts with intervals."""

from alchemy_env._aliases import old_names

__getattr__ = old_names(__name__)
