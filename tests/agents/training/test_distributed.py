"""Training in several processes, and the signals that stop it."""

import shlex
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import loky
import numpy as np
import pandas as pd
import psutil
import pytest
import torch
import torch.distributed as dist

from alchemy_agents import PPO, AgentError, train
from alchemy_agents.learners.experience import Experience
from alchemy_agents.training.curves import curve_opponents_of
from alchemy_agents.training.optimizers import Muon
from alchemy_agents.training.processes import GlooGroup, started
from alchemy_agents.training.settings import load_config
from alchemy_env import make_game
from loopback import on_loopback_only
from support import OWN_RUN, TINY_RUN, as_flags, experience_of, played_by, trainer_for

SMALL = {"threads": 2, "ppo.games": 256, "ppo.minibatch": 1024, "ppo.learning_rate": 0.006, "evaluation.games": 200}
ENDLESS = TINY_RUN | {"steps": 10**9, "checkpoint_seconds": 10**6, "keep_every": 0}


def in_two_ranks(work):
    """What `work` returns in each of two threads, which are given their ends of a real group."""
    store = dist.HashStore()
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(work, [GlooGroup(store, rank, 2, children=()) for rank in range(2)]))


def test_two_processes_learn_and_a_seed_repeats_them(tmp_path):
    settings = SMALL | {
        "preset": "assisted",
        "steps": 30 * 8192,
        "evaluation.curve_points": 1,
        "evaluation.opponents": ["random"],
    }
    seen = []

    def note(network, _row):
        seen.append(network.logits.weight.detach().clone())

    results = train("duel", tmp_path / "run", settings=settings, callback=note)
    metrics = pd.read_csv(tmp_path / "run" / "metrics.csv")
    assert results["win_rate"][0] > 0.9
    assert metrics["steps"].tolist() == metrics["positions"].tolist() == list(range(8192, 31 * 8192, 8192))
    assert metrics[["win_rate/random", "win_rate/greedy"]].iloc[-1].notna().all()

    with started(load_config("duel", None, settings)) as again:
        assert (again.group.size, len(again.batches[0].rollouts.positions)) == (2, 128)
        for expected in seen[:3]:
            again.advance()
            assert torch.equal(again.network.logits.weight, expected)


def test_a_users_network_and_own_update_stay_in_step_and_a_ranks_error_is_told(tmp_path):
    class Net(torch.nn.Module):
        def __init__(self, game):
            super().__init__()
            self.layer = torch.nn.Linear(game.observation.size, len(game.action_names) + 1)

        def forward(self, observation):
            out = self.layer(observation / 10)
            return out[:, 1:], out[:, 0]

    class Curious(PPO):
        def __init__(self, context):
            super().__init__(context)
            self.guess = torch.zeros((), requires_grad=True)
            self.second = torch.optim.SGD([self.guess], lr=1)

        def learn(self, rollout, progress):
            if progress == 0.75 and self.group.rank == 1:
                raise ValueError("only here")
            metrics = super().learn(rollout, progress)
            self.second.zero_grad()
            (-self.guess * (1 + 2 * self.group.rank)).backward()
            self.second.step()
            first, second = self.group.gather(self.network.layer.weight.detach())
            return metrics | {"guess": self.guess, "gap": (first - second).abs().max()}

    settings = OWN_RUN | {"threads": 2, "network": Net, "learner": Curious, "checkpoint_seconds": 0}
    with pytest.raises(AgentError, match="ValueError: only here"):
        train("duel", tmp_path, settings=settings | {"opponents": {"self": 1, "league": 1}})
    metrics = pd.read_csv(tmp_path / "metrics.csv")
    assert metrics[["guess", "gap"]].to_numpy().tolist() == [[2, 0], [4, 0], [6, 0]]


def test_a_rank_that_dies_ends_the_run_and_the_checkpoint_resumes(tmp_path):
    def kill_the_other(_network, _row):
        (other,) = (each for each in psutil.Process().children() if "training.processes" in " ".join(each.cmdline()))
        other.kill()

    settings = SMALL | {"preset": "assisted", "ppo.games": 16, "steps": 1024, "checkpoint_seconds": 0}
    settings |= {"evaluation.curve_points": 0, "evaluation.opponents": [], "ppo.rollout_steps": 32}
    with pytest.raises(AgentError, match="processes has died"):
        train("opus", tmp_path, settings=settings, callback=kill_the_other)
    train("opus", tmp_path, settings={"threads": 1}, resume=True)
    assert pd.read_csv(tmp_path / "metrics.csv")["steps"].tolist() == [512, 1024]


