"""A search that knows its opponent's policy, for games with nothing hidden."""

import numpy as np

from alchemy_agents.core.agent import Agent, Request
from alchemy_agents.core.arena import Arena
from alchemy_agents.core.provenance import ASSISTED
from alchemy_env.jit.fields import Array

# Imagined games get ids of their own, so that an opponent who remembers games by id keeps them apart from real ones.
_FIRST_IMAGINED_ID = 2**53


class ReplySearch(Agent):
    """A rollout policy: it keeps `base`'s move if `base` then beats `opponent`, or else takes one after which it does.

    Against an opponent that draws no random numbers, a win that it has seen once is certain.
    """

    def __init__(self, base: Agent, opponent: Agent) -> None:
        super().__init__(f"replies+{base.name}", base.game, 0)
        self.base, self.opponent, self._next_id = base, opponent, _FIRST_IMAGINED_ID
        self.wrapped, self.trained_for = [base], {"track": ASSISTED, "uses_simulator": True}

    def choose(self, request: Request) -> Array:
        actions = np.array(self.base.choose(request))
        failing = np.flatnonzero(self._returns(request, np.arange(len(actions)), actions) <= 0)
        if len(failing):
            legal = request.positions.legal[request.rows[failing]]
            indices, tried = legal.nonzero()
            returns = np.full(legal.shape, -np.inf)
            returns[legal] = self._returns(request, failing[indices], tried)
            better = returns.max(axis=1) > returns[np.arange(len(failing)), actions[failing]]
            actions[failing[better]] = returns.argmax(axis=1)[better]
        return actions

    def _returns(self, request: Request, indices: Array, actions: Array) -> Array:
        """The mover's return from each action, in the request's row of that index."""
        trials, rows = request.positions.blank(len(indices)), np.arange(len(indices))
        trials.put(rows, request.positions.get(request.rows[indices]))
        seats = trials.states["player"].copy()
        arena = Arena(trials, [self.base, self.opponent])
        arena.seat(rows, (np.arange(trials.game.num_players) != seats[:, None]).astype(int))
        arena.game_ids[:], self._next_id = self._next_id + rows, self._next_id + len(rows)
        arena.move(rows, actions)
        arena.play(rows)
        return np.asarray(trials.returns(rows)[rows, seats])
