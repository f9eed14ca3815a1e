"""PSRO on one hand of Kuhn poker, judged after each iteration by OpenSpiel's exact exploitability."""

import argparse
import tempfile

import pandas as pd
from open_spiel.python.algorithms.exploitability import exploitability
from open_spiel.python.algorithms.policy_aggregator import PolicyAggregator

from alchemy_agents.studies.psro import psro
from mmd_on_kuhn import policy_of


def exploitabilities(population):
    """In chips a hand, for the mixture after each iteration."""
    first, *responses = population.mixture["agent"]
    policies = [policy_of(first), *(policy_of(population.folder / name) for name in responses)]
    game = policies[0].game
    for iteration, mixture in population.iterations.groupby("iteration"):
        members, weights = policies[: len(mixture)], mixture["weight"].tolist()
        yield iteration, exploitability(game, PolicyAggregator(game).aggregate([0, 1], [members] * 2, [weights] * 2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--iterations", type=int, default=6)
    parser.add_argument("--steps", type=int, default=50_000, help="for each response")
    parser.add_argument("--games", type=int, default=4000, help="at each table")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    settings = {"steps": args.steps, "ppo.rollout_steps": 8, "ppo.hidden": [32], "ppo.learning_rate": 0.02}
    settings |= {"keep_every": 0, "evaluation.opponents": [], "evaluation.curve_points": 0}
    rows = []
    for seed in range(args.seeds):
        with tempfile.TemporaryDirectory() as folder:
            population = psro(
                "one_hand", args.iterations, folder, settings=settings | {"seed": seed}, games=args.games, workers=0
            )
            rows += [(seed, *row) for row in exploitabilities(population)]
    print(pd.DataFrame(rows, columns=["seed", "iteration", "exploitability"]).to_csv(index=False), end="")
