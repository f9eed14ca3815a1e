import runpy
import subprocess
import sys

import numpy as np

from alchemy_agents import evaluate, save_agent
from support import ROOT


def test_the_single_file_ppo_learns_duel_and_can_be_saved_as_an_agent(tmp_path):
    file = ROOT / "examples" / "ppo_duel.py"
    assert len(file.read_text("utf-8").splitlines()) <= 250
    assert "import alchemy_agents" not in file.read_text("utf-8").replace("from ", "import ")
    example = runpy.run_path(file)
    network = example["train"](example["Settings"](steps=160_000, games=128, minibatch=512))
    save_agent(network, "duel", tmp_path / "mine.safetensors", track="plain")
    assert evaluate("duel", [tmp_path / "mine.safetensors", "random"], 100).win_rates[0] > 0.7


def test_independent_learners_learn_to_beat_random_players():
    main = runpy.run_path(ROOT / "examples" / "independent_learners.py")["main"]
    assert np.mean(main(15)) > np.mean(main(0)) + 0.05


def test_a_batch_inside_lax_scan_plays_whole_games():
    code = "from with_jax import main; p = main('duel', 16, 600)\n"
    code += "print(int((p['rewards'] != 0).sum()), int(p['terminated'].sum()))"
    # In a process of its own, since JAX's threads do not survive the forks of other tests.
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT / "examples", capture_output=True, check=True)
    paid, won = map(int, done.stdout.split()[-2:])
    assert paid == 2 * won > 0


def test_mmd_is_less_exploitable_at_kuhn_poker_than_an_untrained_policy():
    command = [sys.executable, ROOT / "examples" / "mmd_on_kuhn.py", "--seeds", "1", "--steps", "150000"]
    rows = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    learner, _, exploitability = rows[-1].split(",")
    assert learner == "mmd"
    assert 0 < float(exploitability) < 0.3  # the uniform policy's is 0.458


def test_psro_becomes_less_exploitable_at_kuhn_poker():
    flags = "--seeds", "1", "--iterations", "3", "--steps", "30000", "--games", "1000"
    command = [sys.executable, ROOT / "examples" / "psro_on_kuhn.py", *flags]
    rows = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()[1:]
    uniform, first, _, third = (float(row.split(",")[-1]) for row in rows)
    assert third < min(0.25, first) <= first < uniform
