"""95% intervals for the figures that this project reports."""

from collections.abc import Callable
from typing import Any

import numpy as np

from alchemy_env.jit.fields import Array

Z_95 = 1.959964
RESAMPLES = 2000


def share_interval(outcomes: Any, groups: Any = None) -> tuple[float, float]:
    """A Wilson interval for the mean of outcomes from 0 to 1, where those of one group (a deal) are related.

    The sample size is the effective one: that at which independent outcomes would vary as the groups do.
    """
    values = np.asarray(outcomes, float)
    if not len(values):
        return 0.0, 1.0
    index = np.arange(len(values)) if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1]
    sums, sizes = np.bincount(index, values), np.bincount(index)
    # One imagined group of losses and one of wins keep the spread from being zero by luck.
    padded_sums, padded_sizes = np.append(sums, [0, sizes.mean()]), np.append(sizes, [sizes.mean()] * 2)
    padded_share = padded_sums.sum() / padded_sizes.sum()
    variance = np.sum((padded_sums - padded_share * padded_sizes) ** 2) / padded_sizes.sum() ** 2
    size = padded_share * (1 - padded_share) / variance * len(sums) / len(padded_sums)
    share, pull = values.mean(), Z_95**2 / size
    middle = (share + pull / 2) / (1 + pull)
    half = Z_95 * np.sqrt(share * (1 - share) / size + pull / (4 * size)) / (1 + pull)
    return float(np.clip(middle - half, 0, share)), float(np.clip(middle + half, share, 1))


def interquartile_mean(values: Array) -> Any:
    """The mean of the middle half, along the last axis."""
    from scipy.stats import trim_mean  # slow to import, and rarely needed

    return trim_mean(values, 0.25, axis=-1)


def bootstrap_interval(values: Any, statistic: Callable[[Array], Any] | None = None) -> tuple[float, float]:
    """A percentile interval for a statistic (by default the mean) that works along the last axis."""
    sample = np.asarray(values, float)
    resamples = np.random.default_rng(0).choice(sample, (RESAMPLES, len(sample)))
    low, high = np.quantile(statistic(resamples) if statistic else resamples.mean(axis=-1), [0.025, 0.975])
    return float(low), float(high)
