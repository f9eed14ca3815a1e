"""What an agent makes of a position, in terms that a person can read."""

from typing import Any, NamedTuple

import numpy as np

from alchemy_agents.core.agent import Agent, Request
from alchemy_agents.core.baselines import RandomAgent, ScriptedAgent
from alchemy_agents.search.puct import SearchAgent, search_rows
from alchemy_env import AlchemyEnv
from alchemy_env.jit.fields import Array

_SAMPLES = 100


class Thoughts(NamedTuple):
    probabilities: Array  # by action id
    value: float | None  # for the mover, from -1 to 1
    method: str


def thoughts_of(agent: Agent, env: AlchemyEnv) -> Thoughts | None:
    """`agent`'s view of the mover's choice; None for one that does not show it. This draws on the agent's `rng`."""
    assess: Any = getattr(agent, "assess", None)
    if assess is not None:
        probabilities, value = assess(env)
        return Thoughts(probabilities, float(value), "These are its own estimates.")
    request = agent.request_for(env)
    if isinstance(agent, SearchAgent):
        result = search_rows(request.positions, request.rows, agent.simulations, agent.judge, agent.rng)
        return Thoughts(
            result.visits[0] / result.visits[0].sum(), float(result.value[0]), "The shares are those of its search."
        )
    legal = request.positions.legal[0]
    if isinstance(agent, RandomAgent):
        return Thoughts(legal / legal.sum(), None, "It takes any legal move.")
    if isinstance(agent, ScriptedAgent):
        rows, ids, first = (part.repeat(_SAMPLES) for part in (request.rows, request.game_ids, request.first))
        shares = (
            np.bincount(agent.choose(Request(request.positions, rows, ids, first)), minlength=len(legal)) / _SAMPLES
        )
        value = agent.advisor.appraise(request.positions, request.rows)[0, env.seat(env.agent_selection)]
        return Thoughts(shares, float(value), "Both come from its rules of thumb.")
    return None
