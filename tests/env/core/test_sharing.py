"""Objects that threads share, and sizes past their limits."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

from alchemy_agents import evaluate
from alchemy_agents.core.advisor import Advisor
from alchemy_env import Batch, IllegalActionError, InputError, duel_v0, make_game, sample_legal
from support import small_env


def in_threads(work, count=4):
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(count) as pool:
            return list(pool.map(work, range(count)))
    finally:
        sys.setswitchinterval(interval)


def test_one_advisor_gives_each_thread_the_advice_that_it_gives_alone():
    game = make_game("opus")
    advisor = Advisor(game)

    def play(seed):
        games, rows, moves = Batch(game, 64), np.arange(64), []
        games.reset(seed=seed)
        for _ in range(100):
            moves.append(advisor.advise(games.positions, rows, rows).tolist())
            games.step(moves[-1])
        return moves

    assert in_threads(play) == [play(seed) for seed in range(4)]


def test_threads_take_turns_at_a_batch():
    games, twin = duel_v0.batch(2048), duel_v0.batch(2048)
    first = sample_legal(games.reset(seed=0).action_mask, np.random.default_rng(0))
    twin.reset(seed=0)
    start, after = twin.get_state(), twin.step(first) and twin.get_state()

    def meddle(_thread):
        seen = set()
        for _ in range(50):
            games.set_state(None, start)
            with suppress(IllegalActionError):  # another thread has made this move
                games.step(first)
            seen.add(games.get_state().tobytes())
        return seen

    assert set.union(*in_threads(meddle)) <= {start.tobytes(), after.tobytes()}


def test_the_moves_that_threads_make_in_one_environment_replay():
    env, twin = small_env("opus3"), small_env("opus3")

    def meddle(seed):
        rng = np.random.default_rng(seed)
        while env.in_progress:
            with suppress(IllegalActionError):  # another thread has moved since
                env.step(sample_legal(env.positions.legal[0].copy(), rng))

    for seed in range(10):
        env.reset(seed=seed)
        in_threads(meddle)
        twin.reset(seed=seed)
        for action in env.actions:
            twin.step(action)
        assert twin.snapshot() == env.snapshot()


def test_sizes_past_the_limit_are_refused():
    with pytest.raises(InputError, match=r"1,000,000,000 games of duel need .* the limit is 16,384 MiB"):
        duel_v0.batch(10**9)
    with pytest.raises(InputError, match="from 1 to 100000000"):
        evaluate("duel", ["random", "random"], 10**12)
