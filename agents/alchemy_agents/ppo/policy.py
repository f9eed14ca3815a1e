"""Stored `model.zip` files name their policy's class by this path."""

from alchemy_agents.interop.model_zip import LeanPolicy, NetworkPolicy

__all__ = ["LeanPolicy", "NetworkPolicy"]
