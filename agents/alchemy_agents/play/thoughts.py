"""What an agent makes of a position, in terms that a person can read."""

from typing import NamedTuple

from alchemy_agents.core.agent import Agent
from alchemy_env import AlchemyEnv
from alchemy_env.jit.fields import Array


class Thoughts(NamedTuple):
    probabilities: Array  # by action id
    value: float | None  # for the mover, from -1 to 1
    method: str


def thoughts_of(agent: Agent, env: AlchemyEnv) -> Thoughts | None:
    """`agent`'s view of the mover's choice; None for one that does not show it. This draws on the agent's `rng`."""
    assessment = agent.assess(env)
    return None if assessment is None else Thoughts(*assessment, agent.assessed_by)
