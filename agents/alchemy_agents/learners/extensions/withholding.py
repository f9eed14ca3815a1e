"""PPO's part in exploration by withholding: the mask in play, and the loss that later takes its place."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from alchemy_agents.core.agent import Decisions
from alchemy_agents.learners.experience import Minibatch
from alchemy_agents.learners.halving import NOTHING, WithholdingSearch
from alchemy_agents.learners.ppo import PPO
from alchemy_agents.networks.actor import Actor
from alchemy_agents.training.config import Config
from alchemy_agents.training.extensions import Extension
from alchemy_agents.training.learner import Context
from alchemy_agents.training.transitions import Rollout
from alchemy_env.jit.fields import Array

_MARGIN = 12.0  # in log odds. One slip in a thousand turns would spoil a plan
_AVOIDANCE_WEIGHT = 0.05


class Withholding(PPO, Extension):
    """A seat takes its withheld action only where no other is legal.

    After the search, a loss teaches the policy to avoid the winner, so that it plays with no mask.
    A network whose logits span too wide a range for that can lower that one itself, in a method `avoid(action)`.
    """

    own_settings = ("withholding.",)

    @classmethod
    def why_unused(cls, config: Config, actor: Actor) -> str | None:
        return None if config.withholding.share else "a run with withholding.share = 0"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.halving = WithholdingSearch(context)

    def act(self, decisions: Decisions) -> tuple[Array, dict[str, Any]]:
        by_seat = self.halving.withheld_by_seat(self.rollouts, decisions.game, self.rng)
        rows = np.arange(len(by_seat))
        withheld, mask = by_seat[rows, decisions.player], decisions.action_mask.copy()
        is_masked = (withheld != NOTHING) & mask[rows, withheld] & (np.count_nonzero(mask, axis=1) > 1)
        mask[is_masked, withheld[is_masked]] = False
        actions, extras = super().act(replace(decisions, action_mask=mask))
        return actions, extras | {"withheld_by_seat": by_seat, "masked": np.where(is_masked, withheld, NOTHING)}

    def learn(self, rollout: Rollout, progress: float) -> dict[str, float]:
        halving, was_over, masked = self.halving, self.halving.is_over, rollout.extras["masked"]
        steps, games = np.nonzero(masked != NOTHING)
        rollout.moments.action_mask[steps, games, masked[steps, games]] = False
        metrics = {} if halving.is_screening else super().learn(rollout, progress)
        metrics |= halving.advance(rollout, rollout.actions.ravel(), progress)
        if halving.is_over and not was_over and halving.ranking[0] != NOTHING and hasattr(self.network, "avoid"):
            self.network.avoid(int(halving.ranking[0]))  # type: ignore[operator]
        return metrics

    def minibatch_loss(self, batch: Minibatch, entropy_weight: float) -> dict[str, Tensor]:
        if not self.halving.is_over:
            return super().minibatch_loss(batch, entropy_weight)
        output, masked, run = batch.output_of(self.actor), batch.extras["masked"], batch.output_of
        known = batch._replace(output_of=lambda actor: output if actor is self.actor else run(actor))
        terms = super().minibatch_loss(known, entropy_weight)
        others = output.logits.masked_fill(~batch.action_mask, -torch.inf).logsumexp(dim=1)
        log_odds = output.logits.gather(1, masked.clamp(min=0)[:, None])[:, 0] - others
        avoidance = ((log_odds + _MARGIN).relu() * (masked != NOTHING)).mean()
        return terms | {"loss": terms["loss"] + _AVOIDANCE_WEIGHT * avoidance, "avoidance_loss": avoidance}
