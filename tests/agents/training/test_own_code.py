"""A researcher's own network and learner."""

import json
import signal
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import save_file
from sb3_contrib import MaskablePPO

from alchemy_agents import AgentError, evaluate, make_agent, train
from alchemy_agents.networks.history import kept_weights
from alchemy_agents.networks.weights import read_weights
from alchemy_agents.studies.sweep import sweep
from alchemy_env import InputError
from support import OWN_RUN, advance, alchemy, as_flags, small_env

MODULE = """
import sys
import torch
from alchemy_agents import PPO, Learner, Network

calls = {"encoded": 0}

class Net(torch.nn.Module):
    def __init__(self, game, width=8):
        super().__init__()
        self.body = torch.nn.Linear(8, width)
        self.heads = self.n_heads = self.agents = 2  # no members of Network, whatever their names
        self.head = torch.nn.Linear(width, len(game.action_names) + 1)

    def encoder(self, game):
        def encode(observation):
            calls["encoded"] += len(observation)
            return observation[:, game.observation.slices["inventories"]] / 6
        return encode

    def forward(self, inputs):
        out = self.head(self.body(inputs).relu())
        return out[:, 1:], out[:, 0]

class Column(Net):
    def forward(self, inputs):
        logits, value = super().forward(inputs)
        return logits, value[:, None]

class OneOutput(Net):
    def forward(self, inputs):
        return super().forward(inputs)[0]

class Quits(Net):
    def forward(self, inputs):
        sys.exit(0)

class Outcomes(Learner):
    def __init__(self, context, scale=1.0):
        super().__init__(context)
        self.scale, self.updates = scale, 0

    def learn(self, rollout, progress):
        new = rollout.transitions
        _, values = self.actor(torch.from_numpy(new.observation))
        loss = self.scale * (values - torch.from_numpy(new.reward)).square().mean()
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.updates += 1
        return {"loss": loss, "updates": self.updates}

    def state_dict(self):
        return {"updates": self.updates}

    def load_state_dict(self, state):
        self.updates = state["updates"]

class Cheats(Outcomes):
    def act(self, decisions):
        return decisions.action_mask.argmin(axis=1)

class Undecided(Net):
    allows_bfloat16 = "yes"

class Forgetful(Net):
    def forward(self, inputs):
        return *super().forward(inputs), inputs

class Blind(Net):
    def critic(self, full_state):
        return full_state[:, 0]

class Hidden(Network):
    def __init__(self, game):
        super().__init__()
        self.critic = torch.nn.Linear(1, 1)

class Headless(Net):
    def __init__(self, game):
        super().__init__(game)
        self.heads = self.head, 1

class Mistyped(PPO):
    full_state = 'yes'

from alchemy_agents.learners.alphazero import AlphaZero

class Unheard(AlphaZero):
    def extra_loss(self, batch, output):
        return output.value.mean()

def not_a_class(game):
    open("called", "w")
"""
OWN = OWN_RUN | {"network": "mine:Net"}


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(MODULE)
    monkeypatch.chdir(tmp_path)
    yield
    sys.modules.pop("mine", None)


def test_an_encoder_runs_once_a_step_and_the_model_takes_raw_observations():
    counts = []
    settings = OWN | {"ppo.epochs": 3, "network_settings": {"width": 5}, "options.max_turns": 200, "optimizer": "muon"}
    settings |= {"keep_every": 0}  # saving encodes a few positions too
    train("duel", "run", settings=settings, callback=lambda *_: counts.append(sys.modules["mine"].calls["encoded"]))
    # 256 steps, and two looks at the 16 positions after them.
    assert np.diff(counts).tolist() == [256 + 2 * 16] * 3

    about, tensors = read_weights("run")
    assert (about["network"], about["network_settings"], about["game"]) == ("mine:Net", {"width": 5}, "duel_v0")
    assert (about["trained_for"]["steps"], tensors["body.weight"].shape) == (1024, (5, 8))
    env, model = advance(small_env("duel"), 9), MaskablePPO.load("run/model.zip")
    seen = env.last()[0]
    action, _ = model.predict(seen["observation"], action_masks=seen["action_mask"], deterministic=True)
    assert action == make_agent("run", env).act(env)


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("network=mine:Column", "values of shape (1,); it returned [(1, 44), (1, 1)]"),
        ("network=mine:OneOutput", "logits of shape (1, 44)"),
        ("network=mine:Quits", "sys.exit(0) ("),
        ("network=mine:not_a_class", "must be a subclass"),
        ("network=mine:Nett", "Nett"),
        ("network=slot", "did you mean 'slots'"),
        ("network_settings.depth=3", "depth"),
        ("learner=mine:Net", "Learner"),
        ("network=mine:Undecided", "allows_bfloat16 must be True or False"),
        ("network=mine:Forgetful", "A state needs initial_state(self, rows)"),
        ("network=mine:Blind", "def critic(self, observation, full_state)"),
        ("network=mine:Hidden", "rename the layer"),
        ("network=mine:Headless", "heads must be a list of its own layers"),
        ("learner=mine:Mistyped", "full_state must be a bool"),
        ("learner=mine:Unheard", "only a subclass of PPO"),
    ],
)
def test_a_wrong_class_is_one_line_before_any_work(setting, said, tmp_path, capsys):
    assert alchemy("train", "duel", "--out", "run", *as_flags(OWN), "--set", setting) > 0
    (line,) = capsys.readouterr().err.splitlines()
    assert said in line
    assert not {"run", "called"} & {path.name for path in tmp_path.iterdir()}


