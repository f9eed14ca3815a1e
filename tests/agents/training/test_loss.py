"""PPO's loss against sb3-contrib's, and its advantages against values worked out by hand."""

import numpy as np
import pytest
import torch
from sb3_contrib.common.maskable.buffers import MaskableRolloutBufferSamples
from stable_baselines3.common.logger import Logger

from alchemy_agents import Rollout
from alchemy_agents.interop.model_zip import model_for
from alchemy_agents.training.learner_games import Endings
from alchemy_agents.training.transitions import Moments
from alchemy_env import InputError
from support import experience_of, played_by, trainer_for


@pytest.mark.parametrize(("variant", "network"), [("duel", "cards"), ("opus2", "mlp")])
def test_the_gradients_are_those_of_maskable_ppo(variant, network):
    trainer = trainer_for(variant, network=network, precision="float32", **{"ppo.entropy": 0.1})
    actor, settings = trainer.actor, trainer.config.ppo
    (batch,) = experience_of(trainer, played_by(trainer, 16)).minibatches(256)
    with torch.no_grad():
        for each in actor.parameters():  # so that some ratios are clipped
            each += 0.1 * torch.randn(each.shape, generator=torch.Generator().manual_seed(0))
    # Theirs divides by the sample's standard deviation, and ours by the population's.
    batch = batch._replace(standardised_advantage=batch.standardised_advantage * (255 / 256) ** 0.5)
    terms = trainer.learner.minibatch_loss(batch, settings.entropy)
    terms["loss"].backward()
    assert 0.05 < terms["clip_fraction"] < 0.95

    model = model_for(actor, trainer.games[0], settings)
    fields = batch.observation, batch.action, batch.returns, batch.log_prob, batch.advantage, batch.returns
    model.rollout_buffer.get = lambda _size: [MaskableRolloutBufferSamples(*fields, batch.action_mask)]
    model.max_grad_norm = np.inf
    model.set_logger(Logger(None, []))
    model.train()
    for ours, theirs in zip(actor.parameters(), model.policy.actor.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad)
        assert ours.grad.any()
    assert terms["loss"].item() == pytest.approx(model.logger.name_to_value["train/loss"])


def test_advantages_are_standardised_in_each_minibatch():
    trainer = trainer_for("duel")
    batches = list(experience_of(trainer, played_by(trainer, 16)).minibatches(64))
    assert len(batches) == 4
    for batch in batches:
        expected = (batch.advantage - batch.advantage.mean()) / batch.advantage.std(correction=0)
        torch.testing.assert_close(batch.standardised_advantage, expected, atol=1e-4, rtol=1e-4)


def one_game(truncated=False, reward=None, **columns):
    """Seats 0, 1 and 0 decide in turns 0, 1 and 2, which ends the game. Seat 0 then opens the next."""

    def moments(shape, **given):
        blank = {name: np.zeros(shape, np.float32) for name in Moments._fields}
        return Moments(**blank | {name: np.reshape(each, shape) for name, each in given.items()})

    grid = {"player": [0, 1, 0, 0], "turn": [0, 1, 2, 0], "game": [0, 0, 0, 1]}
    grid |= {name: np.float32(each[:4]) for name, each in columns.items()}
    last = moments((1, 2), player=[0, 1], turn=[2, 2], **{name: each[4:] for name, each in columns.items()})
    returns, row = np.array([[0, 0] if truncated else [1, -1]]), np.array([0])
    ended = Endings(row, returns, np.array([truncated]), np.array([2]), row, row, None)
    return Rollout(moments((4, 1), **grid), np.zeros((3, 1), int), {}, {2: ended}, {2: last}, 2, None, reward)


VALUES = np.array([[0.1], [0.2], [0.4], [9.0]])


def test_advantages_and_returns_by_hand():
    advantages, returns = one_game().advantages(torch.tensor(VALUES, requires_grad=True), 0.9, 0.5)
    assert advantages[:, 0] == pytest.approx([0.81 * (0.4 + 0.25 * 0.6) - 0.1, -0.9 - 0.2, 0.6])
    assert returns[:, 0] == pytest.approx([0.81 * (0.4 + 0.25 * 0.6), -0.9, 1])
    with pytest.raises(InputError, match=r"shape \(4, 1\)"):
        one_game().advantages(VALUES[:3], 0.9, 0.5)


