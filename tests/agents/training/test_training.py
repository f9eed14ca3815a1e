import json
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import torch
from sb3_contrib import MaskablePPO
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from alchemy_agents import AlchemyVecEnv, evaluate, make_agent, train
from alchemy_agents.training.settings import load_config
from alchemy_env import InputError, duel_v0
from alchemy_env.formats.files import as_toml
from support import (
    ROOT,
    TINY_RUN,
    advance,
    alchemy,
    as_flags,
    both_games,
    experience_of,
    played_by,
    small_env,
    trainer_for,
)


@both_games
@pytest.mark.parametrize("opponents", ["self", "random"])
def test_each_seats_return_is_its_own_outcome(variant, opponents):
    plain = {"ppo.gamma": 1.0, "ppo.gae_lambda": 1.0, "ppo.games": 4, "ppo.rollout_steps": 1500, "shaping.weight": 0.0}
    plain |= {"shaping.progress": 0.0, "ppo.step_cost": 0.0, "ppo.skip_forced": False, "network": "mlp", "tables": []}
    trainer = trainer_for(variant, preset="assisted", opponents=opponents, **plain)
    rollout = played_by(trainer, 1500)
    rollout.extras["place"] = np.arange(rollout.actions.size).reshape(rollout.actions.shape)
    (batch,) = experience_of(trainer, rollout).minibatches(rollout.actions.size)
    returns = batch.returns[batch.extras["place"].argsort()].reshape(rollout.actions.shape).numpy()
    starts, seen = np.zeros(4, int), set()
    for now, endings in rollout.endings.items():
        for index, row in enumerate(endings.rows):
            expected = endings.returns[index]
            if endings.truncated[index]:
                views = rollout.last_moments[now].observation[index]
                expected = trainer.actor(torch.from_numpy(views))[1].detach().numpy()
            seats = rollout.moments.player[starts[row] : now + 1, row]
            assert returns[starts[row] : now + 1, row] == pytest.approx(expected[seats], abs=0.02)
            seen |= set(endings.returns[index, seats])
            starts[row] = now + 1
    assert seen == {-1, 0, 1}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "duel"
    assert alchemy("train", "duel", "--out", folder, *as_flags(TINY_RUN | {"evaluation.curve_points": 2})) == 0
    return folder


def test_the_run_folder(run):
    about = json.loads((run / "run.json").read_text())
    assert (about["seed"], about["cards_hash"]) == (0, duel_v0.load_cards().hash)
    assert load_config("duel", run / "config.toml").ppo.games == 16
    assert (run / "learning_curve.png").read_bytes().startswith(b"\x89PNG")
    model, env = MaskablePPO.load(run / "model.zip"), advance(small_env("duel"), 9)
    seen = env.last()[0]
    action, _ = model.predict(seen["observation"], action_masks=seen["action_mask"], deterministic=True)
    assert action == make_agent(run, env).act(env)
    env.step(action)


def test_a_run_is_never_overwritten_or_changed(run, capsys):
    before = {path: path.read_bytes() for path in run.glob("*.*")}
    assert (
        alchemy("train", "duel", "--out", run) == alchemy("train", "duel", "--out", run, "--resume", "--seed", 1) == 2
    )
    assert "seed is 0" in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in run.glob("*.*")}


@pytest.mark.parametrize("missing", ["checkpoint.pt", "run.json"])
def test_resuming_never_starts_over_a_folders_files(run, missing, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run", ignore=shutil.ignore_patterns(missing))
    before = {path: path.read_bytes() for path in folder.glob("*.*")}
    assert alchemy("train", "duel", "--out", folder, "--resume") == 2
    assert before == {path: path.read_bytes() for path in folder.glob("*.*")}


def test_steps_raised_by_mistake_can_be_lowered(run, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run")
    with pytest.raises(KeyboardInterrupt):
        train("duel", folder, None, {"steps": 10**9}, resume=True, on_progress=lambda *_: signal.raise_signal(2))
    assert not (folder / "results.csv").exists()
    with pytest.raises(InputError, match="cannot be under 1280"):
        train("duel", folder, settings={"steps": 1100}, resume=True)
    train("duel", folder, settings={"steps": 1536, "opponents": "Self"}, resume=True)
    assert pd.read_csv(folder / "metrics.csv")["steps"].max() == 1536


def test_a_seed_repeats_a_run(tmp_path):
    mixed = TINY_RUN | {"opponents": {"self": 1, "greedy": 1, "league": 1}, "league.every": 256}
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        train("duel", tmp_path / name, settings=mixed | {"seed": seed})
    a, b, c = ((tmp_path / name / "weights.safetensors").read_bytes() for name in "abc")
    assert a == b != c


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--set", "ppo.entropi=0.1"], "'entropi'; did you mean 'entropy'"),
        (["--set", "options.max_turn=3"], "max_turn"),
        (["--set", "options.seats=3"], "seats"),
        (["--stpes", "5"], "--stpes"),
        (["--steps", "0"], "steps"),
        (["--opponents", "gredy"], "gredy"),
        (["--set", "imitation.keep_against=['randon']"], "randon"),
        (["--device", "abacus"], "abacus"),
        (["--config", "missing.toml"], "missing.toml"),
        (["--resume"], "no run"),
    ],
)
def test_a_wrong_setting_is_one_line_before_any_work(flags, named, tmp_path, capsys):
    assert alchemy("train", "duel", "--out", tmp_path / "run", *flags) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert named in line
    assert not (tmp_path / "run").exists()