def test_weights_never_run_code(tmp_path, monkeypatch):
    train("duel", "run", settings=OWN)
    about, tensors = read_weights("run")
    save_file(tensors, "odd.safetensors", {"alchemy": json.dumps(about | {"network": "mine:not_a_class"})})
    with pytest.raises(InputError, match="must be a subclass"):
        make_agent("odd.safetensors", small_env("duel"))
    assert not (tmp_path / "called").exists()

    del sys.modules["mine"]
    (tmp_path / "mine.py").rename(tmp_path / "run" / "mine.py")
    monkeypatch.chdir("run")
    with pytest.raises(InputError, match="inside the run folder"):
        make_agent(".", small_env("duel"))
    assert "mine" not in sys.modules


def test_a_class_that_cannot_be_imported_trains_plays_and_sweeps_on_a_worker():
    class Local(torch.nn.Module):
        def __init__(self, game):
            super().__init__()
            self.layer = torch.nn.Linear(game.observation.size, len(game.action_names))

        def forward(self, observation):
            logits = self.layer(observation / 100)
            return logits, logits.mean(dim=1)

    result = sweep("duel", {"network": [Local, "mine:Net"]}, [0], settings=OWN_RUN, out="sweep", workers=1)
    assert result.runs["setting"].unique().tolist() == ["network=Local", "network=mine:Net"]
    assert isinstance(make_agent("sweep/setting0-seed0", small_env("duel")).policy.network, Local)
    assert evaluate("duel", ["mcts:5+sweep/setting1-seed0@1", "random"], 2).agents[0].endswith("seed0@1")


def test_a_learner_gets_a_folder_an_interrupt_and_a_resume():
    def interrupt(_config, row):
        if row["steps"] == 512:
            signal.raise_signal(signal.SIGINT)

    settings = OWN | {"learner": "mine:Outcomes", "learner_settings.scale": 0.5}
    with pytest.raises(KeyboardInterrupt):
        train("duel", "run", settings=settings, on_progress=interrupt)
    assert alchemy("train", "duel", "--out", "run", "--resume") == 0
    metrics = pd.read_csv("run/metrics.csv")
    assert metrics["updates"].tolist() == [1, 2, 3, 4]
    assert metrics["loss"].nunique() == 4
    with pytest.raises(AgentError, match="the learner mine:Cheats played illegally"):
        train("duel", "other", settings=OWN | {"learner": "mine:Cheats"})


def test_kept_weights_are_agents_and_a_callback_stops_the_run():
    seen = {}

    def callback(network, row):
        seen[row["steps"]] = network.body.weight.detach().clone()
        return row["steps"] < 1280

    train("duel", "run", settings=OWN | {"steps": 4096, "keep_every": 500}, callback=callback)
    assert (max(seen), list(kept_weights("run"))) == (1280, [512, 1024])
    env = small_env("duel")
    for name, steps in (("run@1", 512), ("run@512", 512), ("run@513", 1024), ("run@1_000", 1024), ("run", 1280)):
        assert torch.equal(make_agent(name, env).weights()["body.weight"], seen[steps])
    with pytest.raises(InputError, match="at 1024 steps"):
        make_agent("run@1025", env)
