"""From logits to probabilities, and from those to actions, in compiled code."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from alchemy_env.jit.compiled import inlined, kernel
from alchemy_env.jit.fields import Array
from alchemy_env.jit.memory import read_flags

_FLAGS_AT_ONCE = 63
_NEGLIGIBLE = -60  # a logit this far below the best gets probability 0, since an underflow in `exp` is slow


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


class Softmax(NamedTuple):
    probabilities: Array
    log_norms: Array  # each row's logits less this are its log-probabilities; not finite if a legal logit is NaN
    entropies: Array


def masked_softmax(logits: Array, masks: Array) -> Softmax:
    """Few actions are legal, and only those are worked out."""
    found = Softmax(np.zeros(logits.shape, np.float32), *np.empty((2, len(logits)), np.float32))
    _softmax(np.ascontiguousarray(logits), flat_masks(masks, logits), np.empty(logits.shape[1], np.uint64), *found)
    return found


def flat_masks(masks: Array, logits: Array) -> Array:
    whole = masks if masks.shape == logits.shape else np.broadcast_to(masks, logits.shape)
    return np.require(whole, np.bool_, ["C", "W"]).ravel()


@inlined
def list_legal(masks: Array, row: int, legal: Array) -> int:
    """Write one row's legal actions, and return how many there are. `legal` has room for all actions."""
    count, actions = 0, len(legal)
    for start in range(0, actions, _FLAGS_AT_ONCE):
        flags = read_flags(masks, row * actions + start, min(_FLAGS_AT_ONCE, actions - start))
        while flags:
            legal[np.uint64(count)] = start + trailing_zeros(flags)
            count, flags = count + 1, flags & (flags - 1)
    return count


@kernel
def _softmax(logits: Array, masks: Array, legal: Array, probs: Array, log_norms: Array, entropies: Array) -> None:
    for row in range(len(logits)):
        count, most, total, gaps = list_legal(masks, row, legal), np.float32(-np.inf), np.float32(0), np.float32(0)
        for index in range(count):
            most = max(most, logits[row, legal[index]])
        for index in range(count):
            gap = logits[row, legal[index]] - most
            if not gap < _NEGLIGIBLE:  # so that a NaN counts
                weight = np.exp(gap)
                probs[row, legal[index]] = weight
                total, gaps = total + weight, gaps + weight * gap
        for index in range(count):
            probs[row, legal[index]] /= total
        log_norms[row], entropies[row] = most + np.log(total), np.log(total) - gaps / total
