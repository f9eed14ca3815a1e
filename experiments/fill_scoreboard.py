"""Train and score the scoreboard's own rows, the cheapest first. It goes on where it was stopped.

    python experiments/fill_scoreboard.py 'market-*-1M' 'duel-*'

Each row's file is written to experiments/scoreboard; `python docs/scoreboard.py` then shows it.
"""

import argparse
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

import train_sb3
from alchemy_agents import train
from alchemy_agents.core.storage import write_json
from alchemy_agents.formats.studies import SCORES_FORMAT
from alchemy_agents.networks.weights import read_weights
from alchemy_agents.studies.benchmark import benchmark, find_task
from alchemy_agents.studies.entries import BUDGETS
from alchemy_agents.studies.sweep import sweep

BOARD = Path(__file__).resolve().with_name("scoreboard")
WORK = BOARD.parents[1] / "runs" / "scoreboard"
SEEDS = 0, 1, 2
STOCK = "MaskablePPO"
_OPUS = ("random-v0", "greedy-v0", "hoarder-v0", "ppo-v1", "ppo-v2", "engine-v0")
AGENTS = {
    "market": ("random-v0", "greedy-v0", "lopsided-v0", "ppo-v1", "ppo-v2", "engine-v0", "mcts-v3:64+ppo-v1"),
    "opus-solo": (*_OPUS, "ppo-v0"),
    "opus-race": _OPUS,
    "duel": ("random-v0", "greedy-v0", "ppo-v0", "ppo-v1", "ppo-v2", "ppo-v3", "engine-v1:5000", "mcts-v0:400"),
}
_MARKET = {"cards": "market", "num_players": 4, "offers": "pairs", "max_rounds": 200}
_METHODS = "value", "assisted", "ppo", STOCK
# By task: the folder of its runs, the game, its options, and the methods, which but for STOCK are presets.
METHODS: dict[str, tuple[str, str, dict[str, Any], tuple[str, ...]]] = {
    "market": ("market", "opus", _MARKET, _METHODS),
    **dict.fromkeys(("opus-solo", "opus-race"), ("opus", "opus", {}, _METHODS)),
    "duel": ("duel", "duel", {}, _METHODS),
}
# The seeds at the largest budget, by folder and method. For the others, a single one takes over half an hour.
AT_100M = {("duel", "value"): SEEDS, ("opus", "value"): SEEDS, ("duel", "assisted"): (0,), ("market", "value"): (0,)}
_ALONE = {"keep_every": 0, "evaluation.opponents": ["random"], "evaluation.games": 4, "evaluation.curve_points": 0}


def trained(task: str, method: str, budget: str, workers: int | None) -> str:
    """Train the seeds within the budget, in the current folder, and return their folder."""
    family, game, options, _ = METHODS[task]
    if method == STOCK:
        for seed in SEEDS:
            if not (run := Path(STOCK, f"stock-seed{seed}")).exists():
                # It cannot be resumed, so it gets its name only once it is whole.
                shutil.rmtree(scratch := Path(STOCK, "unfinished"), ignore_errors=True)
                train_sb3.train(game, scratch, BUDGETS[budget], seed, ["random", "greedy"], options)
                scratch.rename(run)
        return STOCK
    settings = {"preset": method, **_ALONE, **{f"options.{name}": value for name, value in options.items()}}
    with tempfile.TemporaryDirectory() as folder:
        train(game, Path(folder, "run"), settings=settings | {"steps": 1})
        rollout = read_weights(Path(folder, "run"))[0]["trained_for"]
    # A method that looks ahead uses more positions in some rollouts than in its first.
    allowed = BUDGETS[budget] * (0.8 if rollout["uses_simulator"] else 1)
    steps = max(1, int(allowed // rollout["positions"])) * rollout["steps"]
    seeds = AT_100M[family, method] if budget == "100M" else SEEDS
    sweep(game, {}, seeds, settings=settings | {"steps": steps}, out=f"preset-{method}", workers=workers)
    return f"preset-{method}"


def rows(workers: int | None) -> Iterator[tuple[str, str, Path, Callable[[], str]]]:
    """Each row's name, its task, its working folder, and a function that gives its agent."""
    for task, agents in AGENTS.items():
        for agent in agents:
            yield f"{task}-{agent.replace(':', '-')}", task, WORK, partial(str, agent)
    for budget in BUDGETS:
        for task, (folder, *_, methods) in METHODS.items():
            for method in methods:
                # The stock rate is constant, so its run for 10M is one for 1M on the way.
                if (method == STOCK and budget == "1M") or (budget == "100M" and (folder, method) not in AT_100M):
                    continue
                yield (
                    f"{task}-{method}-{budget}",
                    task,
                    WORK / folder / budget,
                    partial(trained, task, method, budget, workers),
                )


def is_done(file: Path, games: int) -> bool:
    return file.exists() and all(
        each["games"] >= 0.9 * games for each in json.loads(file.read_text())["scores"].values()
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*", default=["*"], help="which rows; by default all")
    parser.add_argument("--list", action="store_true", help="only name the rows that are missing or short of games")
    parser.add_argument("--share", type=float, default=1.0, help="of each task's games; a later call plays the rest")
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    for name, task, folder, agent_of in rows(args.workers):
        file, games = BOARD / f"{name}.json", round(args.share * sum(each.games for each in find_task(task).matchups))
        if not any(fnmatch(name, pattern) for pattern in args.patterns) or is_done(file, games):
            continue
        print(name, flush=True)
        if not args.list:
            BOARD.mkdir(exist_ok=True)
            folder.mkdir(parents=True, exist_ok=True)
            with chdir(folder):  # so that the results name no path of this machine
                result = benchmark(task, [agent_of()], WORK / f"scores-{task}", games=games, workers=args.workers)
            write_json(file, {"format": SCORES_FORMAT, "task": result.task, "scores": result.scores})
            print(result.summary().to_string(index=False), flush=True)
