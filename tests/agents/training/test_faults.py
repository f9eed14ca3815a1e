"""Training loses no work, and gives no wrong result in silence."""

import errno
import random
import shutil
import signal

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from sb3_contrib import MaskablePPO
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from alchemy_agents import make_agent, train
from alchemy_agents.core.storage import working_in
from alchemy_env import InputError, duel_v0
from support import TESTS, TINY_RUN, alchemy, as_flags, small_env


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "duel"
    train(
        "duel",
        folder,
        settings=TINY_RUN | {"seed": np.int64(1), "ppo.hidden": np.array([64]), "ppo.gamma": np.float32(0.5)},
    )
    return folder


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def zero_the_middle(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 4096] = bytes(4096)
    path.write_bytes(data)


def test_divergence_stops_the_run_and_keeps_the_last_sound_checkpoint(tmp_path, capsys):
    settings = TINY_RUN | {"ppo.final_learning_rate": 1e13, "ppo.hold_learning_rate": 0.0, "checkpoint_seconds": 0.0}
    assert alchemy("train", "duel", "--out", tmp_path, *as_flags(settings)) == 1
    assert "diverged after 256 steps" in capsys.readouterr().err
    assert max(each.abs().max() for each in make_agent(tmp_path, small_env("duel")).weights().values()) < 10


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("checkpoint.pt", zero_the_middle),
        ("checkpoint.pt", lambda path: path.write_bytes(b"")),
        ("run.json", lambda path: path.write_text('{"format": 2}')),
        ("config.toml", lambda path: path.write_text(path.read_text().partition("[shaping]")[0])),
    ],
)
def test_a_damaged_file_is_named_and_nothing_is_written(run, name, damage):
    damage(run / name)
    before = contents(run)
    with pytest.raises(InputError, match=name):
        train("duel", run, settings={"steps": 1280}, resume=True)
    assert contents(run) == before


@pytest.mark.parametrize("name", ["metrics.csv", "weights.safetensors", "results.json", "model.zip"])
def test_a_file_that_the_checkpoint_implies_is_rebuilt(run, name):
    (run / name).write_bytes(b"")
    train("duel", run, settings={"steps": 1280}, resume=True)
    assert (run / name).stat().st_size > 0
    assert pd.read_csv(run / "metrics.csv")["steps"].tolist() == [256, 512, 768, 1024, 1280]


def test_damaged_or_diverged_weights_are_refused(run):
    (run / "edited").write_bytes((run / "weights.safetensors").read_bytes().replace(b'shaping\\": 0', b'shaping\\": 9'))
    with pytest.raises(InputError, match="checksum"):
        make_agent(run / "edited", small_env("duel"))
    zero_the_middle(run / "weights.safetensors")
    with pytest.raises(InputError, match="checksum"):
        make_agent(run, small_env("duel"))
    released = TESTS / "data/format1/run/weights.safetensors"
    with safe_open(released, "pt") as file:
        save_file({name: each * np.nan for name, each in load_file(released).items()}, run / "nan", file.metadata())
    with pytest.raises(InputError, match="diverged"):
        make_agent(run / "nan", small_env("duel"))


def test_a_full_disk_names_the_file_and_keeps_the_checkpoint(run):
    resource, before = pytest.importorskip("resource"), (run / "checkpoint.pt").read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) - 1000, limits[1]))
    try:
        with pytest.raises(InputError, match=r"checkpoint\.pt"):
            train("duel", run, settings={"steps": 1280}, resume=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (run / "checkpoint.pt").read_bytes() == before


def test_a_run_against_a_relative_folder_resumes_from_anywhere(run, monkeypatch):
    monkeypatch.chdir(run.parent)
    train("duel", "second", settings=TINY_RUN | {"opponents": "run", "evaluation.opponents": ["mcts:2+run@1"]})
    monkeypatch.chdir(run)
    assert len(train("duel", "../second", settings={"steps": 1280}, resume=True)) == 1


def test_training_leaves_the_global_generators_alone(tmp_path):
    def states():
        return random.getstate(), repr(np.random.get_state()), torch.get_rng_state().tolist()  # noqa: NPY002

    before = states()
    train("duel", tmp_path, settings=TINY_RUN | {"opponents": "league"})
    MaskablePPO.load(tmp_path / "model.zip")
    assert states() == before


def test_a_huge_rollout_is_refused_before_any_work(tmp_path):
    with pytest.raises(InputError, match="the limit is 4 GiB"):
        train("duel", tmp_path / "run", settings={"ppo.games": 65536, "ppo.rollout_steps": 65536})
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", ["ppo", "ppo-v0"])
def test_an_exported_duel_policy_holds_for_any_number_of_rows(name):
    games = duel_v0.batch(500)
    observations, policy = torch.from_numpy(games.reset(seed=0).observation), make_agent(name, games).policy
    traced = torch.export.export(policy, (observations[:3],), dynamic_shapes=[{0: torch.export.Dim("rows")}]).module()
    for rows in (5, 500):
        torch.testing.assert_close(traced(observations[:rows]), policy(observations[:rows]), atol=1e-4, rtol=1e-4)


def test_a_run_that_is_stopped_between_its_first_files_can_be_begun_again(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        # The handler itself, since a suite that was started in the background ignores the signal.
        patch.setattr("platform.python_version", lambda: signal.default_int_handler(signal.SIGINT, None))
        train("duel", tmp_path, settings=TINY_RUN)
    assert (tmp_path / "config.toml").exists()
    assert len(train("duel", tmp_path, settings=TINY_RUN)) == 3
    with pytest.raises(InputError, match="not empty"):
        train("duel", tmp_path, settings=TINY_RUN)


def test_an_open_tensorboard_follows_a_resumed_run(run):
    board = EventAccumulator(str(run / "tensorboard")).Reload()
    for steps in (1280, 1536):
        train("duel", run, settings={"steps": steps}, resume=True)
    assert [event.step for event in board.Reload().Scalars("entropy")] == list(range(256, 1537, 256))


def test_a_disk_without_locks_still_keeps_a_second_process_out(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", refuse)
    with working_in(tmp_path), pytest.raises(InputError, match="in use by another process"):
        train("duel", tmp_path, settings=TINY_RUN)
    assert len(train("duel", tmp_path, settings=TINY_RUN)) == 3


def test_weights_of_another_program_are_refused_with_the_way_to_use_them(tmp_path):
    save_file({"weight": torch.zeros(3)}, tmp_path / "theirs.safetensors")
    with pytest.raises(InputError, match=r"theirs\.safetensors: Alchemy did not write it.*save_agent"):
        make_agent(tmp_path / "theirs.safetensors", small_env("duel"))


@pytest.mark.parametrize("name", ["ppo", "greedy", "engine", "mcts"])
def test_a_run_with_a_built_in_agents_name_is_not_taken_for_it(run, name, monkeypatch):
    monkeypatch.chdir(run.rename(run.with_name(name)).parent)
    with pytest.raises(InputError, match=f"write ./{name}"):
        make_agent(name, small_env("duel"))
    assert make_agent(f"./{name}", small_env("duel")).trained_for["steps"] == 1024
