"""What a user waits for, here and at an earlier commit. Each figure is taken in a process of its own.

Run with the name of a wait, it prints that one for the Alchemy that it imports.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from interfaces import ROOT, run_in


def timed(work, *given):
    start = time.perf_counter()
    work(*given)
    return time.perf_counter() - start


def default_run():
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "alchemy_agents", "train", "duel", "--out"]
        run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
        run([*command, Path(folder, "compiling"), "--steps", "1"])
        return timed(run, [*command, Path(folder, "run")])


def million_steps(game):
    from alchemy_agents import train

    rows = []

    def go_on(_network, row):
        rows.append(row)
        return len(rows) < 24

    evaluation = {"evaluation.curve_points": 0, "evaluation.games": 2, "evaluation.opponents": ["greedy"]}
    with tempfile.TemporaryDirectory() as folder:
        train(game, Path(folder, "run"), settings={"threads": 1} | evaluation, callback=go_on)
    first, last = rows[3], rows[-1]  # the earlier ones compile
    return 1e6 * (last["seconds"] - first["seconds"]) / (last["steps"] - first["steps"])


def long_review():
    from alchemy_agents.analysis.sampling import play_games
    from alchemy_agents.evaluation.review import review

    short, long = (play_games("opus", ["greedy-v0", "ppo-v1"], 2, max_rounds=limit)[0] for limit in (10, 3000))
    review(short)
    return statistics.median(timed(review, long) for _ in range(3))


def one_decision(game):
    from alchemy_agents import make_agent
    from alchemy_env import AlchemyEnv, make_game

    env, times = AlchemyEnv(make_game(game)), []
    agent = make_agent("ppo-v1", env)
    while len(times) < 4000:
        env.reset(seed=len(times))
        while env.in_progress:
            has_choice, start = env.last()[0]["action_mask"].sum() > 1, time.perf_counter()
            action = agent.act(env)
            times += [1e6 * (time.perf_counter() - start)] * int(has_choice)
            env.step(action)
    return statistics.median(times)


def beside_a_busy_core():
    import torch

    from alchemy_agents import evaluate

    def match(threads):
        torch.set_num_threads(threads)
        return timed(evaluate, "duel", ["ppo-v1", "greedy-v0"], 200)

    usual = torch.get_num_threads()
    match(1)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            return statistics.median(match(usual) / match(1) for _ in range(5))
        finally:
            busy.kill()


WAITS = {
    "the default Duel run, in seconds": default_run,
    "a million early steps of Duel on one core, in seconds": partial(million_steps, "duel"),
    "the same of Opus": partial(million_steps, "opus"),
    "reviewing a long game of Opus, in seconds": long_review,
    "`agent.act` of `ppo-v1` in Duel, in µs": partial(one_decision, "duel"),
    "`agent.act` of `ppo-v1` in Opus, in µs": partial(one_decision, "opus"),
    "a match of `ppo-v1` beside a busy core, to the same on one thread": beside_a_busy_core,
}


def rows(earlier):
    for name in WAITS:
        now, then = (float(run_in(tree, __file__, name)) for tree in (ROOT, earlier))
        yield name, f"{now:.3g}", f"{then:.3g}", f"{now / then:.2f}"


if __name__ == "__main__":
    print(WAITS[sys.argv[1]]())
