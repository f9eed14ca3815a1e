"""A copy of an environment leaves out what it can build again, and is still the same in every way."""

import copy
import pickle

import numpy as np
import pytest
from gymnasium import spaces

from alchemy_env import duel_v0, opus_v0

COPIERS = pytest.mark.parametrize("copier", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])


def play(env, moves):
    for agent in env.agent_iter(moves):
        env.step(env.action_space(agent).sample(env.last()[0]["action_mask"]))
    return env


def started(module):
    env = module.env()
    env.reset(seed=0)
    for seat, agent in enumerate(env.agents):
        env.action_space(agent).seed(seat)
    return env


@COPIERS
@pytest.mark.parametrize("module", [duel_v0, opus_v0])
def test_a_copy_of_a_copy_samples_and_plays_as_the_original(module, copier):
    env = play(started(module), 20)
    before, twin = (list(env.actions), env.snapshot()), copier(copier(env))
    play(twin, 20)
    assert (env.actions, env.snapshot()) == before
    play(env, 20)
    assert (twin.actions, twin.snapshot(), twin.history()) == (env.actions, env.snapshot(), env.history())
    assert (twin.action_layout, twin.observation_spaces) == (env.action_layout, env.observation_spaces)


@COPIERS
def test_a_copy_keeps_what_the_user_changed(copier):
    env = started(duel_v0)
    env.action_spaces["player_1"], env.notes = spaces.Discrete(3), {"visits": [1]}
    env.observation_space("player_0").seed(0)
    twin = copier(env)
    assert (twin.action_space("player_1").n, twin.notes) == (3, env.notes)
    assert twin.notes["visits"] is not env.notes["visits"]
    np.testing.assert_equal(*(each.observation_space("player_0").sample() for each in (env, twin)))


def test_a_pickle_holds_little_but_the_position_and_the_moves():
    env = play(started(opus_v0), 2000)
    held = 2 * env.game.state_dtype.itemsize + 4 * len(env.actions) + len(pickle.dumps(env.game))
    assert len(pickle.dumps(env)) < held + 2000
    assert pickle.loads(pickle.dumps(env)).game is pickle.loads(pickle.dumps(env)).game
