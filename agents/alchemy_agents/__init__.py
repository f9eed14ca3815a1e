"""Agents, evaluation and training for the Alchemy games. Importing registers the Gymnasium ids."""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium

from alchemy_agents import games, interop  # noqa: F401  (they register kits and agents)
from alchemy_agents.core.agent import Agent, Assessment, Decisions, OutageError
from alchemy_agents.core.arena import AgentError
from alchemy_agents.core.kit import Kit, register_kit
from alchemy_agents.core.records import Record, read_records
from alchemy_agents.evaluation.matches import Result, evaluate
from alchemy_agents.evaluation.restricted import forbid, force
from alchemy_agents.evaluation.searching import run_search
from alchemy_agents.interop.text_agent import TextAgent
from alchemy_agents.registry import make_agent
from alchemy_agents.search.puct import SearchResult
from alchemy_agents.search.tree import Tree
from alchemy_agents.studies.intervene import intervene
from alchemy_agents.training.rollouts import Rollouts
from alchemy_agents.training.transitions import Rollout, Transitions
from alchemy_env.jit.pipelines import collector_paused

if TYPE_CHECKING:
    from alchemy_agents.interop.vec_env import AlchemyVecEnv
    from alchemy_agents.learners.experience import Minibatch
    from alchemy_agents.learners.ppo import PPO
    from alchemy_agents.networks.contract import Network, Output
    from alchemy_agents.networks.weights import save_agent
    from alchemy_agents.training.learner import Context, Learner
    from alchemy_agents.training.train import train

__all__ = [
    "PPO",
    "Agent",
    "AgentError",
    "AlchemyVecEnv",
    "Assessment",
    "Context",
    "Decisions",
    "Kit",
    "Learner",
    "Minibatch",
    "Network",
    "OutageError",
    "Output",
    "Record",
    "Result",
    "Rollout",
    "Rollouts",
    "SearchResult",
    "TextAgent",
    "Transitions",
    "Tree",
    "evaluate",
    "forbid",
    "force",
    "intervene",
    "make_agent",
    "read_records",
    "register_kit",
    "run_search",
    "save_agent",
    "train",
]

# These import torch, which takes seconds, so they are loaded on first use.
_LAZY = {
    "train": "training.train",
    "AlchemyVecEnv": "interop.vec_env",
    **dict.fromkeys(("Context", "Learner"), "training.learner"),
    **dict.fromkeys(("Network", "Output"), "networks.contract"),
    "save_agent": "networks.weights",
    "PPO": "learners.ppo",
    "Minibatch": "learners.experience",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with collector_paused():
        return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)


for _game in ("duel", "opus"):
    # Gymnasium's default wrappers would hide `action_masks()`.
    gymnasium.register(
        f"alchemy/{_game.title()}-v0",
        "alchemy_agents.interop.gym_env:SeatEnv",
        kwargs={"game": f"{_game}_v0"},
        order_enforce=False,
        disable_env_checker=True,
    )
