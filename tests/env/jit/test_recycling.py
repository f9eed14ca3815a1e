import copy
import pickle

import numpy as np
import pytest
import torch

from alchemy_env import duel_v0, sample_legal
from alchemy_env.jit.recycling import LARGE_BYTES, Recycler


@pytest.mark.parametrize("dtype", [np.int8, np.bool_])
@pytest.mark.parametrize(
    "hold",
    [lambda array: array, lambda array: array[3:][0].view(np.uint8), torch.from_numpy, memoryview],
    ids=["array", "view", "tensor", "memoryview"],
)
def test_memory_is_reused_only_when_nothing_holds_it(hold, dtype):
    arrays = Recycler((LARGE_BYTES // 64, 64), dtype)
    first = arrays.empty()
    first[:] = 1
    address, held = first.ctypes.data, hold(first)
    del first
    second = arrays.empty()
    second[:] = 0
    assert np.asarray(held).all()
    del held
    third = arrays.empty()
    # Memory fresh from the system would hold zeros.
    assert (third.ctypes.data, third.all()) == (address, True)


def test_a_large_batch_keeps_what_it_returned_and_can_be_copied():
    games, rng = duel_v0.batch(LARGE_BYTES // 600, threads=2), np.random.default_rng(0)
    step = games.reset(seed=0)
    assert step.observation.nbytes >= LARGE_BYTES
    kept, expected = step.observation[-5:], step.observation[-5:].copy()
    for _ in range(5):
        step = games.step(sample_legal(step.action_mask, rng))
        assert np.array_equal(step.observation, games.observe(step.player))
    assert np.array_equal(kept, expected)
    pickled = pickle.dumps(games)
    assert len(pickled) < LARGE_BYTES
    for twin in (pickle.loads(pickled), copy.deepcopy(games)):
        assert np.array_equal(twin.peek().observation, step.observation)
