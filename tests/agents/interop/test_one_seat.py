import tomllib

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3.common import env_checker
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize

from alchemy_agents import AlchemyVecEnv
from alchemy_agents.interop.adapters import ScaledObservation, ShapedReward
from alchemy_agents.interop.gym_env import SeatEnv
from alchemy_agents.networks.weights import read_weights
from alchemy_env import InputError, duel_v0
from support import TESTS, duel_at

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


def test_default_floats_let_vec_normalize_store_what_the_policy_saw():
    envs = VecNormalize(AlchemyVecEnv("duel", 4, "random", seed=0, max_turns=2))
    stored = MaskablePPO("MlpPolicy", envs, n_steps=16, n_epochs=1).learn(64).rollout_buffer.observations
    assert (stored != stored.round()).any()
    plain, floats = gymnasium.make(DUEL, dtype=np.int8), gymnasium.make(DUEL)
    seen = floats.reset(seed=0)[0]
    assert (seen.dtype, floats.observation_space.dtype) == (np.float32, np.float32)
    assert np.array_equal(seen, plain.reset(seed=0)[0])
    with pytest.raises(InputError, match="dtype"):
        AlchemyVecEnv("duel", 2, dtype=np.uint8)


@pytest.mark.parametrize(
    "file", sorted((TESTS / "data").glob("format*/*/model.zip")), ids=lambda file: "/".join(file.parts[-3:-1])
)
@pytest.mark.filterwarnings("ignore:a rate of")
def test_a_stored_model_made_for_int8_learns_on_from_the_same_numbers(file):
    config = tomllib.loads(file.with_name("config.toml").read_text())
    game, options = read_weights(file.parent)[0]["game"], config["options"]
    options |= {"cards": file.parent / options["cards"]} if options.get("cards", "").endswith(".toml") else {}
    updates, seen = [], []
    for dtype in (np.int8, np.float32):
        envs = AlchemyVecEnv(game, 2, "random", seed=0, dtype=dtype, **options)
        model = MaskablePPO.load(file, envs, n_steps=8, seed=0)
        before = model.policy.parameters_to_vector()
        updates.append(model.learn(16).policy.parameters_to_vector() - before)
        seen.append(model.rollout_buffer.observations)
    assert np.array_equal(*seen)
    # Converted inputs lie differently in memory, so some CPUs round their products differently. Other numbers would
    # give another update altogether.
    assert np.linalg.norm(updates[0] - updates[1]) < 0.01 * np.linalg.norm(updates[0])
    model.set_env(make_vec_env(lambda: SeatEnv(game, "random", **options), 2))
    with pytest.raises(ValueError, match="spaces do not match"):
        model.set_env(AlchemyVecEnv("opus", 2, num_players=7))


def test_a_forfeit_is_marked_and_a_loss_is_not():
    env = gymnasium.make(DUEL)
    info, over = env.reset(seed=0)[1], False
    while not over:
        _, reward, over, _, info = env.step(info["action_mask"].argmax())
    assert (reward, info["forfeit"]) == (-1, False)
    with pytest.warns(UserWarning, match="forfeited"):
        _, reward, over, _, info = env.step(env.reset(seed=0)[1]["action_mask"].argmin())
    assert (reward, over, info["forfeit"]) == (-1, True, True)


@pytest.mark.parametrize("opponent", ["self", {"greedy": 1, "self": 1}])
def test_the_vec_env_refuses_self_play(opponent):
    with pytest.raises(InputError, match="Rollouts"):
        AlchemyVecEnv("duel", 2, opponent)


def test_the_vec_env_starts_once_from_a_snapshot():
    envs, env = AlchemyVecEnv("duel", 3, seat=0, seed=0), duel_at(own=(1, 2, 3, 4), cards=duel_v0.load_cards())
    envs.set_options([{"snapshot": env.snapshot()}, {}, {"snapshot": env.snapshot()}])
    for expected in ([True, False, True], [False] * 3):
        assert (envs.reset() == env.last()[0]["observation"]).all(axis=1).tolist() == expected
    with pytest.raises(InputError, match="did you mean 'snapshot'"):
        envs.set_options({"snapshots": {}})


def test_the_vec_env_renders_each_game_as_its_learner_sees_it():
    envs = AlchemyVecEnv("opus", 2, "random", seat=1, seed=0, render_mode="rgb_array")
    envs.reset()
    snapshot = envs.game.snapshot(envs.games.positions.states)
    first, second = envs.get_images()
    assert np.array_equal(first, envs.game.picture(snapshot, 1))
    assert np.array_equal(VecNormalize(envs).render(), np.vstack([first, second]))


def test_the_mask_in_the_info_suits_sample():
    env = gymnasium.make(DUEL, illegal="raise", max_turns=6)
    info, over = env.reset(seed=0)[1], False
    while not over:
        assert (env.action_masks().dtype, env.action_masks().tolist()) == (bool, info["action_mask"].tolist())
        *_, over, info = env.step(env.action_space.sample(info["action_mask"]))


def test_wrappers_are_rebuilt_from_the_spec():
    env = ScaledObservation(ShapedReward(gymnasium.make(DUEL), 0.5, weight=3.0), with_mask=True)
    outcomes = []
    for each in (env, gymnasium.make(env.spec)):
        outcomes.append(each.step(each.reset(seed=0)[0]["action_mask"].argmax())[1])
    assert outcomes[0] == outcomes[1] != 0


def test_the_vec_env_seats_a_list_of_opponents_in_turn_order():
    seen = {"next": set(), "last": set(), "also last": set()}

    def noting(name):
        return lambda decisions: seen[name].update(decisions.player.tolist()) or decisions.action_mask.argmax(axis=1)

    opponents = [noting("next"), {noting("last"): 1, noting("also last"): 1}]
    envs = AlchemyVecEnv("opus", 16, opponents, seat=1, seed=0, num_players=3, cards="market", max_offers=0)
    envs.reset()
    for _ in range(8):
        envs.step(envs.action_masks().argmax(axis=1))
    assert seen == {"next": {2}, "last": {0}, "also last": {0}}
