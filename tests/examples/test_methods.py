import subprocess
import sys

from support import ROOT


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
