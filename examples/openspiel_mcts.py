"""OpenSpiel's MCTSBot against `mcts` and `engine` in Duel, at equal CPU time a move."""

import argparse
import time

from alchemy_agents import Agent, evaluate, make_agent
from alchemy_env import make_game

FIRST_BUDGET = 1000


class Timed(Agent):
    """Another agent, and the CPU time that it spends on a real choice."""

    def __init__(self, name):
        self.agent = make_agent(name, game)
        super().__init__(self.agent.name, game, 0)
        self.reads_history = self.agent.reads_history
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


class Paced(Timed):
    """A search whose budget is set anew for each move, so that its mean time stays at the rival's."""

    def __init__(self, family, rival):
        super().__init__(f"{family}:{FIRST_BUDGET}")
        self.family, self.rival, self.positions = self.name.partition(":")[0], rival, 0
        self.name = f"{self.family}:paced"

    def choose(self, request):
        budget, before = FIRST_BUDGET, self.choices
        if self.choices and self.rival.choices:
            catching_up = min(2, (self.rival.pace / self.pace) ** 4)
            budget = max(1, round(catching_up * self.rival.pace * self.positions / self.seconds))
        self.agent = make_agent(f"{self.family}:{budget}", game, int(self.draw_seeds(1)[0]))
        actions = super().choose(request)
        self.positions += budget * (self.choices - before)
        return actions


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("rivals", nargs="*", default=["mcts", "engine"])
parser.add_argument("--simulations", type=int, default=20, help="of MCTSBot")
parser.add_argument("--games", type=int, default=4)
args = parser.parse_args()
game, bot_name = make_game("duel"), f"openspiel:mcts:{args.simulations}"

for family in args.rivals:
    evaluate(game, [f"{family}:10", "openspiel:random"], 2)  # loads the compiled code
    ours = Paced(family, bot := Timed(bot_name))
    result = evaluate(game, [ours, bot], args.games)
    print(result.summary().assign(cpu_seconds_a_move=[ours.pace, bot.pace]).round(3).to_string(index=False), flush=True)
