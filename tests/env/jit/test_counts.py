import numba
import numpy as np
import pytest

from alchemy_env.jit import counts


@numba.njit
def answers(left, right, size):
    sets = counts.exceeding(left, right, size), counts.above(left, 0, size)
    sums = counts.total(left, size)
    return sets, sums, counts.none_negative(left, size), counts.largest_member(sets[0])


@pytest.mark.parametrize("lowest", [-2, 0])
def test_vector_answers_are_numpys_at_every_size(lowest):
    rng = np.random.default_rng(0)
    for size in range(1, 65):
        left, right = rng.integers(lowest, 3, (2, 256), dtype=np.int8)
        sets, sums, none_negative, largest = answers(left, right, size)
        places = [np.flatnonzero(left[:size] > limit).tolist() for limit in (right[:size], 0)]
        assert [[place for place in range(64) if each >> place & 1] for each in sets] == places
        assert sums == left[:size].sum()
        assert (none_negative, largest) == (left[:size].min() >= 0, max(places[0], default=-1))
