"""What an agent makes of a position, in whole moves."""

import copy
import heapq
from collections import Counter
from typing import NamedTuple

import numpy as np

from alchemy_agents.core.agent import Agent
from alchemy_agents.core.baselines import RandomAgent, ScriptedAgent
from alchemy_agents.search.puct import SearchAgent
from alchemy_app.guides.base import Guide
from alchemy_env import AlchemyEnv

_LIKELIEST, _LEAST_SHARE = 5, 0.005
_MOST_QUESTIONS = 40  # a search may take a second over each
_METHODS = {
    RandomAgent: "It takes any legal move.",
    ScriptedAgent: "Both come from its rules of thumb.",
    SearchAgent: "The shares are those of its search.",
    Agent: "These are its own estimates.",
}


class Thoughts(NamedTuple):
    moves: list[tuple[int, str, float]]  # the likeliest: each one's last action, its words and its probability
    value: float | None  # for the mover, from -1 to 1
    method: str


def thoughts_of(agent: Agent, env: AlchemyEnv, guide: Guide, reader: int | None) -> Thoughts | None:
    """`agent`'s view of the mover's choice; None for one that does not show it. This draws on the agent's `rng`.

    A move of several steps, such as an offer, has the product of their probabilities, summed over their orders.
    """
    if (first := agent.assess(env)) is None:
        return None
    shares: Counter[tuple[int, str]] = Counter()
    begun: list[tuple[float, tuple[int, ...]]] = [(-1.0, ())]  # a heap of quiet steps, the likeliest on top
    for _ in range(_MOST_QUESTIONS):
        if not begun:
            break
        (against, steps), trial = heapq.heappop(begun), copy.deepcopy(env)
        for step in steps:
            trial.step(step)
        probabilities = -against * ((steps and agent.assess(trial)) or first).probabilities
        snapshot = trial.snapshot()
        for action in np.flatnonzero(probabilities >= _LEAST_SHARE / 10).tolist():
            if env.game.moves[action].kind in guide.quiet_kinds:
                heapq.heappush(begun, (-probabilities[action], (*steps, action)))
            else:
                shares[action, guide.report(env.game, snapshot, action, reader)] += probabilities[action]
    moves = [(*move, float(share)) for move, share in shares.most_common(_LIKELIEST) if share >= _LEAST_SHARE]
    return Thoughts(moves, first.value, next(text for kind, text in _METHODS.items() if isinstance(agent, kind)))
