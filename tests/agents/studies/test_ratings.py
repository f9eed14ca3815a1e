"""Elo with its intervals, the Nash average, circles of wins, and matches that stop early."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from alchemy_agents import Result, evaluate
from alchemy_agents.cli import matches as commands
from alchemy_agents.core.statistics import share_interval
from alchemy_agents.evaluation.ratings import ELO_PER_LOGIT, nash_average, rate
from alchemy_agents.evaluation.results import STOPPED_TAIL, decide, next_look
from alchemy_agents.studies import store
from alchemy_env import InputError
from support import alchemy


def played(rng, elo, pairs, deals, is_shared=False):
    """Two games a deal. Luck that `is_shared` goes the same way in every game of a deal, in every match."""
    chances = expit((elo[pairs[:, 0]] - elo[pairs[:, 1]]) / ELO_PER_LOGIT)
    luck = rng.random((1, deals, 1) if is_shared else (len(pairs), deals, 2)) + np.zeros(2)
    wins = (luck < chances[:, None, None]).sum(axis=2)
    return np.stack([wins, 2 - wins], axis=-1).astype(float)


def ladder(count):
    """As in `compare`: each meets two baselines and the one before it."""
    return np.array([(1, 0), *((i, j) for i in range(2, count) for j in {0, 1, i - 1})])


def test_three_wins_to_one_are_191_elo():
    ratings, _, _ = rate(np.array([[0, 1]]), np.array([[[1.0, 1], [0, 2]]]))
    assert ratings == pytest.approx(200 * np.log10(3) * np.array([-1, 1]), abs=0.1)


@pytest.mark.parametrize("is_shared", [False, True])
@pytest.mark.parametrize("deals", [3, 25])
@pytest.mark.parametrize("elo", [[0, 600], [0, 30, -200], [0, -600, 800, 800, 800, 800]])
def test_intervals_cover_the_true_ratings(elo, deals, is_shared):
    rng, truth, pairs = np.random.default_rng(0), np.array(elo, float), ladder(len(elo))
    _, low, high = np.stack([rate(pairs, played(rng, truth, pairs, deals, is_shared), 0) for _ in range(60)], axis=1)
    assert ((low <= truth) & (truth <= high))[:, 1:].mean() >= 0.92


@pytest.mark.parametrize("deals", [10, 200])
def test_a_clean_sweep_gives_a_bound_and_no_rating(deals):
    pairs = np.array([[1, 0], [0, 2], [3, 2]])  # the first of each wins every game
    ratings, low, high = rate(pairs, np.tile([2.0, 0], (3, deals, 1)), anchor=0)
    least = 0.025 ** (1 / deals)
    bound = 400 * np.log10(least / (1 - least))
    assert ratings == pytest.approx([0, np.inf, -np.inf, np.nan], nan_ok=True)
    assert low == pytest.approx([0, bound, -np.inf, -np.inf], abs=10)
    assert high == pytest.approx([0, np.inf, -bound, np.inf], abs=10)


def test_a_thousand_entrants_are_rated_closely():
    truth, pairs = np.array([0, -600, *np.linspace(-300, 300, 998)]), ladder(1000)
    ratings, low, high = rate(pairs, played(np.random.default_rng(0), truth, pairs, 50), anchor=0)
    assert ((low <= truth) & (truth <= high)).mean() >= 0.92
    assert np.abs(ratings - truth).mean() < 35 < (high - low).mean() < 150


def test_the_nash_average_ignores_an_agent_entered_twice():
    shares = np.array([[0.5, 0.9, 0.1, 0.8], [0.1, 0.5, 0.9, 0.8], [0.9, 0.1, 0.5, 0.5], [0.2, 0.2, 0.5, 0.5]])
    twice = [0, 0, 1, 2, 3]
    mix, averages = nash_average(shares[np.ix_(twice, twice)])
    assert mix == pytest.approx([1 / 6, 1 / 6, 1 / 3, 1 / 3, 0], abs=0.001)
    assert averages == pytest.approx([0.5, 0.5, 0.5, 0.5, 0.3], abs=0.001)


def test_the_nash_average_ignores_a_copy_also_where_the_best_two_tie():
    shares = np.array([[0.5, 0.5, 0.9], [0.5, 0.5, 0.6], [0.1, 0.4, 0.5]])
    thrice = [0, 0, 0, 1, 2]
    assert nash_average(shares)[1] == pytest.approx([0.5, 0.5, 0.25], abs=0.001)
    assert nash_average(shares[np.ix_(thrice, thrice)])[1] == pytest.approx([0.5] * 4 + [0.25], abs=0.001)


@pytest.mark.parametrize(("last", "is_noted"), [(0.1, True), (0.45, False), (0.9, False)])
def test_a_tournament_notes_a_circle_that_is_beyond_luck(last, is_noted, tmp_path, monkeypatch, capsys):
    """The games are given, since no shipped agents beat each other in a circle."""
    rates = dict(zip(combinations(["mcts-v0:1", "mcts-v0:2", "mcts-v0:3"], 2), (0.9, last, 0.9), strict=True))

    def task(_key, match, *_):
        lost = np.arange(40) >= 40 * rates[tuple(each.name for each in match.players)]
        games = {"deal": np.arange(40) // 2, "winner": 1 * lost, "truncated": False, "return_0": 0, "return_1": 0}
        return pd.DataFrame(games).to_dict("list").copy

    monkeypatch.setattr(store, "_task", task)
    commands.tournament("duel", ["mcts:1", "mcts:2", "mcts:3"], 40, out=tmp_path, workers=0)
    note = "cycle: mcts-v0:2 beats mcts-v0:3 beats mcts-v0:1 beats mcts-v0:2"
    assert (note in capsys.readouterr().out, len(pd.read_csv(tmp_path / "circles.csv"))) == (is_noted, is_noted)
    assert (pd.read_csv(tmp_path / "ratings.csv")["nash_weight"].max() == 1) == (last > 0.5)


@pytest.mark.parametrize(("elo", "verdict"), [(0, 0), (25, None), (50, 1), (-50, -1)])
def test_a_match_that_stops_early_errs_rarely_and_its_interval_still_covers(elo, verdict):
    rng, chance, found, covered = np.random.default_rng(0), expit(elo / ELO_PER_LOGIT), [], []
    for _ in range(300):
        shares = np.zeros(0)
        while not len(shares) or (decided := decide(shares, 2, 50)) is None:
            shares = np.append(shares, rng.binomial(2, chance, next_look(len(shares))) / 2)
        low, high = share_interval(shares, tail=STOPPED_TAIL)
        found.append(decided == verdict or verdict is None)
        covered.append(low <= chance <= high)
    assert min(np.mean(found), np.mean(covered)) >= 0.92


def test_sprt_ends_a_match_when_it_is_decided(capsys):
    assert alchemy("evaluate", "duel", "random", "greedy", "--sprt", 50) == 0
    assert "After 64 games, random-v0 is shown to be weaker than greedy-v0." in capsys.readouterr().out
    level = evaluate("duel", ["engine:1", "engine:1"], 10_000, sprt=100)
    assert ("is ruled out" in level.verdict, len(level.games) < 1000) == (True, True)
    assert level.intervals[0][0] < Result(level.agents, level.games).intervals[0][0]
    assert "neither shown nor ruled out" in evaluate("duel", ["greedy", "greedy"], 4, sprt=1).verdict
    with pytest.raises(InputError, match="sprt must be"):
        evaluate("duel", ["greedy", "greedy"], sprt=0)
