"""Training on several cores."""

import os

import loky
import numpy as np
import pandas as pd
import psutil
import pytest
import torch

from alchemy_agents import AgentError, train
from alchemy_agents.learners.ppo.experience import Experience
from alchemy_agents.studies.sweep_plan import plan
from alchemy_agents.training.crew import Crew, Line
from alchemy_agents.training.settings import load_config
from alchemy_agents.training.shares import can_share, for_helpers, share_of
from alchemy_agents.training.train import started
from support import played_by, trainer_for

SMALL = {"threads": 2, "ppo.games": 256, "ppo.minibatch": 1024, "ppo.learning_rate": 0.006, "evaluation.games": 200}


def test_two_processes_learn_and_a_seed_repeats_them(tmp_path):
    settings = SMALL | {"steps": 30 * 8192, "evaluation.curve_points": 1, "evaluation.opponents": ["random"]}
    seen = []

    def note(network, _row):
        seen.append(network.logits.weight.detach().clone())

    results = train("duel", tmp_path / "run", settings=settings, callback=note)
    metrics = pd.read_csv(tmp_path / "run" / "metrics.csv")
    assert results["win_rate"][0] > 0.9
    assert metrics["steps"].tolist() == metrics["positions"].tolist() == list(range(8192, 31 * 8192, 8192))
    assert metrics[["win_rate/random", "win_rate/greedy"]].iloc[-1].notna().all()

    with started(load_config("duel", None, settings)) as again:
        assert (again.crew.size, len(again.tables[0].rollouts.positions)) == (2, 128)
        for expected in seen[:3]:
            again.advance()
            assert torch.equal(again.network.logits.weight, expected)


def test_a_helper_that_dies_ends_the_run_and_the_checkpoint_resumes(tmp_path):
    def kill_the_helper(_network, _row):
        (helper,) = (each for each in psutil.Process().children() if "helper" in "".join(each.cmdline()[-1:]))
        helper.kill()

    settings = SMALL | {"ppo.games": 16, "steps": 1024, "checkpoint_seconds": 0, "options.cards": "market"}
    settings |= {"evaluation.curve_points": 0, "evaluation.opponents": [], "ppo.rollout_steps": 32}
    with pytest.raises(AgentError, match="processes has died"):
        train("opus", tmp_path, settings=settings | {"exploration.noise": 1.0}, callback=kill_the_helper)
    train("opus", tmp_path, settings={"threads": 1}, resume=True)
    assert pd.read_csv(tmp_path / "metrics.csv")["steps"].tolist() == [512, 1024]


@pytest.fixture
def pair():
    (down_read, down_write), (up_read, up_write) = os.pipe(), os.pipe()
    with open(down_read, "rb") as a, open(down_write, "wb") as b, open(up_read, "rb") as c, open(up_write, "wb") as d:
        yield Crew(0, 2, [Line(c, b)]), Crew(1, 2, [Line(a, d)])


def test_the_leader_steps_by_the_mean_gradient_and_the_helper_gets_the_weights(pair):
    leader, helper = pair
    own, theirs = torch.nn.Linear(1, 1, bias=False), torch.nn.Linear(1, 1, bias=False)
    own.weight.data[:], own.weight.grad = 10.0, torch.ones(1, 1)
    helper.gather({"weight": np.full((1, 1), 5, np.float32)})
    leader.step(own, torch.optim.SGD(own.parameters(), lr=1).step)
    helper.hand_out_weights(theirs)
    assert own.weight.item() == theirs.weight.item() == 7


def test_two_shares_have_the_gradient_of_their_whole_minibatch(pair):
    trainer = trainer_for("duel", precision="float32")
    learner, rollout = trainer.learner, played_by(trainer, 16)
    experience = Experience(learner, rollout, None)
    is_early = np.arange(rollout.actions.size).reshape(rollout.actions.shape) < rollout.actions.size // 2
    (whole,), (first,), (second,) = (experience.minibatches(10**6, rows) for rows in (None, is_early, ~is_early))

    def gradient(crew, batch):
        learner.crew = crew
        return torch.autograd.grad(learner._loss(batch)["loss"], learner.network.logits.weight)[0]

    pair[1].gather(second.advantage.numpy())  # ahead of time, since both ends are in one thread
    shares = [gradient(crew, batch) for crew, batch in zip(pair, (first, second), strict=True)]
    torch.testing.assert_close(sum(shares) / 2, gradient(Crew(), whole))


def test_the_default_takes_the_cores_that_pay_and_a_sweep_one_for_each_run(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")
    assert load_config("duel").threads == load_config("opus").threads == loky.cpu_count()
    for settings in ({"steps": 100_000}, {"preset": "value"}, {"opponents": "league"}, {"network": "mine:Net"}):
        assert load_config("duel", None, settings).threads == 1
    assert not can_share(load_config("duel"), 3)
    configs = plan("duel", None, {"a": {}, "b": {"threads": 2}}, None).configs
    assert [each.threads for each in configs.values()] == [1, 2]
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert load_config("duel").threads == 1


def test_each_rival_of_the_curve_is_played_by_one_process():
    config = load_config("duel", None, {"evaluation.curve_opponents": ["random", "ppo-v0", "greedy"]})
    shares = share_of(config, 0, 2), share_of(for_helpers(config), 1, 2)
    assert [each.evaluation.curve_opponents for each in shares] == [("random", "ppo-v0"), ("greedy",)]
