"""Plays threaded batches here, and then inside each kind of worker process. Prints a checksum for each."""

import json
import multiprocessing
import threading
import zlib

import gymnasium
import numpy as np
from stable_baselines3.common.vec_env import SubprocVecEnv

from alchemy_agents.studies.workers import run_tasks
from alchemy_env import duel_v0, opus_v0, sample_legal


def play(threads=2):
    checksum, rng = 0, np.random.default_rng(0)
    for games in (duel_v0.batch(8192, threads=threads), opus_v0.batch(1024, threads=threads)):
        step = games.reset(seed=0)
        for _ in range(20):
            step = games.step(sample_legal(step.action_mask, rng, threads))
            checksum = zlib.crc32(step.observation, checksum)
    assert threads == 1 or "alchemy" in [thread.name for thread in threading.enumerate()]
    return checksum


def make_env():
    env = gymnasium.make("alchemy_agents:alchemy/Duel-v0")
    env.play = play
    return env


if __name__ == "__main__":
    # The parent's threads start first, since that is what a fork trips over.
    checksums = {"one thread": [play(1)], "parent": [play()]}
    for method in multiprocessing.get_all_start_methods():
        envs = SubprocVecEnv([make_env] * 2, method)
        checksums[method] = envs.env_method("play")
        envs.close()
    checksums["sweep"] = [checksum for _, checksum in run_tasks({"first": play, "second": play}, workers=2)]
    print(json.dumps(checksums))
