"""PPO training. Importing a module from here may import torch."""
