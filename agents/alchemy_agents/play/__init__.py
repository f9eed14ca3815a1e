"""A game in progress with a person in it. The terminal and the browser both drive it."""

from alchemy_env._aliases import old_names

__getattr__ = old_names(__name__)