def without_endings(seats, turns):
    blank = Moments(*np.zeros((len(Moments._fields), len(seats), 1), np.float32))
    moments = blank._replace(player=np.array([seats]).T, turn=np.array([turns]).T)
    return Rollout(moments, np.zeros((len(seats) - 1, 1), int), {}, {}, {}, 2)


def test_steps_within_a_turn_are_not_discounted_and_a_seats_last_decision_teaches_nothing():
    found, _ = without_endings([0, 0, 1, 0], [0, 0, 1, 2]).advantages(VALUES, 0.9, 0.5)
    second = 0.81 * 9 - 0.2
    assert found[:, 0] == pytest.approx([0.2 - 0.1 + second, second, 0])


def test_only_a_seats_own_idle_steps_cost():
    # Seat 0 offers twice and seat 1 answers twice, all in turn 0.
    rollout = without_endings([0, 1, 0, 1, 0, 1, 0], [0, 0, 0, 0, 0, 1, 2])
    assert rollout.advantages(np.zeros(7), 1, 1, step_cost=1)[0][:, 0].tolist() == [-2, 0, -1, 0, 0, 0]
    assert rollout.with_step_cost(1).advantages(np.zeros(7), 1, 1)[0][:, 0].tolist() == [-2, 0, -1, 0, 0, 0]
    assert not rollout.advantages(np.zeros(7), 1, 1)[0].any()


def test_a_truncation_is_no_draw():
    game = one_game(truncated=True)
    assert game.advantages(VALUES, 1, 0)[1][:, 0] == pytest.approx([0.4, 0.2, 0.4])
    assert game.advantages(VALUES, 1, 0, final_values={2: np.array([[0.7, -0.3]])})[1][:, 0] == pytest.approx(
        [0.4, -0.3, 0.7]
    )


def test_progress_and_an_own_reward_are_paid_to_the_decision_before_them():
    # Seat 0 stands at -3, then at -2.5, and ends at -1. Seat 1 goes from -4 to -3.75.
    game = one_game(progress=[-3, -4, -2.5, 0, -1, -3.75], reward=lambda new: 10.0 * new.turns)
    assert game.transitions.reward.tolist() == [0.5 + 20, 0.25 + 10 - 1, 1.5 + 1]
    assert game.advantages(0 * VALUES, 1, 1)[1][:, 0].tolist() == [20.5 + 2.5, 9.25, 2.5]
    assert game.advantages(0 * VALUES, 1, 1, shaped=False)[1][:, 0].tolist() == [1, -1, 1]


def test_a_potential_changes_no_total_but_that_of_the_start():
    advantages, _ = one_game(potential=[0.3, -0.2, 0.6, 0, 5, 5]).advantages(0 * VALUES, 1, 1)
    assert advantages[:, 0] == pytest.approx([1 - 0.3, -1 + 0.2, 1 - 0.6])


@pytest.mark.parametrize(("by_round", "exponent"), [(True, 1), (False, 3)])
def test_a_round_of_three_seats_is_discounted_once_by_round_and_the_outlook_never(by_round, exponent):
    settings = {"ppo.gamma": 0.5, "ppo.gae_lambda": 0.8, "ppo.by_round": by_round, "ppo.outlook_weight": 2.0}
    settings |= {"options.max_offers": 0, "opponents": "passive", "shaping.progress": 0.0, "exploration.noise": 0.0}
    trainer = trainer_for(
        "opus3", preset="assisted", **settings, **{"ppo.games": 1, "ppo.skip_forced": False, "ppo.step_cost": 0.0}
    )
    for each in trainer.network.values.parameters():
        each.data.zero_()  # so that both values are 0 after the rollout
    rollout = played_by(trainer, 2)
    assert np.diff(rollout.moments.turn[:, 0]).tolist() == [3, 3]
    rollout.extras |= {"value": np.float32([[0.1], [0.4]]), "outlook": np.float32([[0.3], [0.5]])}
    (batch,) = experience_of(trainer, rollout).minibatches(2)
    order, gamma, trace = batch.extras["value"].argsort(), 0.5**exponent, 0.8**exponent
    returns, outlook = np.array([gamma * (0.4 - trace * 0.4), 0]), np.array([0.5 - trace * 0.5, 0])
    assert batch.returns[order].numpy() == pytest.approx(returns, abs=1e-6)
    assert batch.outlook[order].numpy() == pytest.approx(outlook, abs=1e-6)
    assert batch.advantage[order].numpy() == pytest.approx(returns - [0.1, 0.4] + 2 * (outlook - [0.3, 0.5]), abs=1e-6)
