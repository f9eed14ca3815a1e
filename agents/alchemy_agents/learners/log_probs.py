"""What PPO's loss needs of the softmax. On a CPU only the legal actions are worked out, since they are few."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from alchemy_agents.networks.contract import Output
from alchemy_agents.networks.probabilities import Softmax, flat_masks, list_legal, masked_softmax
from alchemy_env.jit.compiled import kernel
from alchemy_env.jit.fields import Array


def log_prob_and_entropy(output: Output, masks: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
    """For each row, with gradients: the log-probability of its action, and the entropy of its legal ones."""
    if output.logits.is_cpu and output.logits.dtype == torch.float32:
        return _OverLegalActions.apply(output.logits, masks.bool(), actions)  # type: ignore[no-any-return, no-untyped-call]
    return _over_all_actions(output.logits, masks, actions)


def _over_all_actions(logits: Tensor, masks: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
    log_probs = Output(logits, logits[:, 0]).log_probs(masks)
    return log_probs.gather(1, actions[:, None])[:, 0], -(log_probs.softmax(dim=1) * log_probs).sum(dim=1)


class _OverLegalActions(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, logits: Tensor, masks: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        context.save_for_backward(logits, masks, actions)
        context.softmax = softmax = masked_softmax(logits.detach().numpy(), masks.numpy())
        chosen = logits.gather(1, actions[:, None])[:, 0]
        return chosen - torch.from_numpy(softmax.log_norms), torch.tensor(softmax.entropies)

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor, None, None]:
        logits, masks, actions = context.saved_tensors
        if torch.is_grad_enabled():  # a second derivative is wanted, which the kernel cannot give
            both = _over_all_actions(logits, masks, actions)
            return torch.autograd.grad(both, logits, slopes, create_graph=True)[0], None, None
        scores, by_log_prob, by_entropy = (each.detach().contiguous().numpy() for each in (logits, *slopes))
        gradient, legal = np.zeros(scores.shape, np.float32), np.empty(scores.shape[1], np.uint64)
        softmax: Softmax = context.softmax
        _gradient(scores, flat_masks(masks.numpy(), scores), legal, *softmax, by_log_prob, by_entropy, gradient)
        return torch.from_numpy(gradient).scatter_add_(1, actions[:, None], slopes[0][:, None]), None, None


@kernel
def _gradient(
    logits: Array,
    masks: Array,
    legal: Array,
    probs: Array,
    log_norms: Array,
    entropies: Array,
    by_log_prob: Array,
    by_entropy: Array,
    out: Array,
) -> None:
    """All of it but the chosen logit's own term."""
    for row in range(len(logits)):
        for index in range(list_legal(masks, row, legal)):
            prob = probs[row, legal[index]]
            if prob > 0:
                surprise = log_norms[row] - logits[row, legal[index]] - entropies[row]
                out[row, legal[index]] = prob * (by_entropy[row] * surprise - by_log_prob[row])
