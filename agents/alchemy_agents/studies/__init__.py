"""Experiments that are made of many matches or runs."""

from alchemy_env._aliases import old_names

__getattr__ = old_names(__name__)
