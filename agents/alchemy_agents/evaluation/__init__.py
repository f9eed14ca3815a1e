"""Matches and ratings."""

from alchemy_env._aliases import old_names

__getattr__ = old_names(__name__)
