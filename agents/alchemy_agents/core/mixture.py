"""A mixed strategy over agents, which is how a population plays."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from alchemy_agents.core.agent import Agent, Request
from alchemy_env.jit.fields import Array
from alchemy_env.jit.rng import SEED_BITS, episode_seeds

MIXTURE_FILE, MIXTURE_FORMAT = "mixture.json", 1


class Mixture(Agent):
    """Each of its seats draws a member at the deal, and that member plays the whole game."""

    def __init__(self, name: str, seed: int, members: Sequence[Agent], shares: Sequence[float]) -> None:
        super().__init__(name, members[0].game, seed)
        self.wrapped, self.shares, self._key = members, shares, int(self.draw_seeds(1)[0])
        self.reads_history = any(each.reads_history for each in compress(members, shares))

    def choose(self, request: Request) -> Array:
        # A hash of the game and the seat gives the same draw at each decision, so nothing has to be remembered.
        states, bounds = request.positions.states, np.cumsum(self.shares)
        games, seats = request.game_ids ^ states["seed"][request.rows], states["player"][request.rows].astype(np.int64)
        drawn = bounds.searchsorted(episode_seeds(self._key, games, seats) / 2**SEED_BITS * bounds[-1], "right")
        actions = np.empty(len(drawn), np.int64)
        for index in np.unique(drawn):
            own, member = drawn == index, self.wrapped[index]
            part = replace(request, rows=request.rows[own], game_ids=request.game_ids[own], first=request.first[own])
            member.rng = self.rng  # callers seed only the agent that they hold
            actions[own] = member.choose(replace(part, histories=list(compress(request.histories, own))))
        return actions

    def weights(self) -> dict[str, Any]:
        tensors = enumerate(member.weights() or {} for member in self.wrapped)
        return {f"{index}.{name}": tensor for index, own in tensors for name, tensor in own.items()}

    def terms(self) -> dict[str, Any]:
        return {"mixture": [[each.name, share] for each, share in zip(self.wrapped, self.shares, strict=True)]}
