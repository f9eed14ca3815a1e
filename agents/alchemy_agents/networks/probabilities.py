"""From logits to probabilities, and from those to actions, in compiled code."""

import math

import numpy as np

from alchemy_env.jit.compiled import inlined, kernel
from alchemy_env.jit.fields import Array


def sample_actions(probabilities: Array, rng: np.random.Generator) -> Array:
    """One draw from each row. An action of probability 0 is never drawn."""
    actions, draws = np.zeros(len(probabilities), np.int64), rng.random(len(probabilities), np.float32)
    _draw(np.ascontiguousarray(probabilities), draws * np.float32(0.999999), actions)
    return actions


@kernel
def _draw(probabilities: Array, shares: Array, actions: Array) -> None:
    for row, probs in enumerate(probabilities):
        total = probs[0]
        for each in probs[1:]:
            total += each
        drawn, total, action = shares[row] * total, probs[0], 0
        while total <= drawn and action + 1 < len(probs):
            action += 1
            total += probs[action]
        actions[row] = action if total > drawn else 0  # a row of zeros


def masked_softmax(logits: Array, masks: Array) -> Array:
    """Few actions are legal, and only those are worked out. A NaN among them shows in the first column."""
    probs, masks = np.zeros(logits.shape, np.float32), np.broadcast_to(masks, logits.shape)
    _softmax(np.ascontiguousarray(logits), np.array(masks, np.bool_, order="C"), room_for(probs), probs)
    return probs


def room_for(probs: Array) -> Array:
    return np.empty(probs.shape[1], np.uint64)


@inlined
def spread(logits: Array, mask: Array, legal: Array, probs: Array) -> tuple[int, float]:
    """Fill in one row's `legal` actions and their `probs`. Returns their number, and the log of the divisor."""
    count, most, total = 0, np.float32(-np.inf), np.float32(0)
    for action in range(len(mask)):
        legal[np.uint64(count)] = action  # a branch here would be mispredicted
        count += mask[action]
    for action in legal[:count]:
        most = max(most, logits[action])
    for action in legal[:count]:
        probs[action] = np.exp(logits[action] - most)
        total += probs[action]
    for action in legal[:count]:
        probs[action] *= np.float32(1) / total
    return count, most + np.log(total)


@kernel
def _softmax(logits: Array, masks: Array, legal: Array, probs: Array) -> None:
    for row in range(len(logits)):
        if not math.isfinite(spread(logits[row], masks[row], legal, probs[row])[1]):
            probs[row, 0] = np.nan
