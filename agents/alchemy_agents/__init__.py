"""Agents, evaluation and training for the Alchemy games. Importing registers the Gymnasium ids."""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium

from alchemy_agents.agent import Agent, Decisions
from alchemy_agents.arena import AgentError
from alchemy_agents.evaluation import Result, evaluate
from alchemy_agents.records import Record, read_records
from alchemy_agents.registry import make_agent
from alchemy_agents.search import SearchResult, run_search

if TYPE_CHECKING:
    from alchemy_agents.ppo.train import train
    from alchemy_agents.vec_env import AlchemyVecEnv

__all__ = [
    "Agent",
    "AgentError",
    "AlchemyVecEnv",
    "Decisions",
    "Record",
    "Result",
    "SearchResult",
    "evaluate",
    "make_agent",
    "read_records",
    "run_search",
    "train",
]

# These import torch, which takes seconds, so they are loaded on first use.
_LAZY = {"train": "ppo.train", "AlchemyVecEnv": "vec_env"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)


for _game in ("duel", "opus"):
    # Gymnasium's default wrappers would hide `action_masks()`.
    gymnasium.register(
        f"alchemy/{_game.title()}-v0",
        "alchemy_agents.gym_env:SeatEnv",
        kwargs={"game": f"{_game}_v0"},
        order_enforce=False,
        disable_env_checker=True,
    )
