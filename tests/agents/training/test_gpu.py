"""Training on a GPU, which `pretend_gpu` stands in for where there is none."""

import tomllib
from pathlib import Path

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO

from alchemy_agents import evaluate, make_agent, train
from alchemy_agents.training.learner import BUILT_IN_LEARNERS
from alchemy_env import AlchemyEnv, make_game
from pretend_gpu import PretendGpu
from support import ROOT, samples_in

SHORT = {"steps": 64, "ppo.games": 8, "ppo.rollout_steps": 4, "keep_every": 0}
SHORT |= {"evaluation.opponents": [], "evaluation.curve_points": 0}
LIMITS = {"duel": {"options.max_turns": 2}, "opus": {"options.max_rounds": 2}}
RUNS = {
    "ppo": ("duel", {}),
    "mmd": ("duel", {"learner": "mmd", "opponents": {"league": 1, "self": 1}}),
    "alphazero": ("duel", {"preset": "alphazero", "learner_settings.simulations": 2}),
    "value": ("duel", {"preset": "value"}),
    "duel assisted": ("duel", {"preset": "assisted", "imitation.share": 0.5}),
    "duel slots": ("duel", {"preset": "slots", "evaluation.curve_points": 1, "evaluation.curve_games": 2}),
    "duel further": ("duel", {"start_from": "ppo-v1"}),
    "duel memory and critic": ("duel", {"network_settings": {"memory": True, "critic": True}}),
    "opus": ("opus", {}),
    "opus with trading": ("opus", {"tables": [], "network_settings": {"memory": True, "critic": True}}),
    "opus blocking": ("opus", {"preset": "blocking", "options.max_rounds": 12}),
    "opus market": ("opus", {"preset": "market"}),
    "opus assisted": ("opus", {"preset": "assisted"}),
    "opus distil": ("opus", {"preset": "distil"}),
    "opus value": ("opus", {"preset": "value", "learner_settings.practice_games": 4}),
}
PAGES = [page for page in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))) if "_build" not in page.parts]
GPU = "cuda" if torch.cuda.is_available() else "mps"


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    """Every run that names no device goes there. It gives a function that says whether the device was used."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("alchemy_agents.training.devices._chosen", lambda name, _: name.replace("auto", GPU))
    if GPU == "cuda":
        torch.cuda.reset_accumulated_memory_stats(torch.zeros(1, device=GPU).device)
        yield lambda: torch.cuda.memory_stats()["allocation.all.allocated"] > 0
    else:
        with PretendGpu() as device:
            yield lambda: device.operations > 0


@pytest.mark.skipif(GPU == "cuda", reason="a real GPU stands in its place")
def test_the_pretend_gpu_enforces_torchs_rules(gpu):
    here, layer = torch.ones(2, 2), torch.nn.Linear(2, 2).to("mps")
    there = here.to("mps")
    there += 1
    assert (there[0].device.type, here.tolist()) == ("mps", [[1, 1], [1, 1]])
    layer(there * torch.tensor(2.0))[torch.tensor([0])].sum().backward()
    assert layer.weight.grad.cpu().numpy().tolist() == [[4, 4], [4, 4]]
    for wrong in (lambda: layer(here), lambda: here[there.long() - 1], lambda: torch.cat([here, there])):
        with pytest.raises(RuntimeError, match="same device"):
            wrong()
    for wrong in (there.numpy, lambda: np.asarray(there), layer.weight.grad.numpy, there.double):
        with pytest.raises(TypeError):
            wrong()


def test_every_learner_is_among_the_runs():
    assert BUILT_IN_LEARNERS.keys() <= RUNS.keys()


@pytest.mark.parametrize("run", RUNS)
def test_a_run_trains_resumes_and_plays(run, gpu, tmp_path):
    (game, settings), devices = RUNS[run], set()
    watch = {"callback": lambda network, _: devices.update(each.device.type for each in network.parameters())}
    train(game, "run", settings=SHORT | LIMITS[game] | settings, **watch)
    train(game, "run", settings={"steps": 96}, resume=True, **watch)
    assert devices == {GPU}

    env = AlchemyEnv(make_game(game, **read_options("run")))
    env.reset(seed=0)
    env.step(make_agent("run", env).act(env))
    if (tmp_path / "run" / "model.zip").exists():
        model, seen = MaskablePPO.load("run/model.zip", device="cpu"), env.last()[0]
        model.policy.to(GPU)
        env.step(int(model.predict(seen["observation"], action_masks=seen["action_mask"])[0]))


def test_a_large_network_goes_to_a_real_gpu_unasked_and_its_checkpoint_resumes_on_the_cpu(tmp_path):
    if GPU != "cuda":
        pytest.skip("it needs a real GPU")
    devices = []
    watch = {"callback": lambda network, _: devices.append(next(network.parameters()).device.type)}
    train("duel", tmp_path / "run", settings=SHORT | {"ppo.hidden": [1280, 512]}, **watch)
    train("duel", tmp_path / "run", settings={"steps": 96, "device": "cpu"}, resume=True, **watch)
    assert devices == ["cuda", "cuda", "cpu"]


def read_options(run):
    return tomllib.loads(Path(run, "config.toml").read_text())["options"]


@pytest.mark.parametrize(
    "page", [each for each in PAGES if "train(" in "".join(samples_in(each))], ids=lambda page: page.name
)
def test_the_manuals_samples_train_there(page, gpu, monkeypatch):
    def briefly(games, agents, _count, seed, **keywords):
        return evaluate(games, agents, 2 * len(agents), seed, **keywords)

    for module in ("evaluation.matches", "training.curves"):  # the runs' matches would take most of the time
        monkeypatch.setattr(f"alchemy_agents.{module}.evaluate", briefly)
    names = {}
    for sample in samples_in(page):
        exec(compile(sample, str(page), "exec"), names)
    assert gpu()
