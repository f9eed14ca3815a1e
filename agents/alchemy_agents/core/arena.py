"""Agents seated at many games, and the loop that lets them move."""

from collections.abc import Callable, Sequence

import numpy as np

from alchemy_agents.core.agent import Agent, Request
from alchemy_agents.core.user_code import FAILURES, failure
from alchemy_agents.core.user_code import AgentError as AgentError
from alchemy_env import IllegalActionError
from alchemy_env.core.positions import Positions, integers
from alchemy_env.jit.fields import Array

# In place of an agent's index: a seat whose moves the caller makes.
CALLER = -1


class Arena:
    def __init__(self, positions: Positions, agents: Sequence[Agent]) -> None:
        self.positions = positions
        self.agents = list(agents)
        shape = len(positions), positions.game.num_players
        self.seating = np.full(shape, CALLER)  # for each game and seat, an index into `agents`
        self.game_ids = np.arange(len(positions))
        self.on_move: Callable[[Array, Array], None] | None = None  # told the rows and actions of every move
        self._decided = np.zeros(shape, np.bool_)
        self._games_started = 0

    def seat(self, rows: Array, seating: Array) -> None:
        """Seat agents at freshly dealt games."""
        self.seating[rows] = seating
        self._decided[rows] = False
        self.game_ids[rows] = self._games_started + np.arange(len(rows))
        self._games_started += len(rows)

    def request(self, rows: Array) -> Request:
        first = ~self._decided[rows, self.positions.states["player"][rows]]
        return Request(self.positions, rows, self.game_ids[rows], first)

    def move(self, rows: Array, actions: Array) -> None:
        seats = self.positions.states["player"][rows]
        self.positions.move(rows, actions)
        self._decided[rows, seats] = True
        if self.on_move is not None:
            self.on_move(rows, actions)

    def play(self, rows: Array) -> None:
        """Let the agents move in these rows until each game is over or the caller has to decide."""
        over, player = self.positions.states["over"], self.positions.states["player"]
        while True:
            movers = self.seating[rows, player[rows]]
            waiting = (movers != CALLER) & ~over[rows]
            rows, movers = rows[waiting], movers[waiting]
            if not len(rows):
                return
            actions = np.empty(len(rows), np.int64)
            for index in np.bincount(movers).nonzero()[0]:
                theirs = movers == index
                actions[theirs] = self._ask(self.agents[index], rows[theirs])
            self.move(rows, actions)

    def _ask(self, agent: Agent, rows: Array) -> Array:
        try:
            actions = integers("actions", agent.choose(self.request(rows)), len(rows), IllegalActionError)
        except FAILURES as error:
            problem = f"failed with {failure(error)}"
            raise self._blame(agent, self._culprit(agent, rows), problem) from error
        try:
            self.positions.require_legal(rows, actions)
        except IllegalActionError as error:
            legal = self.positions.legal
            row = next(r for r, a in zip(rows, actions, strict=True) if a not in np.flatnonzero(legal[r]))
            raise self._blame(agent, row, f"played illegally: {error}") from None
        return actions

    def _culprit(self, agent: Agent, rows: Array) -> int:
        """The first row on which the agent also fails alone."""
        for index, row in enumerate(rows):
            try:
                agent.choose(self.request(rows[index : index + 1]))
            except FAILURES:
                return int(row)
        return int(rows[0])

    def _blame(self, agent: Agent, row: int, problem: str) -> AgentError:
        state = self.positions.states[row]
        place = f"as player_{state['player']} in turn {state['turn']} of env.reset(seed={state['seed']})"
        return AgentError(f"agent {agent.name!r}, {place}, {problem}")
