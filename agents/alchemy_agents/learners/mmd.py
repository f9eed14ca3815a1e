"""Magnetic mirror descent (Sokota et al., 2023, arXiv 2206.05825), in the form of Rudolph et al. (arXiv 2502.08938).

It is PPO with a large entropy bonus, which draws the policy toward a uniform magnet, and with a reverse KL term to the
previous policy. In a game of hidden information, plain self-play cycles round the equilibrium, and these damp that.
"""

from typing import Any

import torch

from alchemy_agents.learners.experience import Minibatch
from alchemy_agents.learners.ppo import PPO
from alchemy_agents.networks.actor import copy_of
from alchemy_agents.networks.contract import Output
from alchemy_agents.training.learner import Context
from alchemy_agents.training.transitions import Rollout
from alchemy_env.errors import number, whole_number


class MirrorDescent(PPO):
    stage = "mmd"

    def __init__(self, context: Context, weight: float = 0.05, renew_every: int = 1) -> None:
        """`weight` is that of the reverse KL term. The reference becomes the policy every `renew_every` updates."""
        super().__init__(context)
        self.weight = number("learner_settings.weight", weight, 0, 100)
        self.renew_every = whole_number("learner_settings.renew_every", renew_every, 1)
        # In training mode, as the policy is in the update. Dropout would otherwise count as a move away from it.
        self.reference, self.updates = copy_of(self.actor).train(), 0

    def extra_loss(self, batch: Minibatch, output: Output) -> dict[str, torch.Tensor]:
        with torch.no_grad():
            reference = batch.output_of(self.reference).log_probs(batch.action_mask)
        own = output.log_probs(batch.action_mask)
        return {"kl_loss": self.weight * (own.exp() * (own - reference)).sum(dim=1).mean()}

    def learn(self, rollout: Rollout, progress: float) -> dict[str, float]:
        metrics = super().learn(rollout, progress)
        self.updates += 1
        if self.current_stage.name != self.stage or self.updates % self.renew_every == 0:
            self.reference.load_state_dict(self.actor.state_dict())
        return metrics

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"updates": self.updates}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.updates = state["updates"]
