"""PPO and `mmd` in self-play on one hand of Kuhn poker, judged by OpenSpiel's exact exploitability."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyspiel
from open_spiel.python.algorithms.exploitability import exploitability
from open_spiel.python.policy import TabularPolicy

from alchemy_agents import make_agent, register_kit, train
from alchemy_env import AlchemyEnv, register_game
from alchemy_env.jit.compiled import jitable
from alchemy_env.jit.rng import below

sys.path.append(str(Path(__file__).parents[1]))
from examples.kuhn import rules
from examples.kuhn.game import Kuhn
from examples.kuhn.kit import KIT


@jitable
def apply_once(state, setup, action):
    """A game has only a winner, so the chips buy lots: the expected return is half of what the hand won."""
    rules.apply(state, setup, action)
    if state.turn == 1:
        lots = state.chips[0] - rules.ALL_CHIPS // 2 + rules.ANTE_AND_BET
        state.winner, state.over = int(below(state.rng, 2 * rules.ANTE_AND_BET) >= lots), True


class OneHand(Kuhn):
    name = "one_hand"
    rules = rules.RULES._replace(apply=apply_once)


def policy_of(run):
    """As a table for OpenSpiel, whose two actions are to pass (check or fold) and to bet (bet or call)."""
    game, env = pyspiel.load_game("kuhn_poker"), AlchemyEnv(OneHand())
    policy, agent = TabularPolicy(game), make_agent(run, env)
    for key in policy.state_lookup:
        card, history = int(key[0]), key[1:]
        env.reset(seed=0)
        hands = np.roll([card, (card + 1) % 3], len(history)).tolist()
        env.reset(options={"snapshot": env.snapshot() | {"hands": hands}})
        for letter in history:
            env.step(rules.BET if letter == "b" else rules.CHECK)
        chances = agent.assess(env).probabilities
        policy.policy_for_key(key)[:] = (
            chances[rules.CHECK] + chances[rules.FOLD],
            chances[rules.BET] + chances[rules.CALL],
        )
    return policy


def exploitability_of(run):
    """In chips a hand."""
    policy = policy_of(run)
    return exploitability(policy.game, policy)


register_game(OneHand)
register_kit("one_hand", KIT)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    settings = {"steps": args.steps, "ppo.rollout_steps": 8, "ppo.hidden": [32], "keep_every": 0}
    settings |= {"evaluation.opponents": [], "evaluation.curve_points": 0}
    rows = []
    for learner in ("ppo", "mmd"):
        for seed in range(args.seeds):
            with tempfile.TemporaryDirectory() as run:
                train("one_hand", run, settings=settings | {"learner": learner, "seed": seed})
                rows.append({"learner": learner, "seed": seed, "exploitability": exploitability_of(run)})
    print(pd.DataFrame(rows).to_csv(index=False), end="")
