"""Any agent, with some moves forbidden or forced."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from alchemy_agents.core.agent import Agent, Request
from alchemy_agents.evaluation.behaviours import Behaviour, Moves, behaviour
from alchemy_agents.registry import AgentSpec, make_agent
from alchemy_env import AlchemyEnv, Batch, Game, IllegalActionError, sample_legal
from alchemy_env.core.positions import integers
from alchemy_env.jit.fields import Array


class AgentWrapper(Agent):
    """Plays as another agent does. Subclasses change what it is asked, or what becomes of its answer."""

    def __init__(self, agent: Agent, name: str) -> None:
        super().__init__(name, agent.game, int(agent.draw_seeds(1)[0]))
        self.agent, self.talks, self.reads_journal = agent, agent.talks, agent.reads_journal

    def choose(self, request: Request) -> Array:
        return integers("actions", self.agent.choose(request), len(request.rows), IllegalActionError)

    def weights(self) -> dict[str, Any] | None:
        return self.agent.weights()

    def terms(self) -> dict[str, Any]:
        return self.agent.terms()


class RestrictedAgent(AgentWrapper):
    def __init__(self, agent: Agent, moves: Behaviour, is_forced: bool) -> None:
        super().__init__(agent, f"{agent.name} {'always with' if is_forced else 'without'} {moves.name}")
        self._moves, self._is_forced = moves, is_forced

    def choose(self, request: Request) -> Array:
        legal = request.positions.legal[request.rows]
        allowed = legal & (self._moves.marks(request) == self._is_forced)
        allowed = np.where(allowed.any(axis=1, keepdims=True), allowed, legal)
        narrowed = copy.copy(request.positions)
        narrowed.legal = request.positions.legal.copy()
        narrowed.legal[request.rows] = allowed
        actions = super().choose(replace(request, positions=narrowed)).copy()
        # An illegal move is left as it is, so that the agent is blamed for it.
        overruled = (legal & ~allowed & (np.arange(legal.shape[1]) == actions[:, None])).any(axis=1)
        if overruled.any():
            actions[overruled] = sample_legal(allowed[overruled], self.rng)
        return actions


def forbid(agent: AgentSpec, env: AlchemyEnv | Batch | Game, *kinds: Moves, seed: int | None = 0) -> Agent:
    """`agent`, with these moves taken out of its action mask.

    Where nothing else is legal, they stay. If the agent plays one regardless, a random allowed move replaces it.
    """
    free = make_agent(agent, env, seed)
    return RestrictedAgent(free, behaviour(free.game, kinds), is_forced=False)


def force(agent: AgentSpec, env: AlchemyEnv | Batch | Game, *kinds: Moves, seed: int | None = 0) -> Agent:
    """`agent`, made to choose among these moves whenever one of them is legal."""
    free = make_agent(agent, env, seed)
    return RestrictedAgent(free, behaviour(free.game, kinds), is_forced=True)
