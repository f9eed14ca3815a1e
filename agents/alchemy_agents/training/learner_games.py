"""Many games as a learner meets them: opponents move by themselves, and finished games are dealt again."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from alchemy_agents.core.arena import CALLER, Arena
from alchemy_agents.registry import AgentSpec, make_agent
from alchemy_env import Game, InputError
from alchemy_env.core.positions import Positions
from alchemy_env.errors import shown, whole_number
from alchemy_env.jit.fields import NOBODY, Array
from alchemy_env.jit.rng import derive_seed, episode_seeds

Opponents: TypeAlias = AgentSpec | Mapping[AgentSpec, float]
Starter: TypeAlias = Callable[[Positions, Array, np.random.Generator], None]
SELF = "self"
_MAX_EMPTY_DEALS = 1000


class Endings(NamedTuple):
    """The games that one step finished."""

    rows: Array
    returns: Array  # games × seats
    truncated: Array
    turns: Array
    seats: Array  # the learner's seat; in self-play it had the others too
    opponents: Array  # an index into the arena's agents, or CALLER for self-play
    last: Positions  # the final positions, one row a game


class LearnerGames:
    """Each new game draws one opponent, by weight, for all its rival seats."""

    def __init__(
        self,
        games: Sequence[Game],
        count: int,
        opponents: Opponents,
        seat: int | None = None,
        skip_forced: bool = False,
    ) -> None:
        if isinstance(opponents, list | tuple | set):
            raise InputError('give one opponent, or a mix with weights such as {"greedy": 3, "random": 1}')
        self.positions = Positions(games, whole_number("the number of games", count, 1))
        self.game = self.positions.game
        self.rows = np.arange(count)
        self.variants = np.arange(len(games))  # the indices of the games that are dealt from now on
        self.arena = Arena(self.positions, [])
        self.weights: dict[int, float] = {}  # by index into the arena's agents, or CALLER
        for spec, weight in (opponents if isinstance(opponents, Mapping) else {opponents: 1.0}).items():
            if not isinstance(weight, int | float | np.integer | np.floating) or not 0 <= weight < math.inf:
                raise InputError(f"the weight of the opponent {shown(spec)} must be a number of at least 0")
            self.weights[CALLER if spec == SELF else len(self.arena.agents)] = weight
            if spec != SELF:
                self.arena.agents.append(make_agent(spec, self.game))
        self._fixed_seat = None if seat is None else whole_number("seat", seat, 0, self.game.num_players - 1)
        self._seats, self._opponents, self._episodes = np.zeros((3, count), np.int64)
        self.start: Starter | None = None  # moves freshly dealt games elsewhere
        self.skip_forced = skip_forced
        self._seed, self._rng = 0, np.random.default_rng(0)

    def facing(self, names: Collection[str]) -> Array:
        """Which games are now against an agent with one of these names, or in self-play if SELF is among them."""
        named = [agent.name in names for agent in self.arena.agents]
        return np.array([*named, SELF in names])[self._opponents]  # CALLER is -1

    def reset(self, seed: int) -> None:
        if sum(self.weights.values()) <= 0:
            raise InputError("give at least one opponent a weight above 0")
        self._seed, self._rng = (
            derive_seed("training", seed),
            np.random.default_rng(derive_seed("seating", seed)),
        )
        for index, agent in enumerate(self.arena.agents):
            agent.rng = np.random.default_rng(derive_seed("opponent", seed, index))
        self._episodes[:] = 0
        self._deal(self.rows)

    def step(self, actions: Array) -> Endings | None:
        """Play the learner's move in every game, and on to its next decision."""
        positions = self.positions
        self.arena.move(self.rows, actions)
        self._play_on(self.rows)
        rows = positions.states["over"].nonzero()[0]
        if not len(rows):
            return None
        last = positions.blank(len(rows))
        last.states = positions.get(rows)
        truncated, turns = last.states["winner"] == NOBODY, last.states["turn"]
        endings = Endings(
            rows, positions.returns(rows), truncated, turns, self._seats[rows], self._opponents[rows], last
        )
        self._deal(rows)
        return endings

    def _play_on(self, rows: Array) -> None:
        """Play until the learner has to decide, or the game is over."""
        self.arena.play(rows)
        legal = self.positions.legal
        while self.skip_forced and len(rows := rows[np.count_nonzero(legal[rows], axis=1) == 1]):
            self.arena.move(rows, legal[rows].argmax(axis=1))
            self.arena.play(rows)

    def _deal(self, rows: Array) -> None:
        rng, players = self._rng, self.game.num_players
        choices, odds = np.array(list(self.weights)), np.cumsum(list(self.weights.values()))
        # A short game can end before the learner's first decision; then it is dealt again.
        for _ in range(_MAX_EMPTY_DEALS):
            seeds = episode_seeds(self._seed, rows, self._episodes[rows])
            self._episodes[rows] += 1
            self.positions.deal(rows, seeds, self.variants[rng.integers(len(self.variants), size=len(rows))])
            if self.start is not None:
                self.start(self.positions, rows, rng)
            self._opponents[rows] = choices[odds.searchsorted(rng.random(len(rows)) * odds[-1], "right")]
            self._seats[rows] = rng.integers(players, size=len(rows)) if self._fixed_seat is None else self._fixed_seat
            is_learner = np.arange(players) == self._seats[rows, None]
            self.arena.seat(rows, np.where(is_learner, CALLER, self._opponents[rows, None]))
            self._play_on(rows)
            rows = rows[self.positions.states["over"][rows]]
            if not len(rows):
                return
        raise InputError("every game ends before the learner's first decision; raise the limit on turns")