def wait_for_an_update(folder, *processes):
    """Until TensorBoard's log has more than its header, which no checkpoint has to be written for."""
    while not any(file.stat().st_size > 200 for file in folder.glob("tensorboard/*")):
        assert all(process.poll() is None for process in processes)
        time.sleep(0.05)


def test_a_sigterm_to_every_process_saves_the_checkpoint_even_in_a_script_with_no_main_guard(tmp_path):
    (tmp_path / "job.py").write_text(
        f"from alchemy_agents import train\ntrain('duel', 'run', settings={ENDLESS | {'threads': 2}})"
    )
    with subprocess.Popen([sys.executable, "job.py"], cwd=tmp_path) as process:
        wait_for_an_update(tmp_path / "run", process)
        (other,) = psutil.Process(process.pid).children()
        for each in (other, process, process):
            each.terminate()
    assert process.returncode == -signal.SIGTERM
    assert torch.load(tmp_path / "run" / "checkpoint.pt")["steps"] > 0
    assert not psutil.wait_procs([other], timeout=30)[1] or other.status() == psutil.STATUS_ZOMBIE


def test_a_signal_that_the_program_handles_saves_a_checkpoint_first_and_training_goes_on(tmp_path):
    saved = []
    before = signal.signal(signal.SIGUSR1, lambda *_: saved.append(torch.load(tmp_path / "checkpoint.pt")["steps"]))

    def warn(_network, row):
        if row["steps"] == 512:
            signal.raise_signal(signal.SIGUSR1)

    try:
        train("duel", tmp_path, settings=ENDLESS | {"steps": 1024, "evaluation.opponents": []}, callback=warn)
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert (saved, torch.load(tmp_path / "checkpoint.pt")["steps"]) == ([512], 1024)


def test_two_nodes_of_torchrun_share_one_run(tmp_path):
    launch = "-m torch.distributed.run --nnodes 2 --master-addr 127.0.0.1 --local-addr 127.0.0.1 --node-rank"
    command = shlex.join(["-m", "alchemy_agents", "train", "duel", "--out", "run", *as_flags(TINY_RUN)])
    python = f"GLOO_SOCKET_IFNAME=lo {shlex.quote(sys.executable)}"
    first, second = (f"(mkdir {rank}; cd {rank}; {python} {launch} {rank} {command} >said)" for rank in "01")
    both = on_loopback_only(["sh", "-c", f"{first} & {second} && wait $!"])
    subprocess.run(both, cwd=tmp_path, check=True, timeout=300)
    assert "The run is in run" in (tmp_path / "0" / "said").read_text()
    assert [(file.name, file.read_text()) for file in (tmp_path / "1").iterdir()] == [("said", "")]
    assert load_config("duel", tmp_path / "0/run/config.toml").threads == 2
    assert pd.read_csv(tmp_path / "0/run/metrics.csv")["steps"].tolist() == [256, 512, 768, 1024]


def test_a_parameter_gets_the_mean_gradient_and_none_if_no_rank_used_it():
    def work(group):
        shared, of_one, unused = parameters = [torch.zeros(2, requires_grad=True) for _ in range(3)]
        (shared * (1 + 4 * group.rank) + (8 * of_one if group.rank else 0)).sum().backward()
        group.average_gradients(torch.optim.SGD(parameters))
        return shared.grad.tolist(), of_one.grad.tolist(), unused.grad

    assert in_two_ranks(work) == [([3, 3], [4, 4], None)] * 2


