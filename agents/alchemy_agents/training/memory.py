"""A network's memory during training: a state for each seat of each game."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from alchemy_agents.networks.actor import Actor
from alchemy_agents.networks.contract import Output
from alchemy_agents.networks.features import FeatureNetwork
from alchemy_agents.training.transitions import Moments
from alchemy_env.jit.fields import Array


class Memory:
    """A state belongs to the game whose id stands beside it, so none outlasts its game or reaches another seat."""

    def __init__(self, actor: Actor, games: int, players: int) -> None:
        self._actor = actor
        self._states = np.zeros((games, players, actor.initial_state(1).shape[1]), np.float32)
        self._game_ids = np.full((games, players), -1)
        self.begin_rollout()

    def begin_rollout(self) -> None:
        self._at_start = self._states.copy(), self._game_ids.copy()

    def recall(self, seats: Array, game_ids: Array) -> Array:
        """The state of one seat in each game."""
        own = np.arange(len(seats)), seats
        with torch.no_grad():
            initial = self._actor.initial_state(len(seats)).detach().cpu().numpy()
        return np.where((self._game_ids[own] == game_ids)[:, None], self._states[own], initial)

    def keep(self, seats: Array, game_ids: Array, states: Array) -> None:
        own = np.arange(len(seats)), seats
        self._states[own], self._game_ids[own] = states, game_ids

    def unroll(
        self, actor: Actor, inputs: Tensor, conditioning: Tensor | None, moments: Moments, columns: Array
    ) -> Output:
        """Run through some columns of the rollout again, so that gradients flow back along each seat's decisions.

        `inputs`, `conditioning` and the result have a row for each step and column, step by step.
        """
        steps, network = len(inputs) // len(columns), actor.network
        scan = partial(self._scan, actor, moments, columns, steps)
        if isinstance(network, FeatureNetwork) and network.can_unroll:
            with network.unrolling(scan, steps):
                return actor.run(inputs, conditioning)
        outputs: list[Output] = []

        def advance(step: int, state: Tensor) -> Any:
            rows = slice(step * len(columns), (step + 1) * len(columns))
            outputs.append(actor.run(inputs[rows], None if conditioning is None else conditioning[rows], state))
            return outputs[-1].state

        scan(advance)
        return Output._make(map(_joined, zip(*outputs, strict=True)))

    def _scan(
        self, actor: Actor, moments: Moments, columns: Array, steps: int, advance: Callable[[int, Tensor], Tensor]
    ) -> Tensor:
        """The states after each step. `advance` gets those that the step's seats had before it."""
        device, count, found = actor.device, len(columns), []
        states, game_ids = torch.from_numpy(self._at_start[0][columns]).to(device), self._at_start[1][columns]
        initial = actor.initial_state(count)
        for step in range(steps):
            own = np.arange(count), moments.player[step, columns]
            goes_on = torch.from_numpy(game_ids[own] == moments.game[step, columns]).to(device)
            places = tuple(torch.from_numpy(each).to(device) for each in own)
            found.append(advance(step, torch.where(goes_on[:, None], states[places], initial)))
            states, game_ids[own] = states.index_put(places, found[-1].float()), moments.game[step, columns]
        return torch.cat(found)


def _joined(steps: Sequence[Any]) -> Any:
    if isinstance(steps[0], Mapping):
        return {name: torch.cat([each[name] for each in steps]) for name in steps[0]}
    return None if steps[0] is None else torch.cat(list(steps))