def test_flags_override_a_config_and_the_run_keeps_its_cards(tmp_path):
    (tmp_path / "mine.toml").write_text(as_toml(duel_v0.random_cards(1)))
    (tmp_path / "run.toml").write_text('Seed = 4\r\nsteps = 9\r\n[Options]\r\ncards = "mine.toml"', "utf-8-sig")
    train("duel", tmp_path / "run", tmp_path / "run.toml", TINY_RUN)
    (tmp_path / "mine.toml").unlink()
    train("duel", (tmp_path / "run").rename(tmp_path / "moved"), settings={"steps": 1280}, resume=True)
    config = load_config("duel", tmp_path / "moved" / "config.toml")
    assert (config.seed, config.steps) == (4, 1280)
    assert duel_v0.load_cards(config.options["cards"]).hash == duel_v0.random_cards(1).hash


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_run_resumes(stop, status, tmp_path):
    settings = TINY_RUN | {"preset": "slots", "steps": 256 * 100, "checkpoint_seconds": 0.1}
    command = [sys.executable, ROOT / "experiments" / "train_duel.py", "--out", tmp_path, *as_flags(settings)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not (tmp_path / "metrics.csv").exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(stop)
    assert process.returncode == status
    earlier = pd.read_csv(tmp_path / "metrics.csv")
    assert len(earlier) < 100
    assert alchemy("train", "duel", "--out", tmp_path, "--resume") == 0

    metrics = pd.read_csv(tmp_path / "metrics.csv")
    assert metrics["steps"].tolist() == list(range(256, 25601, 256))
    assert metrics["value_loss"][: len(earlier)].equals(earlier["value_loss"])
    assert metrics["learning_rate"].tolist() == pytest.approx(3e-3 * (1 - np.arange(100) / 100))
    assert torch.load(tmp_path / "checkpoint.pt")["optimizer"]["state"][0]["step"] == 200
    board = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [event.step for event in board.Scalars("value_loss")] == metrics["steps"].tolist()


def test_duel_training_learns_and_stock_sb3_trains_the_model_further_without_ruining_it(tmp_path):
    settings = {"steps": 300_000, "ppo.games": 128, "ppo.minibatch": 256, "evaluation.curve_points": 0}
    assert train("duel", tmp_path, settings=settings | {"evaluation.games": 100})["win_rate"][0] > 0.9

    model = MaskablePPO.load(tmp_path / "model.zip", AlchemyVecEnv("duel", 32, "greedy", seed=0))
    for restart in (True, False, False):
        before = model.policy.parameters_to_vector()
        model.learn(1024, reset_num_timesteps=restart)
        assert 0 < np.abs(model.policy.parameters_to_vector() - before).max() < 0.01

    def policy(decisions):
        return model.predict(decisions.observation, action_masks=decisions.action_mask, deterministic=True)[0]

    assert evaluate("duel", [policy, "random"], 100).win_rates[0] > 0.9


def test_opus_imitates_and_then_climbs_the_ladder():
    aids = {"imitation.share": 0.5, "curriculum.share": 0.6, "imitation.minibatch": 32, "options.goal": "azoth"}
    aids |= {"network": "mlp", "tables": []}
    trainer = trainer_for("opus3", preset="assisted", steps=256 * 20, opponents="greedy", **aids)
    rows = pd.DataFrame([trainer.advance() for _ in range(20)])
    assert rows["stage"].tolist() == ["imitation"] * 10 + ["ppo"] * 10
    assert rows["rung"][10:].tolist() == [1] * 6 + [0] * 4
    assert rows["imitation_loss"][9] < rows["imitation_loss"][0]
    assert [game.options["goal"] for game in trainer.batches[0].rollouts.positions.games] == ["noble_materia", "azoth"]


@pytest.mark.parametrize(
    ("opponent", "kept", "advises"),
    [
        ("random", "Random-v0", True),
        ("random", "greedy", False),
        ("random", "self", False),
        ("self", "Self", True),
        ("league", "league", True),
    ],
)
def test_the_teacher_goes_on_advising_only_against_the_named_opponents(opponent, kept, advises):
    settings = {"imitation.share": 0.01, "imitation.keep_against": [kept], "opponents": opponent, "tables": []}
    trainer = trainer_for("opus2", preset="assisted", steps=256 * 10, **settings)
    rows = pd.DataFrame([trainer.advance() for _ in range(3)])
    assert rows["stage"].tolist() == ["imitation", "ppo", "ppo"]
    assert rows["imitation_loss"][1:].notna().tolist() == [advises] * 2


def test_sharpness_makes_an_imitating_policy_more_decided():
    entropies = []
    for sharpness in (1.0, 3.0):
        imitation = {
            "preset": "slots",
            "imitation.share": 0.95,
            "imitation.minibatch": 16,
            "imitation.sharpness": sharpness,
        }
        trainer = trainer_for("duel", steps=256 * 20, **imitation)
        entropies.append([trainer.advance() for _ in range(20)][-1]["entropy"])
    assert entropies[1] < 0.8 * entropies[0]


def test_the_league_favours_members_that_still_win_and_is_saved():
    settings = {"opponents": "league", "league.every": 256, "league.size": 3}
    trainer, resumed = trainer_for("duel", **settings), trainer_for("duel", **settings)
    for _ in range(4):
        trainer.advance()
    trainer.league.loss_rates[:] = [0.1, 0.8, 0.1]
    resumed.restore(trainer.checkpoint())
    rng = np.random.default_rng(0)
    assert np.mean([resumed.league.draw(rng) == 1 for _ in range(200)]) > 0.85


def test_damaged_weights_are_a_clear_error(run, tmp_path):
    (tmp_path / "cut.safetensors").write_bytes((run / "weights.safetensors").read_bytes()[:500])
    with pytest.raises(InputError, match="not a whole"):
        make_agent(tmp_path / "cut.safetensors", duel_v0.env())
