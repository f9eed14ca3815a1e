"""Further value heads: a central critic, and an auxiliary outcome head."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from alchemy_agents.core.agent import Decisions
from alchemy_agents.learners.experience import Minibatch, next_decisions, predict_next, value_last_views
from alchemy_agents.learners.ppo import PPO
from alchemy_agents.networks.actor import Actor, NotFiniteError, Prediction
from alchemy_agents.networks.contract import Output
from alchemy_agents.training.config import Config
from alchemy_agents.training.extensions import Extension
from alchemy_agents.training.transitions import Rollout
from alchemy_env.jit.fields import Array


class CentralCritic(PPO, Extension):
    """Advantages come from a critic that sees the hidden cards, as in MAPPO (Yu et al., 2022, arXiv 2103.01955)."""

    @classmethod
    def why_unused(cls, config: Config, actor: Actor) -> str | None:
        return None if actor.traits.has_critic else f"{actor.title}, which has no critic,"

    def critic_values(self, rollout: Rollout) -> tuple[Array, dict[int, Array]]:
        inputs = [*map(torch.from_numpy, rollout.extras["inputs"]), next_decisions(self, rollout)[1]]
        with self.actor.evaluating():
            values = np.stack([self._central_values(*step) for step in zip(inputs, rollout.moments.state, strict=True)])
            final = value_last_views(self, rollout, lambda views, seen: self._central_values(seen, views.state))
        return values, final

    @torch.no_grad()
    def _central_values(self, inputs: Tensor, full_state: Array) -> Array:
        values = self.actor.critic(inputs.to(self.device), torch.from_numpy(full_state).to(self.device))
        if not values.isfinite().all():
            raise NotFiniteError(f"the critic of {self.actor.title} gave NaN or infinity")
        return values.cpu().numpy()

    def value_heads_loss(self, batch: Minibatch, output: Output) -> Tensor:
        """The network's own value learns too, since search and `assess` cannot see hidden cards."""
        central = self.actor.critic(batch.inputs, batch.full_state)
        return (super().value_heads_loss(batch, output) + self.value_error(central, batch.returns)) / 2


class OutcomeHead(PPO, Extension):
    """Trains `Output.outlook` to predict the game's result, where the value is for a shaped reward."""

    own_settings = ("ppo.outlook_weight",)

    @classmethod
    def why_unused(cls, config: Config, actor: Actor) -> str | None:
        return None if actor.traits.has_outlook else f"{actor.title}, which has no outlook,"

    def predict(self, decisions: Decisions, inputs: Tensor | None = None, habits: Array | None = None) -> Prediction:
        prediction = super().predict(decisions, inputs, habits)
        self._latest_outlook = prediction.outlook
        return prediction

    def act(self, decisions: Decisions) -> tuple[Array, dict[str, Any]]:
        actions, extras = super().act(decisions)
        return actions, extras | {"outlook": self._latest_outlook}

    def estimate_advantages(self, rollout: Rollout) -> tuple[Array, Array]:
        advantages, returns = super().estimate_advantages(rollout)
        outlooks = np.vstack([rollout.extras["outlook"], predict_next(self, rollout).outlook])
        nobody_wins = dict.fromkeys(rollout.endings, np.zeros(1))  # a truncated game
        changes, rollout.extras["outlook_target"] = rollout.advantages(
            outlooks, 1.0, self.discounts(rollout)[1], final_values=nobody_wins, shaped=False
        )
        return advantages + self.config.ppo.outlook_weight * changes, returns

    def value_heads_loss(self, batch: Minibatch, output: Output) -> Tensor:
        assert output.outlook is not None
        assert batch.outlook is not None
        return (
            super().value_heads_loss(batch, output) + torch.nn.functional.mse_loss(output.outlook, batch.outlook)
        ) / 2
