"""OpenSpiel's CFR+ on a tiny Opus, and agents' exact exploitability beside what `alchemy exploitability` finds."""

import argparse
import tempfile
import time
from pathlib import Path

import pandas as pd
import pyspiel
from open_spiel.python.algorithms import exploitability as exact
from open_spiel.python.algorithms import gambit

from alchemy_agents import train
from alchemy_agents.interop.openspiel import AgentPolicy
from alchemy_agents.studies.exploitability import exploitability
from alchemy_env import make_game
from alchemy_env.interop.openspiel import spiel_game

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--cards", default=str(Path(__file__).with_name("tiny_opus.toml")))
parser.add_argument("--iterations", type=int, default=20, help="of CFR+")
parser.add_argument("--steps", type=int, default=10_000, help="of the PPO run, and of each trained response")
parser.add_argument("--games", type=int, default=4000, help="that judge each response")
args = parser.parse_args()

options = {"cards": args.cards, "offers": "pairs", "max_offers": 1, "max_rounds": 1}
game = spiel_game(make_game("opus", **options), sorted_deal=True)

# One walk copies the tree into OpenSpiel's C++, where an iteration is far quicker than through Python.
start = time.process_time()
nodes = gambit.export_gambit(game)
size = len(nodes.splitlines()) - 1
print(f"The tree has {size:,} nodes, and was walked in {time.process_time() - start:.0f} CPU seconds.")
tree = pyspiel.load_efg_game(nodes)
solver = pyspiel.CFRPlusSolver(tree)
for _ in range(args.iterations):
    solver.evaluate_and_update_policy()
value = pyspiel.expected_returns(tree.new_initial_state(), solver.average_policy(), -1, True)[0]
gap = pyspiel.exploitability(tree, solver.average_policy())
print(f"CFR+ after {args.iterations} iterations: exploitability {gap:.5f}; player_0 expects {value:.3f}.", flush=True)

settings = {f"options.{name}": option for name, option in options.items()}
settings |= {"steps": args.steps, "evaluation.curve_points": 0, "evaluation.games": args.games}
rows = []
with tempfile.TemporaryDirectory() as folder:
    train("opus", f"{folder}/ppo", settings=settings | {"evaluation.opponents": []})
    for name, agent in {"random": "random", "greedy": "greedy", "PPO run": f"{folder}/ppo"}.items():
        found = exploitability("opus", agent, f"{folder}/against {name}", settings=settings).iloc[0]
        row = {"agent": name, "exact": exact.exploitability(game, AgentPolicy(game, agent))}
        rows.append(row | {"found": found["mean_return"], "low": found["low"], "high": found["high"]})
print(pd.DataFrame(rows).round(3).to_string(index=False))