@pytest.mark.parametrize("kind", ["sgd", "lbfgs", "muon"])
@pytest.mark.parametrize("by_keyword", [False, True])
def test_a_step_with_a_closure_is_that_of_one_process_on_the_whole_loss(kind, by_keyword):
    inputs = torch.randn(2, 8, 3, generator=torch.Generator().manual_seed(0))
    torch.optim.Adam([torch.zeros(1)])  # from now on Adam's step runs the hooks too, inside Muon's

    def stepped(rows, with_closure=True):
        matrix, bias = (torch.eye(3) / 2).requires_grad_(), torch.zeros(3, requires_grad=True)
        optimizer = {
            "sgd": lambda: torch.optim.SGD([bias, matrix], lr=0.1),
            "lbfgs": lambda: torch.optim.LBFGS([bias, matrix], max_iter=3, line_search_fn="strong_wolfe"),
            "muon": lambda: Muon([{"params": [bias]}, {"params": [matrix]}], lr=0.1),
        }[kind]()

        def closure():
            optimizer.zero_grad()
            (loss := (rows @ matrix + bias - 1).square().mean()).backward()
            return loss

        for _ in range(2):
            if with_closure:
                loss = optimizer.step(closure=closure) if by_keyword else optimizer.step(closure)
            else:
                loss = closure()
                optimizer.step()
        return matrix.detach(), bias.detach(), loss.detach()

    both_ready = threading.Barrier(2)

    def work(group):
        with group.averaging():
            both_ready.wait()  # torch's hooks are global, and must not come or go during the other thread's step
            found = stepped(inputs[group.rank])
            both_ready.wait()
        return found

    whole = stepped(inputs, with_closure=kind == "lbfgs")
    torch.testing.assert_close(in_two_ranks(work), [whole, whole], atol=1e-4, rtol=1e-4)


def test_a_learner_that_goes_round_the_optimiser_is_warned_and_one_with_a_closure_is_not(tmp_path):
    class Own(PPO):
        def descend_gradient(self, loss):
            if self.current_stage.progress < 0.75:
                self.optimizer.step(lambda: self.optimizer.zero_grad() or loss.backward())
                return
            parameters = list(self.network.parameters())
            for parameter, gradient in zip(parameters, torch.autograd.grad(loss, parameters), strict=True):
                parameter.data -= gradient

    warned, settings = [], TINY_RUN | {"threads": 2, "learner": Own, "evaluation.opponents": []}
    with pytest.warns(UserWarning, match="different weights") as caught:
        train("duel", tmp_path, settings=settings, callback=lambda *_: warned.append(len(caught)))
    assert np.diff(warned).tolist() == [0, 0, 1]


def test_the_groups_sum_of_a_loss_is_a_number_for_the_metrics():
    def work(group):
        return group.sum(torch.ones((), requires_grad=True) * (1 + group.rank))

    assert [(isinstance(each, float), each) for each in in_two_ranks(work)] == [(True, 3)] * 2


def test_ranks_that_are_out_of_step_are_told_so():
    def work(group):
        with pytest.raises(AgentError, match="different numbers of steps"):
            group.sum(np.zeros(1 + group.rank))
        return group.least(5 - group.rank)

    assert in_two_ranks(work) == [4, 4]


def test_two_shares_have_the_gradient_of_their_whole_minibatch():
    trainers = [trainer_for("duel", precision="float32") for _ in range(3)]
    rollout, *_ = [played_by(each, 16) for each in trainers]
    advantages, returns = trainers[0].learner.estimate_advantages(rollout)

    def gradient(learner, experience):
        (batch,) = experience.minibatches(10**6)
        learner.minibatch_loss(batch, 0.01)["loss"].backward()
        learner.group.average_gradients(learner.optimizer)
        return learner.network.logits.weight.grad

    def work(group):
        learner, own = trainers[1 + group.rank].learner, np.s_[:, group.rank :: 2]
        moments = type(rollout.moments)(*(part[own] for part in rollout.moments))
        extras = {name: each[own] for name, each in rollout.extras.items()}
        learner.group, share = group, type(rollout)(moments, rollout.actions[own], extras, {}, {}, 2)
        return gradient(learner, Experience(learner, share, advantages[own], returns[own]))

    whole = gradient(trainers[0].learner, experience_of(trainers[0], rollout))
    torch.testing.assert_close(in_two_ranks(work), [whole, whole])


def test_the_default_takes_the_cores_that_pay(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")
    assert load_config("duel").threads == load_config("opus").threads == loky.cpu_count()
    for settings in ({"steps": 100_000}, {"preset": "value"}, {"opponents": "league"}, {"network": "mine:Net"}):
        assert load_config("duel", None, settings).threads == 1
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert load_config("duel").threads == 1


def test_each_opponent_of_the_curve_is_played_by_one_rank():
    config = load_config("duel", None, {"evaluation.curve_opponents": ["random", "ppo-v0", "greedy", "runs/mine"]})
    shares = [curve_opponents_of(config, make_game("duel"), rank, 2) for rank in range(2)]
    assert shares == [["random", "greedy", "runs/mine"], ["ppo-v0"]]
