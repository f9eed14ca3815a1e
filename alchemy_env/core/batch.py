"""Many games stepped by one call."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from alchemy_env.core.game import Game
from alchemy_env.core.kernels import next_episodes
from alchemy_env.core.positions import Positions, Successors, integers
from alchemy_env.core.sharing import Turns
from alchemy_env.errors import IllegalActionError, InputError, is_list, whole_number
from alchemy_env.jit.fields import Array
from alchemy_env.jit.recycling import Recycler
from alchemy_env.jit.rng import checked_seed
from alchemy_env.jit.threads import MAX_THREADS, share_rows


class Step(NamedTuple):
    """What a batch returns. The arrays are yours: the batch never writes to one that you still hold."""

    observation: Array  # games × size, int8; as `player` sees it
    action_mask: Array  # games × actions, bool
    player: Array  # games; the seat that decides next
    turn: Array  # games; the turns that have ended
    rewards: Array  # games × players, for the move just made
    terminated: Array  # games, bool; that move won, and with autoreset the game has already restarted
    truncated: Array  # games, bool; that move reached the limit on turns
    final_observation: Array  # finished games × players × size


def games_for(build: Callable[[Any], Game], cards: object) -> list[Game]:
    """One game for `cards`, or one for each entry if it is a list."""
    return [build(entry) for entry in (cards if is_list(cards) else [cards])]


class Batch:
    """`count` games that one call steps together, on up to `threads` threads.

    With `autoreset`, a game that ends is dealt again at once. With several `games`, which differ only in their cards,
    the episodes take them in turn.
    """

    def __init__(self, games: Game | Sequence[Game], count: int, autoreset: bool = True, threads: int = 1) -> None:
        self.num_games = whole_number("the number of games", count, 1)
        self.threads = whole_number("threads", threads, 1, MAX_THREADS)
        self.autoreset = bool(autoreset)
        self._positions = Positions([games] if isinstance(games, Game) else games, self.num_games)
        self.game = self._positions.game
        self.num_players = self.game.num_players
        self.action_names = self.game.action_names
        self.action_layout = dict(self.game.action_layout)
        self.observation_layout = dict(self.game.observation.slices)
        self._all = np.arange(self.num_games)
        self._every_game = np.ones(self.num_games, np.bool_)
        self._episodes = np.zeros(self.num_games, np.int64)
        self._seed: int | None = None
        self._depths: Array | None = None
        self._turns = Turns()
        self._views = Recycler((self.num_games, self.game.observation.size), np.int8)
        self._masks = Recycler(self._positions.legal.shape, np.bool_)

    def __len__(self) -> int:
        return self.num_games

    @property
    def positions(self) -> Positions:
        """The games as compiled agents read them."""
        if self._seed is None:
            raise RuntimeError("call reset() first")
        return self._positions

    @property
    def seeds(self) -> Array:
        """The seed that deals each game's current episode in `env.reset(seed=...)`."""
        return self.positions.states["seed"].copy()

    @property
    def card_sets(self) -> Array:
        """For each game, the index of its card set in the list given as `cards`."""
        return self.positions.states["setup"].copy()

    @property
    def done(self) -> Array:
        """Which games are over. With autoreset, none ever is."""
        return self.positions.states["over"].copy()

    def reset(self, seed: int | None = None, scramble: object = None) -> Step:
        """Deal every game. Without a seed, each goes on to its next episode.

        `scramble` starts the seats that many random steps back from the goal, in every episode until the next reset.
        It is one depth, one for each game, or "any", which draws them anew for each episode. 0 is a plain deal.
        """
        with self._turns:
            depths = None if scramble is None else self._positions.depths(scramble, self.num_games)
            if seed is not None or self._seed is None:
                self._seed = checked_seed(seed)
                self._episodes[:] = -1
            self._depths = depths
            self.restart(self._all)
            return self.peek()

    def restart(self, indices: object) -> None:
        """Deal the next episode of some games."""
        with self._turns:
            positions = self.positions
            rows = positions.rows(indices)
            seeds, setups = np.empty_like(rows), np.empty_like(rows)
            next_episodes(self._seed or 0, self._episodes, rows, len(positions.setups), seeds, setups)
            positions.deal(rows, seeds, setups)
            if self._depths is not None:
                rows = np.unique(rows)
                positions.scramble_checked(rows, self._depths[rows])

    def step(self, actions: object, where: object = None) -> Step:
        """Play `actions[i]` in game i, skipping finished games and those where the bool `where` is false.

        Both have the shape (games,).
        """
        with self._turns:
            positions = self.positions
            chosen = integers("actions", actions, self.num_games, IllegalActionError)
            if where is None and self.autoreset:
                return self._advance(chosen, self._every_game)
            moving = ~positions.states["over"]
            if where is not None:
                wanted = np.asarray(where)
                if wanted.dtype != np.bool_ or wanted.shape != moving.shape:
                    raise InputError(f"where must be a bool array of shape {moving.shape}, one entry a game")
                moving &= wanted
            return self._advance(chosen, moving)

    def peek(self) -> Step:
        """The current decisions without a move, as after `set_state`."""
        with self._turns:
            return self._advance(np.zeros(self.num_games, np.int64), ~self._every_game)

    def observe(self, seat: object) -> Array:
        """Every game from one seat, or from `seat[i]` in game i. The result is games × size, int8."""
        with self._turns:
            seats = np.full(self.num_games, seat) if np.ndim(seat) == 0 else seat  # type: ignore[arg-type]
            return self.positions.observe(self._all, seats)

    def successors(self, indices: object = None) -> Successors:
        """The afterstates: each legal move's `row`, `action` and `observation`, for the mover. No game changes."""
        with self._turns:
            return self.positions.successors(self._all if indices is None else indices)

    def state(self) -> Array:
        """Every whole position, hidden cards included, as games × full size, int8."""
        with self._turns:
            return self.positions.reveal()

    def snapshot(self, index: int) -> dict[str, Any]:
        """One game's position as plain JSON data."""
        with self._turns:
            states = self.positions.get([index])
        return self.positions.games[int(states["setup"][0])].snapshot(states)

    def get_state(self, indices: object = None) -> Array:
        """Copies of positions, as a record array. Its fields are no stable format: store snapshots."""
        with self._turns:
            return self.positions.get_packed(self._all if indices is None else indices)

    def set_state(self, indices: object, states: Array) -> None:
        """Put positions from `get_state` into games: one for each index, or one for all."""
        with self._turns:
            rows = self._all if indices is None else indices
            self.positions.put(rows, states, allow_finished=not self.autoreset)

    def _advance(self, actions: Array, moving: Array) -> Step:
        positions, kernels, count, size = self.positions, self.game.kernels, self.num_games, self.game.observation.size
        held = positions.states, positions.setups, positions.legal
        decisions = self._views.empty(), self._masks.empty(), np.empty(count, np.int64), np.empty(count, np.int64)
        won, cut = np.empty(count, np.bool_), np.empty(count, np.bool_)
        outcomes = np.empty((count, self.num_players), np.float32), won, cut
        load, refused = positions.states.nbytes + count * size, np.zeros(1, np.bool_)
        share_rows(kernels.step_all, load, self.threads, *held, actions, moving, refused, *decisions, *outcomes)
        if refused[0]:
            positions.require_legal(np.flatnonzero(moving), actions[moving])

        (finished,) = (won | cut).nonzero()
        last_views = np.empty((len(finished), self.num_players, size), np.int8)
        if len(finished):
            blank, seed = np.zeros(1, self.game.state_dtype), self._seed or 0
            kernels.finish_rows(*held, finished, last_views, self.autoreset, blank, seed, self._episodes, *decisions)
            if self.autoreset and self._depths is not None:
                positions.scramble_checked(finished, self._depths[finished])
                decisions[0][finished], decisions[1][finished] = positions.observe(finished), positions.legal[finished]
                decisions[2][finished] = positions.states["player"][finished]
        return Step(*decisions, *outcomes, last_views)
