"""Many positions of one game and their legal moves: the checked door to the compiled rules."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from alchemy_env.core.game import Game
from alchemy_env.core.kernels import ANY_DEPTH, first_illegal, returns_of
from alchemy_env.errors import IllegalActionError, InputError, shown, whole_number
from alchemy_env.jit.fields import NOBODY, Array, as_blocks

MAX_BYTES = 16 * 2**30
MAX_DEPTH = 1_000_000


class Successors(NamedTuple):
    """The afterstates: an entry for each legal move, by game and then by action. None shows a hidden card."""

    row: Array  # the game
    action: Array
    observation: Array  # moves × size, for the seat that moved, before anyone else has decided
    reward: Array  # the mover's
    terminated: Array


def integers(name: str, values: object, count: int | None = None, error: type[InputError] = InputError) -> Array:
    """`values` as a flat int64 array, of length `count` if that is given."""
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError):
        raise error(f"{name} must be a flat array of integers, not {shown(values)}") from None
    if array.ndim != 1 or count not in (None, len(array)):
        raise error(f"{name} must have shape ({'n' if count is None else count},), not {array.shape}")
    if array.dtype.kind not in "iu" and len(array):
        raise error(f"{name} must be integers, not {array.dtype}")
    # Kernels are compiled for contiguous, aligned and writable arrays.
    return array if array.dtype == np.int64 and array.flags.carray else np.array(array, np.int64, order="C")


def _below(name: str, values: object, bound: int, count: int | None = None) -> Array:
    array = integers(name, values, count)
    # Seen as unsigned, a negative number is too large, so one pass checks both ends.
    if len(array) and array.view(np.uint64).max() >= bound:
        raise InputError(f"{name} must be from 0 to {bound - 1}, not {array[(array < 0) | (array >= bound)][0]}")
    return array


class Positions:
    """`count` positions, each played with one of `games`, which differ only in cards or options.

    `states` and `legal` are there to be read; write only through the methods.
    """

    def __init__(self, games: Sequence[Game], count: int) -> None:
        if not games or any(game.layout_hash != games[0].layout_hash for game in games):
            raise InputError("give one or more card sets, all with the same actions and observation layout")
        if any(game.full_state.size != games[0].full_state.size for game in games):
            raise InputError("card sets that are played side by side must have the same number of cards")
        self.games = tuple(games)
        self.game = games[0]
        self._require_room(count)
        self.setups = np.concatenate([as_blocks(game.setup) for game in games]).view(self.game.setup.dtype)
        self.states = np.zeros(count, self.game.state_dtype)
        self.legal = np.zeros((count, len(self.game.action_names)), np.bool_)

    def _require_room(self, count: int) -> None:
        game = self.game
        size = count * (game.state_dtype.itemsize + 2 * len(game.moves) + game.observation.size)
        need = f"{count:,} games of {game.name} need {size // 2**20:,} MiB for their positions and observations"
        if size > MAX_BYTES:
            raise InputError(f"{need}; the limit is {MAX_BYTES // 2**20:,} MiB")
        try:
            np.empty(size, np.uint8)  # untouched pages cost nothing
        except MemoryError:
            raise InputError(f"{need}, which is more than this process may have") from None

    def __len__(self) -> int:
        return len(self.states)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        # An unpickled dtype is equal but not identical, which takes Numba's slow dispatch path.
        self.states = np.require(self.states.view(self.game.state_dtype), requirements="W")
        self.setups = self.setups.view(self.game.setup.dtype)
        self.legal = np.require(self.legal, requirements="W")

    def blank(self, count: int) -> "Positions":
        """Room for `count` more positions of the same games."""
        other = copy.copy(self)
        other.states = np.zeros(count, self.game.state_dtype)
        other.legal = np.zeros((count, self.legal.shape[1]), np.bool_)
        return other

    def rows(self, indices: object) -> Array:
        return _below("game indices", indices, len(self))

    def deal(self, rows: object, seeds: object, setups: object = None) -> None:
        """Start a new game in each row, with `games[setups[i]]`."""
        rows = self.rows(rows)
        seeds = integers("seeds", seeds, len(rows))
        chosen = np.zeros_like(rows) if setups is None else _below("card sets", setups, len(self.setups), len(rows))
        blank = np.zeros(1, self.game.state_dtype)
        self.game.kernels.deal_rows(self.states, self.setups, self.legal, rows, blank, seeds, chosen)

    def depths(self, scramble: object, count: int) -> Array:
        """A checked depth for each of `count` games, from one for all, one for each, or "any"."""
        if self.game.rules.scramble is None:
            raise InputError(f"{self.game.id} has no scrambled starts")
        if isinstance(scramble, str) and scramble == "any":
            return np.full(count, ANY_DEPTH)
        if np.isscalar(scramble) or getattr(scramble, "ndim", None) == 0:
            return np.full(
                count, whole_number('scramble, unless it is "any",', np.asarray(scramble).item(), 0, MAX_DEPTH)
            )
        return _below("scramble", scramble, MAX_DEPTH + 1, count).copy()

    def scramble(self, rows: object, depths: object = "any") -> None:
        """Put the seats of freshly dealt games `depths` random steps back from the goal; 0 leaves a deal as it is.

        With "any", each game draws a depth that suits its cards, and one in ten stays as dealt.
        """
        rows = self.rows(rows)
        self.scramble_checked(rows, self.depths(depths, len(rows)))

    def scramble_checked(self, rows: Array, depths: Array) -> None:
        """`scramble`, with what `rows` and `depths` have returned."""
        self.game.kernels.scramble_rows(self.states, self.setups, self.legal, rows, depths)

    def successors(self, rows: object) -> Successors:
        """What each legal move in these rows leads to. No game changes."""
        rows, game = self.rows(rows), self.game
        index, actions = map(np.ascontiguousarray, self.legal[rows].nonzero())
        if (size := len(actions) * game.observation.size) > MAX_BYTES:
            raise InputError(f"these successors need {size // 2**20:,} MiB; the limit is {MAX_BYTES // 2**20:,} MiB")
        rows, views = rows[index], np.empty((len(actions), game.observation.size), np.int8)
        winners, returns = np.empty(len(rows), np.int8), np.empty((len(rows), game.num_players))
        spare = np.zeros(2, game.state_dtype)
        game.kernels.observe_successors(self.states, self.setups, rows, actions, spare, views, winners)
        returns_of(winners, returns)
        rewards = returns[np.arange(len(rows)), self.states["player"][rows]].astype(np.float32)
        return Successors(rows, actions, views, rewards, winners != NOBODY)

    def require_legal(self, rows: Array, actions: Array) -> None:
        index = first_illegal(self.legal, rows, actions)
        if index != NOBODY:
            row = rows[index]
            who = f"player_{self.states['player'][row]} in game {row}"
            raise self.game.illegal(int(actions[index]), self.legal[row], who)

    def move(self, rows: object, actions: object) -> None:
        """Play one action in each row. `rows` must rise, so that no game moves twice on one check."""
        rows = self.rows(rows)
        if (rows[1:] <= rows[:-1]).any():
            raise InputError("game indices must be in rising order, each once")
        actions = integers("actions", actions, len(rows), IllegalActionError)
        self.require_legal(rows, actions)
        self.game.kernels.move_rows(self.states, self.setups, self.legal, rows, actions)

    def follow(self, row: int, actions: object) -> None:
        """Play a whole sequence of actions in one row, up to the first illegal one, which raises."""
        (row,), actions = self.rows([row]), integers("actions", actions)
        played = self.game.kernels.follow(self.states, self.setups, self.legal, row, actions)
        if played < len(actions):
            who = f"player_{self.states['player'][row]} as move {played + 1}"
            raise self.game.illegal(int(actions[played]), self.legal[row], who)

    def observe(self, rows: object, seats: object = None) -> Array:
        """Each row as its entry of `seats` sees it; by default, as the seat that decides."""
        rows = self.rows(rows)
        seats = self.states["player"][rows] if seats is None else seats
        seats = _below("seats", seats, self.game.num_players, len(rows))
        out = np.empty((len(rows), self.game.observation.size), np.int8)
        self.game.kernels.observe_rows(self.states, self.setups, rows, seats, out)
        return out

    def reveal(self) -> Array:
        out = np.empty((len(self), self.game.full_state.size), np.int8)
        self.game.kernels.reveal_all(self.states, self.setups, out)
        return out

    def returns(self, rows: Array) -> Array:
        """Rows × players: each seat's final reward."""
        winners = self.states["winner"][rows]
        out = np.empty((len(winners), self.game.num_players))
        returns_of(winners, out)
        return out

    def get(self, rows: object) -> Array:
        return np.asarray(as_blocks(self.states).take(self.rows(rows)).view(self.game.state_dtype))

    def get_packed(self, rows: object) -> Array:
        """Like `get`, in the game's smaller records if it has any. Those are for `put`, and no kernel reads them."""
        return self.get(rows) if self.game.packing is None else self.game.packing.pack(self.states, self.rows(rows))

    def put(self, rows: object, states: object, *, allow_finished: bool = True) -> None:
        """Overwrite rows with states from `get` or `get_packed`: one for each row, or one for all."""
        rows, packing = self.rows(rows), self.game.packing
        dtypes = [self.game.state_dtype, *([] if packing is None else [packing.dtype])]
        if not isinstance(states, np.ndarray | np.void) or states.dtype not in dtypes:
            raise InputError(f"states must come from get_state() of a {self.game.id} batch with these seats and cards")
        if states.ndim > 1 or states.size not in (1, len(rows)):
            raise InputError(f"expected 1 or {len(rows)} states, not an array of shape {states.shape}")
        dtype = dtypes[dtypes.index(states.dtype)]
        checked = np.require(np.atleast_1d(states), requirements=["C", "A", "W"]).view(dtype)
        self.game.check(checked, self.setups, "state")
        if not allow_finished and checked["over"].any():
            raise InputError("state: the game is over; only a batch with autoreset=False holds finished games")
        if packing is not None and dtype is packing.dtype:
            packing.unpack(checked, self.states, rows)
        else:
            as_blocks(self.states)[rows] = as_blocks(checked)
        self.game.kernels.refresh_rows(self.states, self.setups, self.legal, rows)
