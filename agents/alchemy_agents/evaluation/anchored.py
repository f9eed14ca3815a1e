"""Ratings from a sparse set of matches, on a scale that one agent fixes."""

import numpy as np

from alchemy_agents.evaluation.ratings import fit_ratings
from alchemy_env.jit.fields import Array

_RESAMPLES = 200


def rate_anchored(pairs: Array, points: Array) -> tuple[Array, Array, Array]:
    """Elo ratings with agent 0 at 0, and the ends of their 95% intervals from resampled deals.

    `pairs` is matches × 2 agents, and `points` is matches × deals × 2. Each match gets one imagined draw.
    """
    deals, rng = points.shape[1], np.random.default_rng(0)

    def fit(counts: Array, imagined: Array | float) -> Array:
        scores, totals = np.zeros((pairs.max() + 1,) * 2), counts @ points + imagined
        np.add.at(scores, (pairs, pairs[:, ::-1]), totals)
        ratings = fit_ratings(scores)
        return np.asarray(ratings - ratings[0])

    ratings, even = fit(np.ones(deals), 0.5), np.full(deals, 1 / deals)
    resampled = [fit(rng.multinomial(deals, even), rng.exponential(0.5, pairs.shape)) for _ in range(_RESAMPLES)]
    low, high = np.quantile(resampled, [0.025, 0.975], axis=0)
    return ratings, np.minimum(low, ratings), np.maximum(high, ratings)
