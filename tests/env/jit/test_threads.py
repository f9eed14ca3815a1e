import threading
from contextlib import nullcontext

import numba
import numpy as np
import pytest

from alchemy_env import Batch, IllegalActionError, sample_legal
from alchemy_env.jit.threads import FIRST_PASS, MIN_BYTES_PER_THREAD, SECOND_PASS, STOP, next_rows, share_rows
from support import both_games, small_game

HEAVY = 100 * MIN_BYTES_PER_THREAD


@numba.njit(nogil=True)
def visit(board, worker, visits):
    """Counts by pass, worker and row."""
    current, start, stop = next_rows(board, worker, visits.shape[2])
    while current != STOP:
        visits[current, worker, start:stop] += 1
        current, start, stop = next_rows(board, worker, visits.shape[2])


@numba.njit(nogil=True)
def take_rows(board, worker, count):
    return next_rows(board, worker, count)


def games_for_three_threads(game):
    return 3 * MIN_BYTES_PER_THREAD // (game.state_dtype.itemsize + game.observation.size) + 1


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("count", [0, 1, 257, 300_001])
def test_each_row_is_done_once_a_pass(count, threads):
    for _ in range(30):
        visits = np.zeros((2, threads, count), np.int8)
        share_rows(visit, HEAVY, threads, visits)
        assert (visits.sum(axis=1) == 1).all()


def test_the_caller_takes_the_rows_of_a_late_thread():
    visits, started, released = np.zeros((2, 2, 5000), np.int8), threading.Event(), threading.Event()

    def late(board, worker):
        if worker:
            started.set()
            released.wait(30)
        visit(board, worker, visits)

    share_rows(late, HEAVY, 2, meanwhile=lambda: started.wait(30))
    assert started.is_set()
    assert visits.sum(axis=2).tolist() == [[5000, 0], [5000, 0]]
    released.set()


def test_the_second_pass_waits_for_what_the_caller_does_meanwhile():
    visits, helper_left, seen = np.zeros((2, 2, 5000), np.int8), threading.Event(), []

    def eager(board, worker):
        visit(board, worker, visits)
        helper_left.set()

    share_rows(eager, HEAVY, 2, meanwhile=lambda: helper_left.wait(30) and seen.extend(visits.sum(axis=(1, 2))))
    assert seen == [5000, 0]
    assert (visits.sum(axis=1) == 1).all()


@pytest.mark.parametrize("fails", [False, True])
def test_the_caller_waits_for_rows_in_hand_and_gets_their_error(fails):
    visits, taken, caller_left, seen = np.zeros((2, 2, 5000), np.int8), threading.Event(), threading.Event(), []

    def slow(board, worker):
        if worker:
            _, start, stop = take_rows(board, worker, 5000)
            taken.set()
            caller_left.wait(30)
            seen.append(visits[SECOND_PASS].sum())
            if fails:
                raise IndexError("in the helper")
            visits[FIRST_PASS, worker, start:stop] += 1
        visit(board, worker, visits)
        caller_left.set()

    with pytest.raises(IndexError, match="in the helper") if fails else nullcontext():
        share_rows(slow, HEAVY, 2, meanwhile=lambda: taken.wait(30))
    assert seen == [0]
    assert (visits.sum(axis=1) == 1).all() != fails


@both_games
@pytest.mark.parametrize("threads", [1, 3])
def test_one_illegal_action_moves_no_game_on_any_thread(variant, threads):
    game = small_game(variant)
    games = Batch(game, games_for_three_threads(game), threads=threads)
    actions = games.reset(seed=0).action_mask.argmax(axis=1)
    before = games.get_state()
    for row in (0, len(games) // 2, len(games) - 1):
        spoiled = actions.copy()
        spoiled[row] = -1
        with pytest.raises(IllegalActionError, match=rf"\b{row}\b"):
            games.step(spoiled)
        assert np.array_equal(games.get_state(), before)
    games.step(actions)
    assert not np.array_equal(games.get_state(), before)


@both_games
def test_threads_give_identical_games(variant):
    game = small_game(variant)
    count = games_for_three_threads(game)

    def run(threads):
        games, rng = Batch(game, count, threads=threads), np.random.default_rng(0)
        step = games.reset(seed=0)
        for _ in range(300):
            yield (step := games.step(sample_legal(step.action_mask, rng)))

    finished = np.zeros(count, bool)
    for one, three in zip(run(1), run(3), strict=True):
        assert all(map(np.array_equal, one, three))
        finished |= one.terminated | one.truncated
    assert finished[: count // 3].any()
    assert finished[-count // 3 :].any()


@pytest.mark.parametrize("width", [44, 231])
def test_threads_sample_identical_actions(width):
    masks = np.random.default_rng(0).random((3 * MIN_BYTES_PER_THREAD // width + 1, width)) < 0.2
    one, three = (sample_legal(masks, np.random.default_rng(1), threads) for threads in (1, 3))
    assert np.array_equal(one, three)
