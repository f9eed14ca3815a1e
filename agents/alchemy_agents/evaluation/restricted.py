"""Any agent, with some kinds of move forbidden: what it then loses is what those moves are worth."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from alchemy_agents.core.agent import Agent, Request
from alchemy_agents.registry import AgentSpec, make_agent
from alchemy_env import AlchemyEnv, Batch, Game, IllegalActionError, InputError, sample_legal
from alchemy_env.core.positions import integers
from alchemy_env.formats.files import known_name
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
    def __init__(self, agent: Agent, kinds: list[str]) -> None:
        super().__init__(agent, f"{agent.name} without {', '.join(kinds)}")
        self._allowed = np.array([move.kind not in kinds for move in agent.game.moves])

    def choose(self, request: Request) -> Array:
        narrowed = copy.copy(request.positions)
        narrowed.legal = request.positions.legal & self._allowed
        forced = ~narrowed.legal.any(axis=1)
        narrowed.legal[forced] = request.positions.legal[forced]
        actions = super().choose(replace(request, positions=narrowed)).copy()
        # An illegal move is left as it is, so that the agent is blamed for it.
        forbidden = request.positions.legal[request.rows] & ~narrowed.legal[request.rows]
        overruled = (forbidden & (np.arange(len(self._allowed)) == actions[:, None])).any(axis=1)
        if overruled.any():
            actions[overruled] = sample_legal(narrowed.legal[request.rows[overruled]], self.rng)
        return actions


def forbid(agent: AgentSpec, env: AlchemyEnv | Batch | Game, *kinds: str, seed: int | None = 0) -> Agent:
    """`agent`, with the moves of these kinds (as in `game.moves[action].kind`) taken out of its action mask.

    Where nothing else is legal, they stay. If the agent plays one regardless, a random allowed move replaces it.
    """
    free = make_agent(agent, env, seed)
    if not kinds:
        raise InputError("name at least one kind of move to forbid")
    choices = dict.fromkeys(move.kind for move in free.game.moves)
    return RestrictedAgent(free, [known_name("kind of move", kind, choices) for kind in kinds])
