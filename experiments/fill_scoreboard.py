"""Tune, train and score the baselines that `alchemy scoreboard` shows. It goes on where it was stopped.

    python experiments/fill_scoreboard.py --list                  # the rows that are missing
    python experiments/fill_scoreboard.py 'duel/*/10M' '*/greedy-v0/*'

A row is called TASK/METHOD/BUDGET. It is scored on both splits. `python docs/scoreboard.py` then updates the manual.
"""

import argparse
import json
import shutil
from collections.abc import Iterator
from contextlib import chdir
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import pandas as pd

import alchemy_agents.studies
import train_sb3
from alchemy_agents import train
from alchemy_agents.core.storage import write_csv, write_text
from alchemy_agents.core.tasks import SPLITS
from alchemy_agents.formats.studies import SCORES_FORMAT
from alchemy_agents.networks.weights import read_weights
from alchemy_agents.studies.benchmark import benchmark, find_task, read_scores
from alchemy_agents.studies.entries import BUDGETS, LEAST_SEEDS
from alchemy_agents.studies.psro import psro
from alchemy_agents.training.settings import load_config

BOARD = Path(alchemy_agents.studies.__file__).with_name("baselines")
TUNING = Path(__file__).resolve().with_name("tuning.csv")
# Of a method's usual learning rate. The first wins a tie.
FACTORS, TUNING_SEED, TUNING_STEPS = (1.0, 1 / 3, 3.0), 100, 400_000
STOCK, PSRO, PSRO_ITERATIONS, PSRO_GAMES = "MaskablePPO", "PSRO", 3, 20
REFERENCE = "reference"
FIRST_SEED = {"opus-solo": 31, "opus-race": 31}  # their preset was developed on lower ones; the others start at 0

# Each method's settings, which are laid over those of the task.
TUNED: dict[str, dict[str, Any]] = {
    "PPO": {},
    "PPO + memory": {"network_settings.memory": True},
    "PPO + central critic": {"network_settings.critic": True},
    "MMD": {"learner": "mmd"},
    PSRO: {"opponents": "random"},
    STOCK: {},
}
UNTUNED = {
    "TD value": {"preset": "value"},
    "AlphaZero": {"preset": "alphazero"},
    "Assisted PPO": {"preset": "assisted"},
}
_OPUS = "random-v0", "greedy-v0", "hoarder-v0", "ppo-v1"
# The settings of PPO on each task, and its references. On the default cards it finds no win without scrambled starts.
TASKS: dict[str, tuple[dict[str, Any], tuple[str, ...]]] = {
    "duel": ({"preset": "ppo"}, ("random-v0", "greedy-v0", "ppo-v1", "ppo-v2", "ppo-v3", "engine-v1:1000")),
    "opus-short": ({"preset": "short"}, _OPUS),
    "market": (
        {"preset": "market", "starts": "deal"},
        ("random-v0", "greedy-v0", "lopsided-v0", "ppo-v1", "ppo-v2", "engine-v0"),
    ),
    "opus-solo": ({"preset": "ppo"}, (*_OPUS, "ppo-v2", "engine-v0")),
    "opus-race": ({"preset": "ppo"}, (*_OPUS, "ppo-v2", "engine-v0")),
}
# Duel hides nothing, AlphaZero's preset is Duel's, and PSRO's payoff table at four seats would take most of a budget.
APPLIES_TO = {
    **dict.fromkeys(["PPO + memory", "PPO + central critic"], TASKS.keys() - {"duel"}),
    "AlphaZero": {"duel"},
    PSRO: TASKS.keys() - {"market"},
}
_UNMEASURED = {"threads": 1, "keep_every": 0, "evaluation.opponents": [], "evaluation.curve_points": 0}


def rows() -> Iterator[tuple[str, str, str]]:
    """Each task, method and budget, the cheapest first."""
    yield from ((task, agent, REFERENCE) for task, (_, references) in TASKS.items() for agent in references)
    for budget in BUDGETS:
        for task in TASKS:
            for method in TUNED | UNTUNED:
                if task in APPLIES_TO.get(method, TASKS):
                    yield task, method, budget


def trained(task: str, method: str, positions: int, seed: int, factor: float = 1.0) -> str:
    """One run, under the current folder. The two tasks on Opus's default cards share their runs."""
    game, matchup = find_task(task).game, find_task(task).matchups[0]
    options = {**matchup.options, "num_players": 1 + len(matchup.opponents)} if "cards" in matchup.options else {}
    name = f"{method.lower().replace(' + ', '-').replace(' ', '-')}-{positions}-x{factor:.2g}-seed{seed}"
    run = Path(options.get("cards", game), name)
    if (done := run.with_name(f"{name}.done")).exists():
        return str(run)
    shutil.rmtree(run, ignore_errors=True)
    own = UNTUNED[method] if method in UNTUNED else TASKS[task][0] | TUNED[method]
    settings = own | _UNMEASURED | {f"options.{key}": value for key, value in options.items()} | {"seed": seed}
    if method == STOCK:
        train_sb3.train(game, run, positions, seed, ["random", "greedy"], options, factor * train_sb3.LEARNING_RATE, 1)
    else:
        settings["steps"] = _steps_within(positions, game, method, settings, run)
        settings["ppo.learning_rate"] = factor * load_config(game, None, settings).ppo.learning_rate
        if method == PSRO:
            settings |= {"evaluation.opponents": ["random"], "evaluation.games": 2}  # a study wants a result
            psro(game, PSRO_ITERATIONS, run, settings=settings, games=PSRO_GAMES, workers=0)
        else:
            train(game, run, settings=settings)
    done.touch()
    return str(run)


