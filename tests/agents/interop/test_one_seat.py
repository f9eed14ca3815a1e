import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3.common import env_checker
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

from alchemy_agents import AlchemyVecEnv
from alchemy_agents.interop.adapters import ScaledObservation, ShapedReward

DUEL, OPUS = "alchemy_agents:alchemy/Duel-v0", "alchemy_agents:alchemy/Opus-v0"
SHORT = {DUEL: {"max_turns": 10}, OPUS: {"goal": "mercury", "max_rounds": 5, "num_players": 3}}


@pytest.mark.parametrize("name", SHORT)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_environment_checkers(name):
    check_env(gymnasium.make(name), skip_render_check=True)
    env_checker.check_env(gymnasium.make(name))


@pytest.mark.parametrize(("name", "kind"), [(DUEL, DummyVecEnv), (OPUS, DummyVecEnv), (OPUS, SubprocVecEnv)])
def test_stock_maskable_ppo(name, kind):
    options = SHORT[name] | {"illegal": "raise"}
    envs = make_vec_env(name, 2, seed=0, env_kwargs=options, vec_env_cls=kind)
    callback = MaskableEvalCallback(make_vec_env(name, env_kwargs=options), n_eval_episodes=2, eval_freq=32, warn=False)
    MaskablePPO("MlpPolicy", envs, n_steps=32, n_epochs=1).learn(128, callback)
    envs.close()
    assert -1 <= callback.best_mean_reward <= 1


def test_a_game_that_ends_before_the_seats_first_decision_is_dealt_again():
    env = gymnasium.make(OPUS, goal="mercury", num_players=8, seat=7, max_offers=0)
    vec = AlchemyVecEnv("opus", 2000, goal="mercury", num_players=8, seat=7, max_offers=0, seed=0)
    vec.reset()
    assert vec.action_masks().any(axis=1).all()
    assert all(env.reset(seed=seed) and env.action_masks().any() for seed in range(600))


def test_the_loser_sees_its_loss_from_either_seat_and_shaping_adds_only_the_potential():
    env = ScaledObservation(ShapedReward(gymnasium.make(DUEL), gamma=1.0), with_mask=True)
    seats = set()
    for seed in range(6):
        seen, total, over = env.reset(seed=seed)[0], 0, False
        start = env.env._potential()
        while not over:
            assert env.observation_space.contains(seen)
            seen, reward, over, _, _ = env.step(seen["action_mask"].argmax())
            total += reward
        assert total == pytest.approx(-1 - start)
        seats.add(env.unwrapped.seat)
    assert seats == {0, 1}


def test_the_native_vec_env_reports_truncation():
    env = AlchemyVecEnv("duel", 3, {"random": 1, "greedy": 1}, seat=0, max_turns=1)
    env.reset()
    done = np.zeros(3, bool)
    while not done[0]:
        _, rewards, done, infos = env.step(env.action_masks().argmax(axis=1))
    assert (rewards[0], infos[0]["TimeLimit.truncated"]) == (0, True)
    assert env.game.observation.split(infos[0]["terminal_observation"])["clock"].tolist() == [1, 0, 100]
