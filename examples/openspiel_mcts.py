"""OpenSpiel's MCTSBot against `mcts` and `engine` in Duel, at equal CPU time a move."""

import argparse
import time

from alchemy_agents import Agent, evaluate, make_agent
from alchemy_env import make_game

TRIAL_BUDGET = 5000


class Timed(Agent):
    """Another agent, and the CPU time that it spends on a real choice."""

    def __init__(self, name):
        self.agent = make_agent(name, game)
        super().__init__(self.agent.name, game, 0)
        self.reads_journal = self.agent.reads_journal
        self.seconds = self.choices = 0

    def choose(self, request):
        start = time.process_time()
        actions = self.agent.choose(request)
        self.seconds += time.process_time() - start
        self.choices += (request.positions.legal[request.rows].sum(axis=1) > 1).sum()
        return actions

    @property
    def pace(self):
        return self.seconds / self.choices


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("rivals", nargs="*", default=["mcts", "engine"])
parser.add_argument("--simulations", type=int, default=20, help="of MCTSBot")
parser.add_argument("--games", type=int, default=4)
args = parser.parse_args()
game, bot_name = make_game("duel"), f"openspiel:mcts:{args.simulations}"

for family in args.rivals:
    evaluate(game, [f"{family}:10", "openspiel:random"], 2)  # loads the compiled code
    # One deal of its own sets our budget.
    ours, bot = Timed(f"{family}:{TRIAL_BUDGET}"), Timed(bot_name)
    evaluate(game, [ours, bot], 2, seed=1)
    ours, bot = Timed(f"{family}:{round(TRIAL_BUDGET * bot.pace / ours.pace)}"), Timed(bot_name)
    result = evaluate(game, [ours, bot], args.games)
    print(result.summary().assign(cpu_seconds_a_move=[ours.pace, bot.pace]).round(3).to_string(index=False), flush=True)
