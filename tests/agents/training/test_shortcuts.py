"""The quick ways give what the plain ones do."""

import copy

import numpy as np
import pytest
import torch

from alchemy_agents import make_agent
from alchemy_agents.games.duel.policy import CardEncoder
from alchemy_agents.learners.experience import predict_last_views
from alchemy_agents.learners.log_probs import log_prob_and_entropy
from alchemy_agents.networks.contract import Output
from alchemy_agents.networks.probabilities import masked_softmax, sample_actions
from alchemy_agents.training.origin import new_actor
from alchemy_agents.training.settings import load_config
from alchemy_env import InputError, duel_v0, make_game, opus_v0, sample_legal
from support import played_by, trainer_for


def test_compiled_odds_and_draws_are_those_of_torch_and_numpy():
    rng = np.random.default_rng(0)
    logits, masks = 9 * rng.standard_normal((500, 140), np.float32), rng.random((500, 140)) < 0.2
    masks[:, 7] = True
    expected = Output(torch.from_numpy(logits), None).log_probs(torch.from_numpy(masks)).exp().numpy()
    odds = masked_softmax(logits, masks).probabilities
    assert odds == pytest.approx(expected, abs=1e-6)
    odds[0] = 0
    totals = odds.cumsum(axis=1)
    draws = np.random.default_rng(1).random((500, 1), np.float32) * np.float32(0.999999) * totals[:, -1:]
    assert (sample_actions(odds, np.random.default_rng(1)) == (totals > draws).argmax(axis=1)).all()


@pytest.mark.parametrize("energy", ["take", "ask"])
def test_duels_compiled_encoder_is_the_torch_one(energy):
    games, rng = duel_v0.batch(64, optional_energy=energy), np.random.default_rng(0)
    step = games.reset(seed=0)
    encoder = CardEncoder(games.game)
    for _ in range(150):
        step = games.step(sample_legal(step.action_mask, rng))
        assert (encoder.on_arrays(step.observation) == encoder(torch.tensor(step.observation).float()).numpy()).all()
    with pytest.raises(InputError, match="Duel's observations"):
        encoder.on_arrays(np.full_like(step.observation, 100))


@pytest.mark.parametrize("env", [duel_v0.env, opus_v0.env])
def test_a_single_decision_is_the_batched_one_also_after_the_weights_change(env):
    (env := env()).reset(seed=0)
    quick = make_agent("ppo-v1", env, 3)
    quick.act(env)
    quick = copy.deepcopy(quick)
    for _ in range(2):
        plain = copy.deepcopy(quick)
        for _ in range(50):
            action = quick.act(env)
            assert action == plain.choose(plain.request_for(env))[0]
            env.step(action)
        for weight in quick.policy.parameters():
            weight.data.mul_(-1)


def test_hooks_see_a_single_decision():
    (env := duel_v0.env()).reset(seed=0)
    agent, seen = make_agent("ppo-v1", env), []
    agent.policy.network.layers[0].register_forward_hook(lambda *given: seen.append(given[-1].shape))
    agent.act(env)
    assert [shape[0] for shape in seen] == [1]


@pytest.mark.parametrize("order", [1, 2])
def test_the_loss_over_legal_actions_alone_has_the_values_and_derivatives_of_the_whole_softmax(order):
    generator = torch.Generator().manual_seed(0)
    logits, masks = 5 * torch.randn(50, 20, generator=generator), torch.rand(50, 20, generator=generator) < 0.3
    logits[:, 3], masks[:, 7], slopes = -2000, True, torch.randn(2, 50, generator=generator)
    found = []
    for given in (logits.clone().requires_grad_(), logits.double().requires_grad_()):  # doubles take torch's way
        both = torch.stack(log_prob_and_entropy(Output(given, given[:, 0]), masks, torch.full((50,), 7)))
        loss = (both * slopes).sum()
        (loss if order == 1 else torch.autograd.grad(loss, given, create_graph=True)[0].square().sum()).backward()
        found.append((both.float(), given.grad.float()))
    torch.testing.assert_close(*found, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("memory", [False, True])
def test_last_views_that_are_valued_together_get_what_each_step_alone_would(memory):
    settings = {"options.max_turns": 5, "precision": "float32", "network_settings.memory": memory}
    trainer = trainer_for("duel", **settings)
    if memory:
        trainer.network.gru_gain.data.fill_(1)
    rollout = played_by(trainer, 45)
    together = predict_last_views(trainer.learner, rollout)
    assert len(together) > 2
    for step, values in together.items():
        alone = copy.copy(rollout)
        alone.endings = {step: rollout.endings[step]}
        assert predict_last_views(trainer.learner, alone)[step] == pytest.approx(values, abs=1e-5)


def test_the_tables_of_opuss_default_run_share_one_call_of_the_encoder():
    games, calls = [make_game("opus", max_rounds=rounds) for rounds in (60, 100)], []
    actor = new_actor(load_config("opus"), games[0])
    seen = opus_v0.batch(4).reset(seed=0).observation
    expected, encode = torch.cat([actor.encode(seen[:2], games[0]), actor.encode(seen[2:], games[1])]), actor.encode
    actor.encode = lambda *given: calls.append(given) or encode(*given)
    assert torch.equal(actor.encode_variants(seen, games, np.array([0, 0, 1, 1])), expected)
    assert len(calls) == 1
