import threading

import numba
import numpy as np
import pytest

from alchemy_env import Batch, sample_legal
from alchemy_env.threads import MIN_BYTES_PER_THREAD, next_rows, share_rows
from support import both_games, small_game

HEAVY = 100 * MIN_BYTES_PER_THREAD


@numba.njit(nogil=True)
def visit(board, worker, visits):
    start, stop = next_rows(board, worker, visits.shape[1], 0)
    while start < stop:
        visits[worker, start:stop] += 1
        start, stop = next_rows(board, worker, visits.shape[1], stop - start)


@numba.njit(nogil=True)
def first_rows(board, worker, count):
    return next_rows(board, worker, count, 0)


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("count", [0, 1, 257, 300_001])
def test_each_row_is_done_once(count, threads):
    for _ in range(30):
        visits = np.zeros((threads, count), np.int8)
        share_rows(visit, HEAVY, threads, visits)
        assert (visits.sum(axis=0) == 1).all()


def test_the_caller_takes_the_rows_of_a_late_thread():
    visits, started, released = np.zeros((2, 5000), np.int8), threading.Event(), threading.Event()

    def late(board, worker):
        if worker:
            started.set()
            released.wait(30)
        visit(board, worker, visits)

    share_rows(late, HEAVY, 2, meanwhile=lambda: started.wait(30))
    assert started.is_set()
    assert visits.sum(axis=1).tolist() == [5000, 0]
    released.set()


def test_the_caller_waits_for_rows_in_hand_and_gets_their_error():
    taken, caller_done = threading.Event(), threading.Event()

    def failing(board, worker):
        if worker:
            first_rows(board, worker, 5000)
            taken.set()
            caller_done.wait(30)
            raise IndexError("in the helper")
        visit(board, worker, np.zeros((1, 5000), np.int8))
        caller_done.set()

    with pytest.raises(IndexError, match="in the helper"):
        share_rows(failing, HEAVY, 2, meanwhile=lambda: taken.wait(30))


@both_games
def test_threads_give_identical_games(variant):
    game = small_game(variant)
    count = 3 * MIN_BYTES_PER_THREAD // (game.state_dtype.itemsize + game.observation.size) + 1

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
