"""What can only be seen from a fresh process."""

import json
import os
import subprocess
import sys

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
    alone = [python("-c", PLAY, name, NUMBA_CACHE_DIR=str(tmp_path)) for name in ("duel", "opus")]
    together = python("-c", PLAY, "duel", "opus", NUMBA_CACHE_DIR=str(tmp_path))
    assert together.stdout == alone[0].stdout + alone[1].stdout
    assert [json.loads(line)["game"] for line in together.stdout.splitlines()] == ["duel", "opus"]
    assert ["Compiling" in run.stderr for run in (*alone, together)] == [True, True, False]


def test_random_play_with_bounds_checks():
    files = [str(TESTS / "env/core/test_conformance.py"), str(TESTS / "env/core/test_bad_input.py")]
    done = python("-m", "pytest", "-q", *files, "-k", "random_play or corrupted or at_its_draw", NUMBA_BOUNDSCHECK="1")
    assert "19 passed" in done.stdout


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
