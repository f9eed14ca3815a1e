"""Whether time and memory grow faster than the job. Each job runs at one size and at ten times that.

Run with the name of a job, it prints the figures of that one.
"""

import json
import resource
import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

from interfaces import ROOT, figure, run_in, table

GROWTH = 10


def match(game, agents, games):
    from alchemy_agents import evaluate

    evaluate(game, agents, games).summary()


def record_file(games):
    from alchemy_agents import evaluate, read_records

    evaluate("duel", ["greedy-v0", "greedy-v0"], games, record="games.jsonl")
    read_records("games.jsonl")


def decisions_table(games):
    from alchemy_agents.analysis.frames import decisions_frame
    from alchemy_agents.analysis.sampling import play_games

    decisions_frame(play_games("duel", ["greedy-v0", "greedy-v0"], games))


def long_review(rounds):
    from alchemy_agents.analysis.sampling import play_games
    from alchemy_agents.evaluation.review import review

    # Neither can win, so the game lasts all its rounds.
    review(play_games("opus", ["random-v0", "passive-v0"], 2, max_rounds=rounds)[0])


def report(percent):
    from alchemy_agents.analysis.report import as_page, execute, notebook_for

    notebook = notebook_for("duel", RUN="ppo-v1", SIZE=percent / 100)
    execute(notebook, Path.cwd())
    as_page(notebook, "report")


def short_runs(count):
    from alchemy_agents.studies.sweep import sweep

    settings = {"steps": 512, "ppo.games": 16, "ppo.minibatch": 512, "ppo.hidden": [16], "keep_every": 0}
    settings |= {"evaluation.curve_points": 0, "evaluation.games": 2, "evaluation.opponents": ["greedy"]}
    sweep("duel", {}, range(count), settings=settings, out="sweep", workers=0)


# Each job, and its first size.
JOBS = {
    "a match of Duel, in games": (partial(match, "duel", ["ppo-v1", "greedy-v0"]), 1000),
    "a match of Opus, in games": (partial(match, "opus", ["greedy-v0", "greedy-v0"]), 400),
    "writing and reading a record file, in games": (record_file, 1000),
    "`decisions_frame`, in games": (decisions_table, 1000),
    "reviewing a game of Opus, in rounds": (long_review, 200),
    "a sweep of short runs, in runs": (short_runs, 3),
    "a report on Duel, in % of its usual games": (report, 100),
}


def used():
    """CPU seconds and peak megabytes, with those of finished child processes."""
    both = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return sum(each.ru_utime + each.ru_stime for each in both), sum(each.ru_maxrss for each in both) / 1000


def measure(name):
    """For both sizes: the CPU seconds, and the megabytes by which the peak exceeds that of the smallest job."""
    (job, size), marks = JOBS[name], []
    for each in (1, size, GROWTH * size):  # the first loads and compiles
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            job(each)
        marks.append(used())
    (start, base), (middle, small_peak), (end, large_peak) = marks
    return middle - start, end - middle, small_peak - base, large_peak - base


def row(name):
    size = JOBS[name][1]
    small, large, *peaks = json.loads(run_in(ROOT, __file__, name, OMP_NUM_THREADS="1"))
    times = f"{figure(small)} → {figure(large)}", f"{large / small:.1f}×"
    return name, f"{size:,} → {GROWTH * size:,}", *times, " → ".join(f"{each:,.0f}" for each in peaks)


def growth():
    return table("At ten times the size", ("job", "size", "CPU seconds", "growth", "further MB"), map(row, JOBS))


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1])) if sys.argv[1:] else growth())
