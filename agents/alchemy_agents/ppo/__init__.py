"""PPO training. Importing a module from here may import torch."""

from alchemy_env._aliases import old_names

__getattr__ = old_names(__name__)