def _steps_within(positions: int, game: str, method: str, settings: dict[str, Any], scratch: Path) -> int:
    if method == PSRO:  # the rest is for the games of its payoff table, and for each response's last rollout
        return int(0.8 * positions / PSRO_ITERATIONS)
    if method not in ("TD value", "AlphaZero"):
        return positions
    train(game, scratch, settings=settings | {"steps": 1})
    rollout = read_weights(scratch)[0]["trained_for"]
    shutil.rmtree(scratch)
    # A method that looks ahead uses more positions in some rollouts than in its first.
    return int(max(1, 0.8 * positions // rollout["positions"]) * rollout["steps"])


def tuned_factor(task: str, method: str, workers: int | None) -> float:
    """The best of `FACTORS` on the validation split. Every trial is kept in tuning.csv."""
    if method not in TUNED:
        return 1.0
    trials = pd.read_csv(TUNING).to_dict("records") if TUNING.exists() else []
    own = [each for each in trials if (each["task"], each["method"]) == (task, method)]
    for factor in FACTORS[len(own) :]:
        run = trained(task, method, TUNING_STEPS, TUNING_SEED, factor)
        (entry,) = benchmark(task, [run], f"tuning-{task}", seed=TUNING_SEED, workers=workers).scores.values()
        own.append({"task": task, "method": method, "factor": round(factor, 2), "score": entry["score"]})
        trials.append(own[-1])
        write_csv(TUNING, pd.DataFrame(trials))
    return max(zip(FACTORS, own, strict=True), key=lambda trial: trial[1]["score"])[0]


def seeds_of(method: str, budget: str, most: int) -> int:
    return 1 if budget == REFERENCE else LEAST_SEEDS if method == STOCK or budget == "100M" else most


def agents_of(task: str, method: str, budget: str, seeds: int, workers: int | None) -> list[str]:
    if budget == REFERENCE:
        return [method]
    factor, first = tuned_factor(task, method, workers), FIRST_SEED.get(task, 0)
    return [trained(task, method, BUDGETS[budget], seed, factor) for seed in range(first, first + seeds)]


def board_file(task: str, split: str) -> Path:
    return BOARD / f"{find_task(task).id}-{split}.json"


def stored_rows(task: str, split: str) -> dict[str, Any]:
    return read_scores(file)["scores"] if (file := board_file(task, split)).exists() else {}


def fill(task: str, method: str, budget: str, name: str, split: str, seeds: int, workers: int | None) -> None:
    agents = {method: agents_of(task, method, budget, seeds, workers)}
    entry = benchmark(task, agents, f"{task}-{split}", split=split, workers=workers).scores[method]
    if budget not in (REFERENCE, entry["budget"]):
        print(f"  left out, since its {entry['positions']:,} positions are not in the budget {budget}", flush=True)
        return
    results = {"format": SCORES_FORMAT, "task": find_task(task).id, "scores": stored_rows(task, split) | {name: entry}}
    write_text(board_file(task, split), json.dumps(results) + "\n")
    print(f"  {split}: {entry['score']} {entry['seed_scores']}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*", default=["*"], help="which rows, in this order; by default all")
    parser.add_argument("--list", action="store_true", help="only name the rows that are missing or short of seeds")
    parser.add_argument("--seeds", type=int, choices=range(LEAST_SEEDS, 11), default=5, help="a later call adds more")
    parser.add_argument("--split", action="append", choices=SPLITS, help="by default both")
    parser.add_argument("--runs", type=Path, default=Path("runs", "scoreboard"), help="where the runs are kept")
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    asked = (row for pattern in args.patterns for row in rows() if fnmatch("/".join(row), pattern))
    for task, method, budget in dict.fromkeys(asked):
        name = method if budget == REFERENCE else f"{method} at {budget}"
        seeds = seeds_of(method, budget, args.seeds)
        done = {split: stored_rows(task, split).get(name, {}).get("seeds", 0) for split in args.split or SPLITS}
        if splits := [split for split in done if done[split] < seeds]:
            print(f"{task}/{method}/{budget}", flush=True)
        for split in () if args.list else splits:
            args.runs.mkdir(parents=True, exist_ok=True)
            with chdir(args.runs):  # so that the results name no path of this machine
                fill(task, method, budget, name, split, seeds, args.workers)
