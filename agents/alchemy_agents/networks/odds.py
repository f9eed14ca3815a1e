"""From logits to moves, in compiled code."""

import numpy as np

from alchemy_env.jit.compiled import kernel
from alchemy_env.jit.fields import Array


def sample_actions(probabilities: Array, rng: np.random.Generator) -> Array:
    """One draw from each row. An action of probability 0 is never drawn."""
    actions = np.zeros(len(probabilities), np.int64)
    _draw(np.ascontiguousarray(probabilities), rng.random(len(actions), np.float32) * np.float32(0.999999), actions)
    return actions


@kernel
def _draw(probabilities: Array, shares: Array, actions: Array) -> None:
    for row, odds in enumerate(probabilities):
        total = odds[0]
        for each in odds[1:]:
            total += each
        drawn, total, action = shares[row] * total, odds[0], 0
        while total <= drawn and action + 1 < len(odds):
            action += 1
            total += odds[action]
        actions[row] = action if total > drawn else 0  # a row of zeros


def masked_softmax(logits: Array, masks: Array) -> Array:
    """Few actions are legal, and only those are worked out. A NaN among them spreads over its row."""
    odds = np.zeros(logits.shape, np.float32)
    _softmax(np.ascontiguousarray(logits), np.ascontiguousarray(np.broadcast_to(masks, logits.shape), np.bool_), odds)
    return odds


@kernel
def _softmax(logits: Array, masks: Array, odds: Array) -> None:
    for row in range(len(logits)):
        most, total = np.float32(-np.inf), np.float32(0)
        for action in range(logits.shape[1]):
            most = max(most, logits[row, action] if masks[row, action] else most)
        for action in range(logits.shape[1]):
            if masks[row, action]:
                odds[row, action] = np.exp(logits[row, action] - most)
                total += odds[row, action]
        for action in range(logits.shape[1]):
            odds[row, action] *= np.float32(1) / total
