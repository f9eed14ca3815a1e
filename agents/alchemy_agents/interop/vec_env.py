"""A Stable-Baselines3 VecEnv that steps all its games in compiled code."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Wrapper, spaces
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from alchemy_agents.evaluation.matches import resolve_games
from alchemy_agents.training.learner_games import Endings, LearnerGames, Opponents
from alchemy_env import Game
from alchemy_env.jit.fields import Array
from alchemy_env.jit.rng import checked_seed, derive_seed


class AlchemyVecEnv(VecEnv):
    """One seat in each of `num_envs` games, against an agent or a mix such as `{"greedy": 3, "random": 1}`.

    With the opponent "self" every seat's decisions come through. That needs a trainer that credits each seat
    by itself, as `alchemy train` does; stock MaskablePPO does not.
    """

    render_mode = None

    def __init__(
        self,
        game: str | Game | Sequence[Game],
        num_envs: int = 256,
        opponent: Opponents = "greedy",
        *,
        seat: int | None = None,
        seed: int | None = None,
        **options: Any,
    ) -> None:
        self.games = LearnerGames(resolve_games(game, **options), num_envs, opponent, seat)
        self.game = self.games.game
        self.endings: Endings | None = None  # of the latest step, for every seat
        self._next_seed = checked_seed(seed)
        self._actions = np.zeros(0)
        self._lengths = np.zeros(num_envs, np.int64)
        self._started = False
        super().__init__(num_envs, self.game.observation.space(), spaces.Discrete(len(self.game.action_names)))

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        self._next_seed = checked_seed(seed)
        return [self._next_seed] * self.num_envs

    def reset(self) -> Array:
        self.games.reset(self._next_seed)
        self._next_seed = derive_seed("next reset", self._next_seed)
        self._lengths[:] = 0
        self._started = True
        return self.games.positions.observe(self.games.rows)

    def action_masks(self) -> Array:
        return self.games.positions.legal.copy()

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        if not self._started:
            raise RuntimeError("call reset() first")
        positions = self.games.positions
        movers = positions.states["player"].copy()
        self.endings = endings = self.games.step(self._actions)
        self._lengths += 1
        rewards, dones = np.zeros(self.num_envs, np.float32), np.zeros(self.num_envs, np.bool_)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if endings is not None:
            rows, each = endings.rows, np.arange(len(endings.rows))
            rewards[rows], dones[rows] = endings.returns[each, movers[rows]], True
            for row, view, truncated in zip(
                rows, endings.last.observe(each, movers[rows]), endings.truncated, strict=True
            ):
                infos[row] = {
                    "terminal_observation": view,
                    "TimeLimit.truncated": bool(truncated),
                    "episode": {"r": float(rewards[row]), "l": int(self._lengths[row])},
                }
            self._lengths[rows] = 0
        return positions.observe(self.games.rows), rewards, dones, infos

    def close(self) -> None:
        """There is nothing to release."""

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        setattr(self, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        if method_name != "action_masks":
            raise AttributeError(f"the games have no method {method_name!r}, only 'action_masks'")
        return list(self.action_masks()[list(self._get_indices(indices))])

    def env_is_wrapped(
        self, wrapper_class: type[Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
