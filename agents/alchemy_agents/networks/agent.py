"""The agents that play from a network."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from alchemy_agents.core.agent import Agent, Assessment, Request
from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.names import SAMPLING
from alchemy_agents.networks.actor import Actor, Prediction
from alchemy_agents.networks.probabilities import sample_actions
from alchemy_agents.search.evaluators import NetworkEvaluator
from alchemy_env import AlchemyEnv, Game, InputError
from alchemy_env.core.aec import ONLY_ROW
from alchemy_env.core.positions import Positions
from alchemy_env.jit.fields import Array


class NetworkAgent(Agent):
    """Plays a network's likeliest action, or draws from its distribution if `samples` is set."""

    def __init__(
        self, name: str, game: Game, seed: int, policy: Actor, shaping: float = 0.0, samples: bool | None = None
    ) -> None:
        super().__init__(name, game, seed)
        self.policy = policy
        self._usually_samples = kit_for(game).knowledge.hides_cards
        self._saved_samples = self._usually_samples if samples is None else samples
        self.samples = self._saved_samples
        self.evaluator = NetworkEvaluator(game, self.network, 0.0 if policy.traits.has_outlook else shaping)

    @property
    def samples(self) -> bool:
        return self._samples

    @samples.setter
    def samples(self, samples: bool) -> None:
        """Its name says so, unless that is what both its weights and its game would have it do."""
        self._samples = bool(samples)
        self.name = self.name.removesuffix(SAMPLING[True]).removesuffix(SAMPLING[False])
        if not self._samples == self._saved_samples == self._usually_samples:
            self.name += SAMPLING[self._samples]

    def terms(self) -> dict[str, Any]:
        return {} if self.samples == self._usually_samples else {"samples": self.samples}

    def network(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        """Probabilities; and the critic's raw output, or the network's outlook if it has one."""
        prediction = self.policy.predict(self.policy.encode(observations, self.game), masks)
        return prediction.probabilities, _expected_result(prediction)

    def choose(self, request: Request) -> Array:
        masks = request.positions.legal[request.rows]
        actions: Array = masks.argmax(axis=1)
        if len(free := np.flatnonzero(masks.sum(axis=1) > 1)):
            probabilities = self._predict(request, free).probabilities
            actions[free] = sample_actions(probabilities, self.rng) if self.samples else probabilities.argmax(axis=1)
        return actions

    def act(self, env: AlchemyEnv) -> int:
        """As `choose` does, without the bookkeeping of a batch, which would take a third of the time."""
        positions = self._positions_in(env.unwrapped)
        if np.count_nonzero(masks := positions.legal) == 1:
            return int(masks.argmax())
        encoded = self.policy.encode(positions.observe(ONLY_ROW), positions.game)
        probabilities = self.policy.predict(encoded, masks).probabilities
        return int(sample_actions(probabilities, self.rng)[0] if self.samples else probabilities.argmax())

    def _predict(self, request: Request, which: Array) -> Prediction:
        return self.predict_rows(request.positions, request.rows[which])

    def predict_rows(self, positions: Positions, rows: Array, state: Array | None = None) -> Prediction:
        encoded = self.policy.encode_rows(positions.observe(rows), positions, rows)
        return self.policy.predict(encoded, positions.legal[rows], state=state)

    def weights(self) -> dict[str, Any]:
        return self.policy.network.state_dict()

    def assess(self, env: AlchemyEnv) -> Assessment:
        request = self.request_for(env)
        priors, values = self.evaluator.evaluate_rows(request.positions, request.rows)
        return Assessment(priors[0], float(np.clip(values[0], -1, 1)))


class RememberingAgent(NetworkAgent):
    """Works out a seat's state from the game's history, so it is right after an undo, and in a game joined halfway."""

    reads_history = True

    def __init__(
        self, name: str, game: Game, seed: int, policy: Actor, shaping: float = 0.0, samples: bool | None = None
    ) -> None:
        super().__init__(name, game, seed, policy, shaping, samples)
        self._shaping, self._advisor, self.evaluator = self.evaluator.shaping, self.evaluator.advisor, None

    def act(self, env: AlchemyEnv) -> int:
        return Agent.act(self, env)  # only a request brings the history

    def network(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        raise InputError(f"{self.name} has memory, so it cannot evaluate a position without the game that led to it")

    def _predict(self, request: Request, which: Array) -> Prediction:
        if not request.histories:
            raise InputError(f"{self.name} has memory, so it must be told the whole game, and this caller does not")
        histories, seats = (
            [request.histories[each] for each in which],
            request.positions.states["player"][request.rows[which]],
        )
        # A note holds its agent, so that no later one can get the same id.
        keys, blank = (
            [f"memory {id(self)} {seat}" for seat in seats],
            self.policy.initial_state(1).detach().cpu().numpy(),
        )
        notes = [
            each.notes.get(key, (self, 0, each.start, blank[0])) for each, key in zip(histories, keys, strict=True)
        ]
        _, done, starts, recalled = zip(*notes, strict=True)
        replay, states = request.positions.blank(len(which)), np.stack(recalled)
        replay.put(np.arange(len(which)), np.frombuffer(b"".join(each.tobytes() for each in starts), starts[0].dtype))
        pending = [history.actions[moves:] for history, moves in zip(histories, done, strict=True)]
        lengths, least = np.array([len(each) for each in pending]), 1 + bool(self.trained_for.get("skip_forced"))
        for step in range(lengths.max()):
            rows = np.flatnonzero(lengths > step)
            own = rows[(replay.states["player"][rows] == seats[rows]) & (replay.legal[rows].sum(axis=1) >= least)]
            if len(own):
                states[own] = self.predict_rows(replay, own, states[own]).state
            replay.move(rows, [pending[row][step] for row in rows])
        for row, (history, key) in enumerate(zip(histories, keys, strict=True)):
            history.notes[key] = self, len(history.actions), replay.get([row]), states[row].copy()
        return self.predict_rows(request.positions, request.rows[which], states)

    def assess(self, env: AlchemyEnv) -> Assessment:
        request = self.request_for(env)
        prediction, seat = self._predict(request, np.arange(1)), request.positions.states["player"][0]
        potential = self._advisor.heuristic_values(request.positions, request.rows)[0, seat] if self._shaping else 0
        value = _expected_result(prediction)[0] + self._shaping * potential
        return Assessment(prediction.probabilities[0], float(np.clip(value, -1, 1)))


class LiveEvaluator(NetworkEvaluator):
    """For search during training, where each leaf is encoded for its own variant of the game."""

    def __init__(self, game: Game, actor: Actor, shaping: float) -> None:
        agent = NetworkAgent("learner", game, 0, actor, shaping)
        super().__init__(game, agent.network, agent.evaluator.shaping)
        self._agent = agent

    def ask(self, positions: Positions, rows: Array) -> tuple[Array, Array]:
        prediction = self._agent.predict_rows(positions, rows)
        return prediction.probabilities, _expected_result(prediction)


def _expected_result(prediction: Prediction) -> Array:
    return prediction.value if prediction.outlook is None else prediction.outlook


def agent_for(
    name: str,
    game: Game,
    seed: int,
    actor: Actor,
    shaping: float = 0.0,
    trained_for: Mapping[str, Any] | None = None,
    samples: bool | None = None,
) -> Agent:
    agent: Any
    if actor.traits.has_agent:
        agent = actor.network.agent(name, game, seed)  # type: ignore[operator]
        agent.policy = getattr(agent, "policy", actor)
    else:
        kind = RememberingAgent if actor.traits.has_memory else NetworkAgent
        agent = kind(name, game, seed, actor, shaping, samples)
    agent.actor, agent.trained_for = actor, trained_for or {}
    return agent  # type: ignore[no-any-return]


def actor_of(agent: Agent) -> Actor:
    """The network behind an agent that `agent_for` made, to train it further."""
    if not isinstance(actor := agent.actor, Actor):
        raise InputError(f'start_from: {agent.name} has no network to train further; name a run folder or "ppo"')
    return actor
