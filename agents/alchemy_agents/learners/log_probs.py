"""What PPO's loss needs of the softmax. On a CPU only the legal actions are worked out, since they are few."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from alchemy_agents.networks.contract import Output
from alchemy_agents.networks.probabilities import room_for, spread
from alchemy_env.jit.compiled import kernel
from alchemy_env.jit.fields import Array


def log_prob_and_entropy(output: Output, masks: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
    """For each row, with gradients: the log-probability of its action, and the entropy of its legal ones."""
    if output.logits.is_cpu and output.logits.dtype == torch.float32:
        return _OverLegalActions.apply(output.logits, masks.bool(), actions)  # type: ignore[no-any-return, no-untyped-call]
    log_probs = output.log_probs(masks)
    return log_probs.gather(1, actions[:, None])[:, 0], -(log_probs.softmax(dim=1) * log_probs).sum(dim=1)


class _OverLegalActions(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, logits: Tensor, masks: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        probs, entropy_slopes = np.zeros((2, *logits.shape), np.float32)
        norms, entropies = np.empty((2, len(logits)), np.float32)
        scores, legal = (each.detach().contiguous().numpy() for each in (logits, masks.expand_as(logits)))
        _entropies(scores, legal, room_for(probs), probs, entropy_slopes, norms, entropies)
        context.kept = torch.from_numpy(probs), torch.from_numpy(entropy_slopes), actions[:, None]
        return logits.gather(1, actions[:, None])[:, 0] - torch.from_numpy(norms), torch.from_numpy(entropies)

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor, None, None]:
        (probs, entropy_slopes, actions), (by_log_prob, by_entropy) = context.kept, (each[:, None] for each in slopes)
        gradient = (entropy_slopes * by_entropy).addcmul_(probs, by_log_prob, value=-1)
        return gradient.scatter_add_(1, actions, by_log_prob), None, None


@kernel
def _entropies(
    logits: Array, masks: Array, legal: Array, probs: Array, slopes: Array, norms: Array, entropies: Array
) -> None:
    for row in range(len(logits)):
        count, norm = spread(logits[row], masks[row], legal, probs[row])
        entropy = np.float32(0)
        for action in legal[:count]:
            slopes[row, action] = probs[row, action] * (norm - logits[row, action]) if probs[row, action] else 0
            entropy += slopes[row, action]
        for action in legal[:count]:
            slopes[row, action] -= probs[row, action] * entropy
        norms[row], entropies[row] = norm, entropy
