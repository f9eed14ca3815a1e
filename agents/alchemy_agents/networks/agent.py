"""The agents that play from a network."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from alchemy_agents.core.agent import Agent, Assessment, History, Request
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
        self.shaping = 0.0 if policy.traits.has_outlook else shaping  # the weight of a potential that its values lack
        self._has_log_value = getattr(policy.network, "has_log_value", False)
        self._evaluator = NetworkEvaluator(game, self._priors_and_values, self.shaping)
        self.evaluator = None if self.reads_history else self._evaluator  # search cannot carry a memory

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

    def _priors_and_values(self, positions: Positions, rows: Array) -> tuple[Array, Array]:
        prediction = self.predict_rows(positions, rows)
        if not self._has_log_value:
            return prediction.probabilities, _expected_result(prediction)
        # Such a value says only how soon a seat will finish, so the seats share the win by their values. Search may
        # ask each of them, since its positions hold guesses at the hidden cards.
        players, movers = positions.game.num_players, positions.states["player"][rows]
        total = prediction.value.copy()
        for offset in range(1, players):
            encoded = self.policy.encode_rows(positions.observe(rows, (movers + offset) % players), positions, rows)
            total += self.policy.predict(encoded, positions.legal[rows]).value
        return prediction.probabilities, (players * prediction.value / total - 1) / (players - 1)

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
        prediction = self._predict(request, np.arange(1))
        if self._has_log_value:  # the expected return would take the other seats' hidden cards
            return Assessment(prediction.probabilities[0], None)
        values = self._evaluator.unshaped(_expected_result(prediction), request.positions, request.rows)
        return Assessment(prediction.probabilities[0], float(np.clip(values[0], -1, 1)))


class _Recalled(NamedTuple):
    """How far a seat's memory has followed one game."""

    owner: Agent  # kept alive, so that no later agent can get its id
    moves: int
    position: Array  # after those, as a length-1 array of states
    state: Array


class RememberingAgent(NetworkAgent):
    """Works out a seat's state from the game's history, so it is right after an undo, and in a game joined halfway."""

    reads_history = True

    def act(self, env: AlchemyEnv) -> int:
        return Agent.act(self, env)  # only a request brings the history

    def _predict(self, request: Request, which: Array) -> Prediction:
        if not request.histories:
            raise InputError(f"{self.name} has memory, so it must be told the whole game, and this caller does not")
        histories, rows = [request.histories[each] for each in which], request.rows[which]
        states = self._states(request.positions.blank(len(rows)), histories, request.positions.states["player"][rows])
        return self.predict_rows(request.positions, rows, states)

    def _states(self, replay: Positions, histories: Sequence[History], seats: Array) -> Array:
        """Show the network those of each seat's decisions that it has not seen yet, by playing them in `replay`."""
        keys = [f"memory {id(self)} {seat}" for seat in seats]
        blank = self.policy.initial_state(1)[0].detach().cpu().numpy()
        recalled = [
            history.notes.get(key, _Recalled(self, 0, history.start, blank))
            for history, key in zip(histories, keys, strict=True)
        ]
        starts = np.frombuffer(b"".join(each.position.tobytes() for each in recalled), replay.states.dtype)
        replay.put(np.arange(len(seats)), starts)
        states = np.stack([each.state for each in recalled])
        pending = [history.actions[each.moves :] for history, each in zip(histories, recalled, strict=True)]
        lengths = np.array([len(each) for each in pending])
        least_choice = 2 if self.trained_for.get("skip_forced") else 1
        for step in range(lengths.max()):
            rows = np.flatnonzero(lengths > step)
            is_shown = (replay.states["player"][rows] == seats[rows]) & (replay.legal[rows].sum(axis=1) >= least_choice)
            if len(own := rows[is_shown]):
                states[own] = self.predict_rows(replay, own, states[own]).state
            replay.move(rows, [pending[row][step] for row in rows])
        for row, (history, key) in enumerate(zip(histories, keys, strict=True)):
            history.notes[key] = _Recalled(self, len(history.actions), replay.get([row]), states[row].copy())
        return states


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
