"""Many games as a learner meets them: opponents move by themselves, and finished games are dealt again."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from alchemy_agents.core.arena import CALLER, Arena
from alchemy_agents.core.provenance import for_training
from alchemy_agents.registry import AgentSpec, make_agent
from alchemy_agents.training.config import SELF
from alchemy_env import Game, InputError
from alchemy_env.core.positions import Positions
from alchemy_env.errors import shown, whole_number
from alchemy_env.jit.fields import NOBODY, Array
from alchemy_env.jit.rng import derive_seed, episode_seeds

_Mix: TypeAlias = AgentSpec | Mapping[AgentSpec, float]
Opponents: TypeAlias = _Mix | Sequence[_Mix]
Starter: TypeAlias = Callable[[Positions, Array, np.random.Generator], None]
PAST_SELF = -2  # in place of an agent: whichever member of a league is playing
_MAX_EMPTY_DEALS = 1000


class Endings(NamedTuple):
    """The games that one step finished."""

    rows: Array
    returns: Array  # games × seats
    truncated: Array
    turns: Array
    seats: Array  # the learner's seat; in self-play it had others too
    seating: Array  # games × seats: an index into the arena's agents, or CALLER for the learner
    last: Positions  # the final positions, one row a game


class LearnerGames:
    """`opponents` is an agent, or a mix from which each new game draws one for all the other seats.

    Or it is a list with an agent or a mix for each other seat, in the order in which they move after the learner.
    """

    def __init__(
        self,
        games: Sequence[Game],
        count: int,
        opponents: Opponents,
        seat: int | None = None,
        skip_forced: bool = False,
    ) -> None:
        self.positions = Positions(games, whole_number("the number of games", count, 1))
        self.game = self.positions.game
        self.rows = np.arange(count)
        self.variants = np.arange(len(games))  # the indices of the games that are dealt from now on
        self.arena = Arena(self.positions, [])
        self._specs: list[object] = []  # what each of the arena's agents was made from
        if isinstance(opponents, str) or not isinstance(opponents, Sequence):
            opponents = [opponents]
        elif len(opponents) != (others := self.game.num_players - 1):
            raise InputError(
                f"a list of opponents has an entry for each other seat, which is {others} here, not {len(opponents)}; "
                'to draw one for each game, give a mix with weights such as {"greedy": 3, "random": 1}'
            )
        self._mixes = [self._indexed(mix) for mix in opponents]
        self._fixed_seat = None if seat is None else whole_number("seat", seat, 0, self.game.num_players - 1)
        self._seats, self._episodes = np.zeros((2, count), np.int64)
        self.past_self = CALLER  # a league sets it to an index into the arena's agents
        self.start: Starter | None = None  # moves freshly dealt games elsewhere
        self.skip_forced = skip_forced
        self._seed, self._rng = 0, np.random.default_rng(0)

    def _indexed(self, mix: _Mix) -> tuple[Array, Array]:
        """Indices into the arena's agents, and their cumulative probabilities."""
        weights = {}
        for spec, weight in mix.items() if isinstance(mix, Mapping) else [(mix, 1.0)]:
            if not isinstance(weight, int | float | np.integer | np.floating) or not 0 <= weight < math.inf:
                raise InputError(f"the weight of the opponent {shown(spec)} must be a number of at least 0")
            weights[self._index_of(spec)] = weight
        if sum(weights.values()) <= 0:
            raise InputError("give at least one opponent a weight above 0")
        cumulative = np.cumsum(list(weights.values()))
        return np.array(list(weights)), cumulative / cumulative[-1]

    def _index_of(self, spec: Any) -> int:
        """An opponent is made once, so its decisions in all its seats go into one batch."""
        if spec in (SELF, PAST_SELF):
            return CALLER if spec == SELF else PAST_SELF
        if spec not in self._specs:
            self.arena.agents.append(for_training(make_agent(spec, self.game)))
            self._specs.append(spec)
        return self._specs.index(spec)

    def facing(self, names: Collection[str]) -> Array:
        """Which games now have an opponent with one of these names. The learner in another seat is SELF."""
        is_named = np.array([*(agent.name in names for agent in self.arena.agents), SELF in names])  # CALLER is -1
        is_opponent = np.arange(self.game.num_players) != self._seats[:, None]
        return np.asarray((is_named[self.arena.seating] & is_opponent).any(axis=1))

    def reset(self, seed: int) -> None:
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
        seats, seating = self._seats[rows], self.arena.seating[rows]
        endings = Endings(rows, positions.returns(rows), truncated, turns, seats, seating, last)
        self._deal(rows)
        return endings

    def _play_on(self, rows: Array) -> None:
        """Play until the learner has to decide, or the game is over."""
        self.arena.play(rows)
        while self.skip_forced:
            masks, each = self.positions.legal[rows], self.rows[: len(rows)]
            first = masks.argmax(axis=1)
            has_one, masks[each, first] = masks[each, first], False  # counting them would take ten times as long
            if not (is_forced := has_one & ~masks.any(axis=1)).any():
                return
            self.arena.move(rows := rows[is_forced], first[is_forced])
            self.arena.play(rows)

    def _deal(self, rows: Array) -> None:
        rng, players, fixed = self._rng, self.game.num_players, self._fixed_seat
        # A short game can end before the learner's first decision; then it is dealt again.
        for _ in range(_MAX_EMPTY_DEALS):
            seeds = episode_seeds(self._seed, rows, self._episodes[rows])
            self._episodes[rows] += 1
            self.positions.deal(rows, seeds, self.variants[rng.integers(len(self.variants), size=len(rows))])
            if self.start is not None:
                self.start(self.positions, rows, rng)
            drawn = [choices[bounds.searchsorted(rng.random(len(rows)), "right")] for choices, bounds in self._mixes]
            seats = self._seats[rows] = rng.integers(players, size=len(rows)) if fixed is None else fixed
            seating = np.full((len(rows), players), CALLER)
            for place in range(1, players):  # a single mix serves every seat
                seating[self.rows[: len(rows)], (seats + place) % players] = drawn[(place - 1) % len(drawn)]
            if self.past_self != CALLER:
                seating[seating == PAST_SELF] = self.past_self
            self.arena.seat(rows, seating)
            self._play_on(rows)
            rows = rows[self.positions.states["over"][rows]]
            if not len(rows):
                return
        raise InputError("every game ends before the learner's first decision; raise the limit on turns")
