"""PPO. Importing a module from here may import torch."""
