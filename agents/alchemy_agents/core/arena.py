"""Agents seated at many games, and the loop that lets them move."""

from collections.abc import Callable, Sequence

import numpy as np

from alchemy_agents.core.agent import FORFEIT, Agent, ForfeitError, History, OutageError, Request
from alchemy_agents.core.user_code import FAILURES, failure
from alchemy_agents.core.user_code import AgentError as AgentError
from alchemy_env import IllegalActionError
from alchemy_env.core.positions import Positions, integers
from alchemy_env.jit.fields import NOBODY, Array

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
        self.on_end: Callable[[Array], None] | None = None  # told the rows whose games `play` finds at an end
        self.forfeited = np.full(len(positions), NOBODY)  # the seat that gave each game up
        self.histories: dict[int, History] = {}  # by row, if an agent reads them
        self._decided = np.zeros(shape, np.bool_)
        self._games_started = 0

    def seat(self, rows: Array, seating: Array) -> None:
        """Seat agents at freshly dealt games."""
        self.seating[rows] = seating
        self._decided[rows] = False
        self.game_ids[rows] = self._games_started + np.arange(len(rows))
        self._games_started += len(rows)
        self.forfeited[rows] = NOBODY
        if self.histories or any(agent.reads_history or agent.talks for agent in self.agents):
            self.histories |= {row: History(self.positions.get([row])) for row in rows.tolist()}

    def request(self, rows: Array) -> Request:
        first = ~self._decided[rows, self.positions.states["player"][rows]]
        histories = [self.histories[row] for row in rows.tolist()] if self.histories else []
        return Request(self.positions, rows, self.game_ids[rows], first, histories)

    def move(self, rows: Array, actions: Array) -> None:
        seats = self.positions.states["player"][rows]
        self.positions.move(rows, actions)
        self._decided[rows, seats] = True
        if self.histories:
            for row, action in zip(rows.tolist(), np.asarray(actions).tolist(), strict=True):
                self.histories[row].actions.append(action)
        if self.on_move is not None:
            self.on_move(rows, actions)

    def play(self, rows: Array) -> None:
        """Let the agents move in these rows until each game is over or the caller has to decide."""
        over, player = self.positions.states["over"], self.positions.states["player"]
        talking = any(agent.talks for agent in self.agents)
        while True:
            movers, ended = self.seating[rows, player[rows]], over[rows]
            if self.on_end is not None and ended.any():
                self.on_end(rows[ended])
            waiting = (movers != CALLER) & ~ended
            rows, movers = rows[waiting], movers[waiting]
            if not len(rows):
                return
            actions = np.empty(len(rows), np.int64)
            for index in np.bincount(movers).nonzero()[0]:
                theirs = movers == index
                actions[theirs] = self._ask(self.agents[index], rows[theirs])
            if talking and (given_up := actions == FORFEIT).any():
                self._forfeit(rows[given_up])
                rows, actions = rows[~given_up], actions[~given_up]
            self.move(rows, actions)

    def _forfeit(self, rows: Array) -> None:
        seats = self.positions.states["player"][rows]
        if (self.seating[rows] == CALLER).any():
            name = self.agents[self.seating[rows[0], seats[0]]].name
            raise ForfeitError(f"{name} forfeits after two invalid replies")
        self.forfeited[rows] = seats
        if self.on_end is not None:
            self.on_end(rows)

    def _ask(self, agent: Agent, rows: Array) -> Array:
        try:
            actions = integers("actions", agent.choose(self.request(rows)), len(rows), IllegalActionError)
        except OutageError:
            raise
        except FAILURES as error:
            # Each further question to an agent that talks may be a paid request.
            culprit = int(rows[0]) if agent.talks else self._culprit(agent, rows)
            raise self._blame(agent, culprit, f"failed with {failure(error)}") from error
        moving = actions != FORFEIT if agent.talks else slice(None)
        try:
            self.positions.require_legal(rows[moving], actions[moving])
        except IllegalActionError as error:
            legal, pairs = self.positions.legal, zip(rows[moving], actions[moving], strict=True)
            row = next(row for row, action in pairs if action not in np.flatnonzero(legal[row]))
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
