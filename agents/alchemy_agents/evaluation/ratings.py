"""Bradley–Terry ratings on the Elo scale."""

import math

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from alchemy_env.jit.fields import Array

_ELO_PER_LOGIT = 400 / math.log(10)
_RESAMPLES = 500


def fit_ratings(scores: Array) -> Array:
    """Ratings with mean 0, where `scores[i, j]` is what i scored against j: 1 a win, ½ a draw."""
    meetings = scores + scores.T

    def loss(strengths: Array) -> tuple[float, Array]:
        gaps = strengths[:, None] - strengths
        return -float((scores * log_expit(gaps)).sum()), (meetings * expit(gaps) - scores).sum(axis=1)

    strengths = minimize(loss, np.zeros(len(scores)), jac=True, method="BFGS").x
    return np.asarray(_ELO_PER_LOGIT * (strengths - strengths.mean()))


def rate(scores_by_deal: Array) -> tuple[Array, Array, Array]:
    """Ratings and the ends of their 95% intervals, from scores of shape deals × agents × agents.

    Each pair is given one imagined draw, which keeps an unbeaten agent's rating finite. The bootstrap resamples
    whole deals, and that draw's weight too, or a clean sweep would look certain.
    """
    deals, agents, _ = scores_by_deal.shape
    pairs, rng = 1 - np.eye(agents), np.random.default_rng(0)
    ratings, resampled = fit_ratings(scores_by_deal.sum(axis=0) + pairs / 2), []
    for _ in range(_RESAMPLES):
        counts = rng.multinomial(deals, np.full(deals, 1 / deals))
        resampled.append(
            fit_ratings(np.tensordot(counts, scores_by_deal, 1) + pairs * rng.exponential(0.5, pairs.shape))
        )
    low, high = np.quantile(resampled, [0.025, 0.975], axis=0)
    return ratings, np.minimum(low, ratings), np.maximum(high, ratings)
