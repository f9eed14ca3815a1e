"""Each method's coverage, where the truth is known. A missing interval claims nothing, so it cannot miss."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import multinomial

from alchemy_agents.core.statistics import (
    interquartile_mean,
    least_share,
    mean_interval,
    paired_interval,
    seeds_interval,
    share_interval,
    sum_interval,
)

LEAST = 0.92


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def coverage(draw_interval, truth, trials=400):
    low, high = np.transpose([draw_interval() for _ in range(trials)])
    return 1 - np.mean((low > truth) | (high < truth))


def rates_with_intervals(rng, games, chances):
    rates = rng.binomial(games, chances) / games
    return rates, np.transpose([least_share(rates, games), 1 - least_share(1 - rates, games)])


@pytest.mark.parametrize("deals", [1, 2, 3, 10, 25])
def test_a_win_rate_is_covered_however_much_the_deal_decides(deals):
    """Exact: every outcome is listed, as its numbers of deals with no win, one and two."""
    outcomes = [(deals - one - two, one, two) for one in range(deals + 1) for two in range(deals + 1 - one)]
    wins = [np.repeat([[0, 0], [0, 1], [1, 1]], each, axis=0).ravel() for each in outcomes]
    low, high = np.transpose([share_interval(each, np.arange(2 * deals) // 2) for each in wins])
    near_zero = np.geomspace(0.001, 0.5, 25)
    for rate in (*near_zero, *(1 - near_zero)):
        for luck in (0, 0.5, 1):
            split = 2 * rate * (1 - rate) * (1 - luck)
            chances = multinomial.pmf(outcomes, deals, [1 - rate - split / 2, split, rate - split / 2])
            assert chances[(low <= rate) & (rate <= high)].sum() >= LEAST, (rate, luck)


def test_many_games_give_the_textbook_widths(rng):
    wins = np.arange(1000) % 2
    assert share_interval(wins) == pytest.approx((0.469, 0.531), abs=0.001)
    assert mean_interval(rng.normal(size=10_000)) == pytest.approx((-0.02, 0.02), abs=0.01)
    assert sum_interval([0.5, 0.5], [(0.47, 0.53), (0.46, 0.54)], [1, -1]) == pytest.approx((-0.05, 0.05))
    assert seeds_interval([90, 100, 110], [(90, 90), (100, 100), (110, 110)]) == pytest.approx((75.16, 124.84), 1e-4)


@pytest.mark.parametrize("deals", [2, 25, 100])
@pytest.mark.parametrize(("worse", "better"), [(0.02, 0), (0.1, 0.02), (0.3, 0.3), (0.98, 0)])
def test_a_paired_change_is_covered_when_most_deals_end_alike(rng, deals, worse, better):
    def interval():
        return mean_interval(rng.choice([-1, 0, 1], deals, p=[worse, 1 - worse - better, better]), bounds=(-1, 1))

    assert coverage(interval, better - worse) >= LEAST


@pytest.mark.parametrize("deals", [3, 10, 50])
@pytest.mark.parametrize(("shape", "mean"), [("exponential", 1), ("poisson", 0.05), ("poisson", 4)])
def test_the_mean_of_skewed_or_rare_counts_is_covered(rng, deals, shape, mean):
    assert coverage(lambda: mean_interval(getattr(rng, shape)(mean, deals)), mean) >= LEAST


@pytest.mark.parametrize("games", [2, 10, 200])
@pytest.mark.parametrize("chances", [[0.5] * 5, [0.98] * 20, [0.01, 0.5, 0.99]])
def test_a_panels_mean_is_covered(rng, games, chances):
    def interval():
        return sum_interval(*rates_with_intervals(rng, games, chances), np.full(len(chances), 1 / len(chances)))

    assert coverage(interval, np.mean(chances)) >= LEAST


@pytest.mark.parametrize("trimmed", [False, True])
@pytest.mark.parametrize("seeds", [2, 3, 10])
@pytest.mark.parametrize(("middle", "spread", "games"), [(0, 0.5, 1000), (3, 1, 1000), (-4, 0.5, 20), (5, 0, 20)])
def test_a_methods_win_rate_is_covered_across_seeds(rng, trimmed, seeds, middle, spread, games):
    def runs(count):
        return expit(rng.normal(middle, spread, count))

    def interval():
        return seeds_interval(*rates_with_intervals(rng, games, runs(seeds)), (0, 1), trimmed=trimmed)

    assert coverage(interval, (interquartile_mean if trimmed else np.mean)(runs(100_000)), 600) >= LEAST


@pytest.mark.parametrize("seeds", [2, 3, 10])
def test_luck_that_all_seeds_share_is_covered(rng, seeds):
    def interval():
        ratings = rng.normal(0, 10, seeds) + rng.normal(0, 30)
        return seeds_interval(ratings, ratings[:, None] + [-59, 59], same_deals=True)

    assert coverage(interval, 0) >= LEAST


@pytest.mark.parametrize(("seeds", "spread"), [((1, 1), 0), ((3, 3), 0.05), ((3, 5), 0.05), ((5, 5), 0.01)])
@pytest.mark.parametrize(("games", "chance"), [(40, 0.02), (400, 0.3)])
def test_the_gap_between_two_methods_is_covered(rng, seeds, spread, games, chance):
    def method(count, chance, luck):
        chances = chance * (1 + rng.normal(0, 3 * spread, (count, 1)))
        own_luck = np.where(rng.random(games) < 0.3, rng.random(games), luck)  # its seeds all play a deal alike
        points = 100.0 * (own_luck < chances)
        return points.mean(axis=1), points.reshape(count, 20, -1).mean(axis=(0, 2)) - points.mean()

    def interval():
        luck = rng.random(games)
        (first, own), (second, other) = method(seeds[0], 2 * chance, luck), method(seeds[1], chance, luck)
        return paired_interval(first, second, own - other, games)

    assert coverage(interval, 100 * chance) >= LEAST


def test_one_seed_or_values_without_spread_give_no_interval():
    assert np.isnan([seeds_interval([0.5], [(0.4, 0.6)]), mean_interval([1, 2, 3]), mean_interval([0] * 99)]).all()
