"""The wrappers that the manual says work give the game's own result."""

import numpy as np
import pytest
import supersuit
from pettingzoo.utils import conversions, wrappers

from alchemy_env import duel_v0, sample_legal


def without_mask(env):
    return supersuit.observation_lambda_v0(env, lambda seen, _: seen["observation"], lambda space: space["observation"])


def returns_of(env):
    env.reset(seed=0)
    rng, returns = np.random.default_rng(0), {}
    for agent in env.agent_iter():
        seen, returns[agent], terminated, truncated, _ = env.last()
        assert env.observation_space(agent).contains(seen)
        env.step(None if terminated or truncated else sample_legal(env.unwrapped.positions.legal[0], rng))
    return returns


@pytest.fixture(scope="module")
def expected():
    returns = returns_of(duel_v0.env())
    assert sorted(returns.values()) == [-1, 1]
    return returns


@pytest.mark.parametrize(
    "wrap",
    [
        wrappers.OrderEnforcingWrapper,
        wrappers.AssertOutOfBoundsWrapper,
        lambda env: wrappers.TerminateIllegalWrapper(env, -1),
        supersuit.clip_reward_v0,
        lambda env: supersuit.reward_lambda_v0(env, float),
        supersuit.pad_action_space_v0,
        lambda env: supersuit.normalize_obs_v0(supersuit.dtype_v0(without_mask(env), np.float32)),
        lambda env: supersuit.frame_stack_v1(without_mask(env), 2),
    ],
)
def test_an_aec_wrapper(wrap, expected):
    assert returns_of(wrap(duel_v0.env())) == expected


def test_the_turn_based_parallel_wrapper_as_a_vector_environment(expected):
    env = supersuit.pettingzoo_env_to_vec_env_v1(conversions.turn_based_aec_to_parallel(duel_v0.env()))
    (seen, _), rng, terminated = env.reset(seed=0), np.random.default_rng(0), np.zeros(2)
    while not terminated.any():
        actions = [sample_legal(mask, rng) if mask.any() else 0 for mask in seen["action_mask"]]
        seen, rewards, terminated, _, _ = env.step(np.array(actions))
    assert rewards.tolist() == [expected["player_0"], expected["player_1"]]
