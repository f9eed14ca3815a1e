"""PPO for a critic whose values span many powers of ten, as a win hundreds of rounds away makes them."""

import copy
import math

import numpy as np
import torch
from torch import Tensor

from alchemy_agents.learners.experience import Minibatch, next_decisions
from alchemy_agents.learners.ppo import PPO
from alchemy_agents.networks.actor import Actor
from alchemy_agents.networks.contract import Output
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

    own_settings = ("ppo.policy_lambda", "ppo.opponent_weight")

    @classmethod
    def why_unused(cls, config: Config, actor: Actor) -> str | None:
        return None if getattr(actor.network, "has_log_value", False) else actor.title

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        limits = [table.options.get("max_offers") for table in self.config.table_settings]
        self._has_games_without_offers = 0 in limits and "max_offers" in self.game.options
        if self.config.has_extra_reward:
            raise InputError(
                f"{self.actor.title} predicts the chance of a win, so it cannot learn a reward, shaping or a step "
                "cost; set network_settings.log_value = false, or in your own network has_log_value = False"
            )

    def estimate_advantages(self, rollout: Rollout) -> tuple[Array, Array]:
        # An opponent's win counts as a truncation, since the critic sees only the seat's own cards.
        own, settings = _with_results(rollout, won=1.0, lost=np.nan), self.config.ppo
        (values, final_values), (gamma, value_lambda) = self.critic_values(own), self.discounts(own)
        policy_lambda = settings.policy_lambda ** (1 / rollout.players if settings.by_round else 1)
        returns = own.advantages(values, gamma, value_lambda, final_values=final_values)[1]
        advantages = own.advantages(values, gamma, policy_lambda, final_values=final_values)[0]
        advantages /= np.maximum(values[:-1], _LEAST_VALUE)
        by_variant = np.array([bool(each.options.get("max_offers")) for each in self.rollouts.positions.games])
        has_offers = rollout.extras["has_offers"] = by_variant[rollout.moments.setup[:-1]]
        # Without offers, a seat has little say in how its opponents do.
        if settings.opponent_weight and has_offers.any() and hasattr(self.network, "opponents_log_value"):
            advantages -= settings.opponent_weight * has_offers * self._opponents_gains(rollout, policy_lambda)
        return advantages.clip(-_MOST_ADVANTAGE, _MOST_ADVANTAGE), returns.clip(_LEAST_VALUE, 1)

    def _opponents_gains(self, rollout: Rollout, gae_lambda: float) -> Array:
        """Steps × games: by how much the log of the opponents' value rose after each decision."""
        inputs = torch.cat([torch.from_numpy(rollout.extras["inputs"]).flatten(0, 1), next_decisions(self, rollout)[1]])
        log_values = self.network.opponents_log_value(inputs.to(self.device))  # type: ignore[operator]
        return _with_results(rollout, won=np.nan, lost=0.0).advantages(log_values, 1.0, gae_lambda)[0]

    def value_heads_loss(self, batch: Minibatch, output: Output) -> Tensor:
        """A rollout with offers spans so few rounds that it mostly adds noise, so the critic prefers those without."""
        if self._has_games_without_offers and (has_offers := batch.extras.get("has_offers")) is not None:
            value = output.value.detach()
            # With no gradient at all, the optimiser does not go on along its momentum either.
            output = output._replace(value=value if has_offers.all() else value.where(has_offers, output.value))
        return super().value_heads_loss(batch, output)

    def value_error(self, predicted: Tensor, returns: Tensor) -> Tensor:
        """The Itakura–Saito divergence. Like the squared error, it is least at the mean of the returns."""
        error = returns.log() - predicted.log()
        capped = error.clamp(max=_MOST_LOG_ERROR)
        return (capped.expm1() - capped + (error - capped) * math.expm1(_MOST_LOG_ERROR)).mean()


def _with_results(rollout: Rollout, won: float, lost: float) -> Rollout:
    """With other values for the ends of its games. NaN lets the seat's last value stand."""
    changed = copy.copy(rollout)
    changed.endings = {
        step: ended._replace(returns=np.where(ended.returns > 0, won, lost)) for step, ended in rollout.endings.items()
    }
    return changed
