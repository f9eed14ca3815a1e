"""Wrappers that fit the one-seat environment to other people's trainers."""

from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import RecordConstructorArgs

from alchemy_agents.core.advisor import Advisor
from alchemy_agents.interop.gym_env import SeatEnv
from alchemy_env import Game
from alchemy_env.core.aec import ONLY_ROW
from alchemy_env.jit.fields import Array


class Scaler:
    """Turns raw observations into float32 ones, with each part divided by its typical size."""

    def __init__(self, game: Game) -> None:
        self._factors = 1 / game.observation.per_entry("unit").astype(np.float32)
        bounds = game.observation.space()
        self.space = spaces.Box(self(bounds.low), self(bounds.high), dtype=np.float32)

    def __call__(self, observations: Array) -> Array:
        return np.asarray(observations * self._factors, np.float32)


class _SeatWrapper(gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    def __init__(self, env: gymnasium.Env[Any, Any], **arguments: Any) -> None:
        RecordConstructorArgs.__init__(self, **arguments)  # so that `gymnasium.make(env.spec)` rebuilds it
        super().__init__(env)
        if not isinstance(env.unwrapped, SeatEnv):
            raise TypeError(f"{type(self).__name__} wraps alchemy/Duel-v0 or alchemy/Opus-v0")
        self.seat_env = env.unwrapped

    def action_masks(self) -> Array:
        return self.seat_env.action_masks()


class ScaledObservation(_SeatWrapper, gymnasium.ObservationWrapper[Any, Any, Any]):
    """With `with_mask`, an observation is a dict that holds the mask too, as Tianshou and TorchRL need."""

    def __init__(self, env: gymnasium.Env[Any, Any], with_mask: bool = False) -> None:
        super().__init__(env, with_mask=with_mask)
        self._scale, self._with_mask = Scaler(self.seat_env.table.game), with_mask
        mask = spaces.MultiBinary(len(self.seat_env.action_names))
        both = spaces.Dict(observation=self._scale.space, action_mask=mask)
        self.observation_space = both if with_mask else self._scale.space

    def observation(self, observation: Array) -> Any:
        """The scaled observation."""
        if not self._with_mask:
            return self._scale(observation)
        return {"observation": self._scale(observation), "action_mask": self.action_masks().astype(np.int8)}


class ShapedReward(_SeatWrapper):
    """Adds potential-based shaping, with the potential of `alchemy train`. Give it the trainer's `gamma`."""

    def __init__(self, env: gymnasium.Env[Any, Any], gamma: float, weight: float = 1.0) -> None:
        super().__init__(env, gamma=gamma, weight=weight)
        self._advisor, self._gamma, self._weight = Advisor(self.seat_env.table.game), gamma, weight

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """The environment's step, with the change in potential added to its reward."""
        before = self._potential()
        observation, reward, terminated, truncated, info = self.env.step(action)
        after = 0.0 if terminated else self._potential()
        return observation, float(reward) + self._gamma * after - before, terminated, truncated, info

    def _potential(self) -> float:
        prospects = self._advisor.heuristic_values(self.seat_env.table.positions, ONLY_ROW)
        return self._weight * float(prospects[0, self.seat_env.seat])
