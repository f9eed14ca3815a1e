"""Random play at length: checks every invariant as it goes, and prints the process's memory."""

import argparse
import resource

import numpy as np

from alchemy_env import duel_v0, opus_v0, sample_legal

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=100_000_000, help="for each game")
parser.add_argument("--check-every", type=int, default=20, help="batch steps between checks of all positions")
args = parser.parse_args()
SIZE = 512

for games in (duel_v0.batch(SIZE), opus_v0.batch(SIZE, goal="mercury", max_rounds=300)):
    rng, step, space = np.random.default_rng(0), games.reset(seed=0), games.game.observation.space()
    calls, won, cut = -(-args.steps // SIZE), 0, 0
    for call in range(1, calls + 1):
        # A game with no legal action would be given -1, which the batch refuses.
        step = games.step(sample_legal(step.action_mask, rng))
        won, cut = won + step.terminated.sum(), cut + step.truncated.sum()
        if call % args.check_every == 0 or call == calls:
            games.game.check(games.get_state(), games.game.setup, f"after {call} calls")
            assert ((space.low <= step.observation) & (step.observation <= space.high)).all()
            assert not step.rewards.sum(axis=1).any()
        if call % max(1, calls // 4) == 0:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"{games.game.id}: {call * SIZE:,} steps, {won:,} won, {cut:,} truncated, peak {peak:.1f} MB")
