"""What can only be seen from a fresh process."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

from support import TESTS, advance, small_env

PLAY = """
import json, sys
from alchemy_env import AlchemyEnv, make_game
from alchemy_env.jit import compiled
compiled.announce_compiling()
for name in sys.argv[1:]:
    env = AlchemyEnv(make_game(name))
    env.reset(seed=7)
    for _ in range(60):
        env.step(env.positions.legal[0].argmax())
    print(json.dumps(env.snapshot()))
assert not {"torch", "pygame", "alchemy_agents"} & set(sys.modules)
"""


def python(*arguments, timeout=None, **variables):
    command = [sys.executable, *arguments]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=timeout)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done


def test_games_cached_by_separate_processes_do_not_mix(tmp_path):
    afresh = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_OPT": "0"}  # it compiles sooner without optimising
    alone = [python("-c", PLAY, name, **afresh) for name in ("duel", "opus")]
    together = python("-c", PLAY, "duel", "opus", **afresh)
    assert together.stdout == alone[0].stdout + alone[1].stdout
    assert [json.loads(line)["game"] for line in together.stdout.splitlines()] == ["duel", "opus"]
    assert ["Compiling" in run.stderr for run in (*alone, together)] == [True, True, False]


def test_random_play_with_bounds_checks(tmp_path):
    script = """
import sys
import numpy as np
import pytest
from alchemy_env import duel_v0
env = duel_v0.env()
env.reset(seed=0)
held, too_short = env.positions, np.zeros((1, 10**4), np.int8)[:0]
with pytest.raises(IndexError):  # or the checks are off, and the tests below would show nothing
    env.game.kernels.observe_rows(held.states, held.setups, np.array([0]), np.array([0]), too_short)
sys.exit(pytest.main(sys.argv[1:]))
"""
    tests = {
        "test_random_play_in_a_batch_equals_the_environment": "test_conformance.py",
        "test_sample_legal_takes_the_legal_action_at_its_draw": "test_conformance.py",
        "test_corrupted_states": "test_bad_input.py",
    }
    chosen = [f"{TESTS / 'env/core' / file}::{name}" for name, file in tests.items()]
    python("-c", script, *chosen, f"--junitxml={tmp_path / 'report.xml'}", NUMBA_BOUNDSCHECK="1")
    cases = ElementTree.parse(tmp_path / "report.xml").iter("testcase")
    assert {case.get("name").partition("[")[0] for case in cases if case.find("skipped") is None} == set(tests)


def test_switching_the_compiler_off_is_refused():
    script = """
import pytest
from alchemy_env import duel_v0
with pytest.raises(RuntimeError) as refusal:
    duel_v0.env().reset()
print(refusal.value)
"""
    assert "unset NUMBA_DISABLE_JIT" in python("-c", script, NUMBA_DISABLE_JIT="1").stdout


def test_threads_survive_a_fork():
    script = """
import multiprocessing
from alchemy_env import duel_v0
def run():
    return int(duel_v0.batch(8192, threads=2).reset(seed=0).observation.sum())
first = run()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(run).get(60) == first)
"""
    assert python("-c", script).stdout == "True\n"


def test_threads_give_the_same_games_in_subproc_vec_env_and_sweep_workers():
    checksums = json.loads(python(str(TESTS / "threaded_workers.py"), timeout=600).stdout)
    (expected,) = checksums.pop("one thread")
    assert checksums.pop("parent") == [expected]
    assert {"spawn", "sweep"} <= checksums.keys()
    assert checksums == dict.fromkeys(checksums, [expected] * 2)


def test_a_seed_gives_the_same_game_in_another_process():
    script = "import json; from support import *; print(json.dumps(advance(small_env('opus2', 4), 99).snapshot()))"
    there = python("-c", script, PYTHONPATH=str(TESTS), PYTHONHASHSEED="1").stdout
    assert json.loads(there) == advance(small_env("opus2", 4), 99).snapshot()
