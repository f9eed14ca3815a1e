"""PPO's loss. A test holds its gradients equal to those of sb3-contrib's `MaskablePPO`."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from alchemy_agents.learners.ppo.entropy import log_prob_and_entropy
from alchemy_agents.networks.actor import Actor
from alchemy_agents.networks.contract import Output
from alchemy_agents.training.config import Ppo


class Minibatch(NamedTuple):
    """Some decisions of a rollout, as tensors on the learner's device."""

    observation: Tensor  # as the environment gives it, in int8
    inputs: Tensor  # after the network's encoder
    full_state: Tensor  # of width 0 unless the network has a critic
    action_mask: Tensor
    action: Tensor
    log_prob: Tensor  # of the action, when it was played
    advantage: Tensor
    returns: Tensor  # the target for the value
    outlook: Tensor | None  # the target for the outlook
    extras: dict[str, Tensor]  # what `act` returned beside the actions
    output_of: Callable[[Actor], Output]  # runs any actor on these rows, and through time if it has memory


def ppo_loss(
    batch: Minibatch, output: Output, settings: Ppo, pooled: Tensor, central: Tensor | None = None
) -> dict[str, Tensor]:
    """The "loss", and its parts for the metrics. `central` are the values of a critic that sees hidden cards.

    `pooled` are the advantages of the whole minibatch, of which this process may have only a share. A share alone often
    lacks a rare reward, and its small spread would then magnify every cost.
    """
    log_prob, entropies = log_prob_and_entropy(output, batch.action_mask, batch.action)
    log_ratio, entropy = log_prob - batch.log_prob, entropies.mean()
    ratio, clip = log_ratio.exp(), settings.clip_range

    advantage = (batch.advantage - pooled.mean()) / (pooled.std() + 1e-8)
    policy_loss = -torch.min(advantage * ratio, advantage * ratio.clamp(1 - clip, 1 + clip)).mean()
    fit = value_loss(batch, output, central)
    return {
        "loss": policy_loss - settings.entropy * entropy + settings.value_weight * fit,
        "policy_loss": policy_loss,
        "value_loss": fit,
        "entropy": entropy,
        "approx_kl": (ratio - 1 - log_ratio).mean(),
        "clip_fraction": ((ratio - 1).abs() > clip).float().mean(),
    }


def value_loss(batch: Minibatch, output: Output, central: Tensor | None = None) -> Tensor:
    """The mean squared error of all the network's values. Beside a central critic, search still needs its own."""
    pairs = (output.value, batch.returns), (output.outlook, batch.outlook), (central, batch.returns)
    values, targets = zip(*(pair for pair in pairs if pair[0] is not None), strict=True)
    return mse_loss(torch.stack(targets, dim=1), torch.stack(values, dim=1))
