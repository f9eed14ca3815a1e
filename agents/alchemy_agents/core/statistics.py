"""Every 95% interval that this project reports. The tests measure each method's coverage where the truth is known.

Where no method would reach its coverage, the ends are NaN.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from alchemy_env.jit.fields import Array

Interval: TypeAlias = tuple[float, float]

NO_INTERVAL = math.nan, math.nan
TAIL = 0.025  # the chance that is left on each side
_FEW = 10  # wins, losses or values, below which a normal curve misses too often
_LEAST_TRIMMED = 8


def share_interval(outcomes: Any, groups: Any = None, tail: float = TAIL) -> Interval:
    """For the mean of outcomes from 0 to 1, where those of one group (a deal) are related.

    It is Wilson's, at the size at which independent outcomes would vary as the groups do. On a side with few wins or
    losses it is Clopper and Pearson's.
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
    share = float(values.mean())
    return float(least_share(share, size, tail)), float(1 - least_share(1 - share, size, tail))


def least_share(share: Any, size: Any, tail: float = TAIL) -> Any:
    """The low end for a share of `size` independent trials."""
    pull, hits = ndtri(tail) ** 2 / size, share * size
    wilson = (share + pull / 2 - np.sqrt(pull * share * (1 - share) + pull**2 / 4)) / (1 + pull)
    exact = np.nan_to_num(betaincinv(hits, size - hits + 1, tail))
    return np.clip(np.where(hits < _FEW, np.minimum(wilson, exact), wilson), 0, share)


def mean_interval(values: Any, groups: Any = None, bounds: Interval | None = None) -> Interval:
    """For the mean of values that lie within `bounds`, such as returns or paired differences.

    Without bounds, twice the range that was seen stands in for them, which takes ten values that are not all alike.
    """
    sample = np.asarray(values, float)
    if bounds is None:
        if len(sample if groups is None else np.unique(groups)) < _FEW or not np.ptp(sample):
            return NO_INTERVAL
        least, most, spare = sample.min(), sample.max(), np.ptp(sample) / 2
        low, high = mean_interval(sample, groups, (least - spare, most + spare))
        return float(max(low, least)), float(min(high, most))
    least, span = bounds[0], bounds[1] - bounds[0]
    low, high = share_interval((sample - least) / span, groups)
    return float(least + span * low), float(least + span * high)


def sum_interval(values: Any, intervals: Any, weights: Any) -> Interval:
    """For a weighted sum of figures from different deals, each with its own interval: a mean over tables, or a gap.

    Each side adds up the figures' distances to their ends in squares, as Newcombe's method does. A sum is less
    lopsided than its terms, so a short side counts as half its interval.
    """
    values, weights = np.asarray(values, float), np.asarray(weights, float)
    distances = weights[:, None] * (np.asarray(intervals, float) - values[:, None])
    sides, total = np.abs(np.sort(distances)), weights @ values
    evened = np.maximum(sides, sides.mean(axis=1, keepdims=True))
    down, up = np.minimum(np.linalg.norm(evened, axis=0), sides.sum(axis=0))
    return float(total - down), float(total + up)


def interquartile_mean(values: Any) -> float:
    """The mean without the lowest and the highest quarter. Of up to three values, it is their mean."""
    ordered = np.sort(values)
    return float(ordered[len(ordered) // 4 : len(ordered) - len(ordered) // 4].mean())


def seeds_interval(
    values: Any,
    intervals: Any,
    bounds: Interval = (-math.inf, math.inf),
    *,
    same_deals: bool = False,
    trimmed: bool = False,
) -> Interval:
    """For a method's mean, from one figure for each seed and that figure's own interval. One seed gives none.

    It is Student's, widened by the luck of the deals: seeds may agree by chance, and on the `same_deals` they share
    that luck. With `trimmed` it is for the interquartile mean, and from eight seeds on it is Yuen's.
    """
    sample = np.asarray(values, float)
    count = len(sample)
    if count < 2:
        return NO_INTERVAL
    cut = count // 4 if trimmed and count >= _LEAST_TRIMMED else 0
    ordered, kept = np.sort(sample), count - 2 * cut
    spread = sample.clip(ordered[cut], ordered[-1 - cut]).var() * count / (kept * (kept - 1))
    own = np.abs(np.asarray(intervals, float) - sample[:, None]).mean(axis=0) / (1 if same_deals else math.sqrt(count))
    middle = interquartile_mean(sample) if trimmed else sample.mean()
    margins = np.full(2, student(kept - 1) * math.sqrt(spread))
    if math.isfinite(span := bounds[1] - bounds[0]) and spread and bounds[0] < middle < bounds[1]:
        # Near a bound, seeds trail away from it, as a share of few trials does, and a few seeds often miss that tail.
        shares = np.array([middle - bounds[0], bounds[1] - middle]) / span
        size = shares.min() / 2 * (ndtri(TAIL) * span / margins[0]) ** 2
        margins = np.maximum(margins, span * (shares - least_share(shares, size)))
    down, up = np.hypot(margins, own)
    return max(bounds[0], float(middle - down)), min(bounds[1], float(middle + up))


def paired_interval(first: Any, second: Any, fold_residuals: Any, games: int) -> Interval:
    """For the gap between two methods' mean scores out of 100, where every seed played the same `games`.

    `first` and `second` have a score for each seed, and are paired in order if they are as many. `fold_residuals` say
    how far the gap on each equal part of the deals lies from the whole gap. Student's margins for both add in squares.
    """
    one, other = np.asarray(first, float), np.asarray(second, float)
    samples = [one - other] if len(one) == len(other) or 1 in (len(one), len(other)) else [one, other]
    count, folds = min(map(len, samples)), len(fold_residuals)
    seeds = student(count - 1) * math.sqrt(sum(each.var(ddof=1) / len(each) for each in samples)) if count > 1 else 0
    deals = student(folds - 1) * math.sqrt(np.mean(np.square(fold_residuals)) / (folds - 1))
    unseen = -100 * math.log(TAIL) / games  # they may differ on games so rare that none was played
    gap, margin = float(one.mean() - other.mean()), math.hypot(seeds, deals, unseen)
    return gap - margin, gap + margin


def student(freedom: int) -> float:
    """How many standard errors reach an end, when they are estimated with these degrees of freedom."""
    return float(stdtrit(freedom, 1 - TAIL))


def logit_margin(errors: Array, deals: int) -> Array:
    """How far log-odds with these standard errors may be off. An error near 1 rests on one upset, and is skewed."""
    return errors * (student(deals - 1) + np.minimum(errors, 1)) if deals > 1 else np.where(errors > 0, np.inf, 0)
