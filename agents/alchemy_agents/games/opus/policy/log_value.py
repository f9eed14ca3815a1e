"""PPO for a critic whose values span many powers of ten, as a win hundreds of rounds away makes them."""

import copy
import math

import numpy as np
from torch import Tensor

from alchemy_agents.learners.ppo import PPO
from alchemy_agents.networks.actor import Actor
from alchemy_agents.training.config import Config
from alchemy_agents.training.extensions import Extension
from alchemy_agents.training.learner import Context
from alchemy_agents.training.transitions import Rollout
from alchemy_env import InputError
from alchemy_env.jit.fields import Array

_LEAST_VALUE = 1e-26
_MOST_ADVANTAGE = 2.0
_MOST_LOG_ERROR = 1.5  # beyond this, a return that beats its value pulls no harder


class RelativeValues(PPO, Extension):
    """For a network that sets `has_log_value`. Advantages and errors count as shares of the value.

    A step far from the goal then teaches as much as one beside it.
    """

    @classmethod
    def why_unused(cls, config: Config, actor: Actor) -> str | None:
        return None if getattr(actor.network, "has_log_value", False) else actor.title

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        if self.config.has_extra_reward:
            raise InputError(
                f"{self.actor.title} predicts the chance of a win, so it cannot learn a reward, shaping or a step "
                "cost; set network_settings.log_value = false, or in your own network has_log_value = False"
            )

    def estimate_advantages(self, rollout: Rollout) -> tuple[Array, Array]:
        advantages, returns = super().estimate_advantages(_without_losses(rollout))
        values = np.maximum(returns - advantages, _LEAST_VALUE)
        return np.clip(advantages / values, -_MOST_ADVANTAGE, _MOST_ADVANTAGE), returns.clip(_LEAST_VALUE, 1)

    def value_error(self, predicted: Tensor, returns: Tensor) -> Tensor:
        """The Itakura–Saito divergence. Like the squared error, it is least at the mean of the returns."""
        error = returns.log() - predicted.log()
        capped = error.clamp(max=_MOST_LOG_ERROR)
        return (capped.expm1() - capped + (error - capped) * math.expm1(_MOST_LOG_ERROR)).mean()


def _without_losses(rollout: Rollout) -> Rollout:
    """A rival's win counts as a truncation, since the critic sees only the seat's own cards."""
    changed = copy.copy(rollout)
    changed.endings = {
        step: ended._replace(returns=np.where(ended.returns < 0, np.nan, ended.returns))  # NaN: the last value stands
        for step, ended in rollout.endings.items()
    }
    return changed
