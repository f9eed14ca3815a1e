"""Optional parts of PPO. Each is a subclass, which `training/extensions.py` mixes in where a run calls for it."""
