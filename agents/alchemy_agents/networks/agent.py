"""The agent that plays from a network."""

from typing import Any

import numpy as np

from alchemy_agents.core.agent import Agent, Assessment, Request
from alchemy_agents.core.kit import kit_for
from alchemy_agents.networks.actor import Actor, sample_actions
from alchemy_agents.search.leaves import NetworkJudge
from alchemy_env import AlchemyEnv, Game
from alchemy_env.jit.fields import Array


class NetworkAgent(Agent):
    """Plays a network's likeliest action, or draws from its distribution if `samples` is set."""

    def __init__(self, name: str, game: Game, seed: int, policy: Actor, shaping: float = 0.0) -> None:
        super().__init__(name, game, seed)
        self.policy = policy
        self.samples = kit_for(game).knowledge.hides_cards
        self.judge = NetworkJudge(game, self.network, 0.0 if policy.has_outlook else shaping)

    def network(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        """Probabilities; and the critic's raw output, or the network's outlook if it has one."""
        odds, values = self.policy.predict(self.policy.encode(observations, self.game), masks)
        return odds, values[:, 1] if self.policy.has_outlook else values

    def choose(self, request: Request) -> Array:
        positions = request.positions
        masks = positions.legal[request.rows]
        actions: Array = masks.argmax(axis=1)
        if len(free := np.flatnonzero(masks.sum(axis=1) > 1)):
            rows = request.rows[free]
            odds, _ = self.policy.predict(
                self.policy.encode_rows(positions.observe(rows), positions, rows), masks[free]
            )
            actions[free] = sample_actions(odds, self.rng) if self.samples else odds.argmax(axis=1)
        return actions

    def weights(self) -> dict[str, Any]:
        return self.policy.network.state_dict()

    def assess(self, env: AlchemyEnv) -> Assessment:
        request = self.request_for(env)
        priors, values = self.judge.judge_rows(request.positions, request.rows)
        return Assessment(priors[0], float(np.clip(values[0], -1, 1)))


def agent_for(name: str, game: Game, seed: int, policy: Actor, shaping: float = 0.0) -> Agent:
    """A `NetworkAgent`, unless the network has a method `agent(name, game, seed)` that makes its own."""
    if hasattr(type(policy.network), "agent"):
        agent: Agent = policy.network.agent(name, game, seed)  # type: ignore[operator]
        vars(agent).setdefault("policy", policy)  # for `start_from`
        return agent
    return NetworkAgent(name, game, seed, policy, shaping)
