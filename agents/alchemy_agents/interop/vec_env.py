"""A Stable-Baselines3 VecEnv that steps all its games in compiled code."""

import warnings
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium import Wrapper, spaces
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn, tile_images

from alchemy_agents.evaluation.matches import resolve_games
from alchemy_agents.interop.spaces import observation_space
from alchemy_agents.training.config import SELF
from alchemy_agents.training.learner_games import LearnerGames, Opponents
from alchemy_env import Game, InputError
from alchemy_env.core.positions import Positions
from alchemy_env.core.sharing import Turns
from alchemy_env.errors import shown, unknown
from alchemy_env.jit.fields import Array
from alchemy_env.jit.rng import checked_seed, derive_seed
from alchemy_env.render.window import RENDER_FPS

MAX_PICTURES = 16


class AlchemyVecEnv(VecEnv):
    """One seat in each of `num_envs` games, against an agent or a mix such as `{"greedy": 3, "random": 1}`.

    `dtype=np.int8` gives the same numbers in a quarter of the bytes.
    """

    render_mode: str | None = None

    def __init__(
        self,
        game: str | Game | Sequence[Game],
        num_envs: int = 256,
        opponent: Opponents = "greedy",
        *,
        seat: int | None = None,
        seed: int | None = None,
        dtype: Any = np.float32,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise InputError(unknown("render_mode of a VecEnv", render_mode, ["rgb_array"]))
        mixes = opponent if isinstance(opponent, Sequence) and not isinstance(opponent, str) else [opponent]
        if any(SELF in (mix if isinstance(mix, Mapping) else [mix]) for mix in mixes):
            raise InputError("a VecEnv holds one seat, so it cannot play itself; use Rollouts or train for self-play")
        self.render_mode = render_mode
        self.games = LearnerGames(resolve_games(game, **options), num_envs, opponent, seat)
        self.game = self.games.game
        self._next_seed = checked_seed(seed)
        self._actions = np.zeros(0)
        self._lengths = np.zeros(num_envs, np.int64)
        self._started = False
        self._turns = Turns()
        super().__init__(int(num_envs), observation_space(self.game, dtype), spaces.Discrete(len(self.game.moves)))
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": RENDER_FPS}  # type: ignore[dict-item]

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Set the seed of the next `reset`."""
        self._next_seed = checked_seed(seed)
        return [self._next_seed] * self.num_envs

    def set_options(self, options: list[dict[str, Any]] | dict[str, Any] | None = None) -> None:
        """`{"snapshot": data}`, for all games or in a list with one entry each, is where the next `reset` starts."""
        each = options if isinstance(options, list | tuple) else [options] * self.num_envs
        if len(each) != self.num_envs or any(not isinstance(entry or {}, dict) for entry in each):
            raise InputError(f"options must be a dict, or a list of {self.num_envs} dicts, not {shown(options)}")
        if strays := [key for entry in each for key in entry or {} if key != "snapshot"]:
            raise InputError(unknown("reset option", strays[0], ["snapshot"]))
        self._options = deepcopy([entry or {} for entry in each])

    def reset(self) -> Array:
        """Deal every game, and return the observations."""
        with self._turns:
            options, self._options = self._options, [{}] * self.num_envs
            starts = {row: self._restore(entry["snapshot"], row) for row, entry in enumerate(options) if entry}
            self._started = False
            self.games.reset(self._next_seed)
            if starts:
                self._start_from(starts)
            self._next_seed = derive_seed("next reset", self._next_seed)
            self._lengths[:] = 0
            self._started = True
            return self._observe(self.games.positions, self.games.rows)

    def _restore(self, snapshot: Any, row: int) -> Array:
        variants = self.games.positions.games
        wanted = snapshot.get("cards_hash") if isinstance(snapshot, dict) else None
        index = next((index for index, game in enumerate(variants) if game.cards_hash == wanted), 0)
        states = variants[index].restore(snapshot, derive_seed("snapshot", self._next_seed, row))
        states["setup"] = index
        return states

    def _start_from(self, starts: dict[int, Array]) -> None:
        arena, rows = self.games.arena, np.array(list(starts))
        for row, states in starts.items():
            arena.positions.put([row], states)
        arena.seat(rows, arena.seating[rows])
        arena.play(rows)
        if arena.positions.states["over"][rows].any():
            raise InputError("snapshot: its game ends before this seat's first decision; choose the seat with seat=")

    def _observe(self, positions: Positions, rows: Array, seats: Array | None = None) -> Array:
        return positions.observe(rows, seats).astype(self.observation_space.dtype, copy=False)

    def get_images(self) -> list[Array | None]:
        """Every game as the learner's seat sees it."""
        return [self._picture(row) for row in range(self.num_envs)]

    def render(self, mode: str | None = None) -> Array | None:
        """The first `MAX_PICTURES` games, tiled."""
        if self.render_mode is None or mode not in (None, self.render_mode):
            warnings.warn('render() needs render_mode="rgb_array"', stacklevel=2)
            return None
        return tile_images([self._picture(row) for row in range(min(self.num_envs, MAX_PICTURES))])

    def _picture(self, row: int) -> Array:
        self._require_reset()
        (state,) = states = self.games.positions.get([row])
        game = self.games.positions.games[state["setup"]]
        return np.array(game.picture(game.snapshot(states), int(state["player"])))

    def _require_reset(self) -> None:
        if not self._started:
            raise RuntimeError("call reset() first")

    def action_masks(self) -> Array:
        """Games × actions: what is legal now."""
        return self.games.positions.legal.copy()

    def step(self, actions: Array) -> VecEnvStepReturn:
        """Play an action in every game. Finished games are dealt again."""
        with self._turns:
            return super().step(actions)

    def step_async(self, actions: Array) -> None:
        """Note the actions for `step_wait`."""
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        """Play the noted actions, and on to each game's next decision."""
        with self._turns:
            self._require_reset()
            return self._step()

    def _step(self) -> VecEnvStepReturn:
        positions = self.games.positions
        movers = positions.states["player"].copy()
        endings = self.games.step(self._actions)
        self._lengths += 1
        rewards, dones = np.zeros(self.num_envs, np.float32), np.zeros(self.num_envs, np.bool_)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if endings is not None:
            rows, each = endings.rows, np.arange(len(endings.rows))
            rewards[rows], dones[rows] = endings.returns[each, movers[rows]], True
            for row, view, truncated in zip(
                rows, self._observe(endings.last, each, movers[rows]), endings.truncated, strict=True
            ):
                infos[row] = {
                    "terminal_observation": view,
                    "TimeLimit.truncated": bool(truncated),
                    "episode": {"r": float(rewards[row]), "l": int(self._lengths[row])},
                }
            self._lengths[rows] = 0
        return self._observe(positions, self.games.rows), rewards, dones, infos

    def close(self) -> None:
        """There is nothing to release."""

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """An attribute of this object, once for each game."""
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """As Stable-Baselines3 asks of a VecEnv; the games share their attributes."""
        setattr(self, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        """A method's result for each game, such as `action_masks`."""
        if method_name != "action_masks":
            raise AttributeError(f"the games have no method {method_name!r}, only 'action_masks'")
        return list(self.action_masks()[list(self._get_indices(indices))])

    def env_is_wrapped(
        self, wrapper_class: type[Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        """False for each game, since there are no single environments to wrap."""
        return [False for _ in self._get_indices(indices)]
