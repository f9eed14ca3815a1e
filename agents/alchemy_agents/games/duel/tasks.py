"""Duel's task of the benchmark."""

from alchemy_agents.core.tasks import Matchup, Task

LADDER = Task(
    "duel",
    0,
    "duel_v0",
    (
        Matchup(("greedy-v0",), 400),
        Matchup(("ppo-v0",), 400),
        Matchup(("ppo-v1",), 400),
        Matchup(("engine-v0:2000",), 120, held_out=True),
        Matchup(("engine-v0:6000",), 60, held_out=True),
        Matchup(("engine-v0:20000",), 40, held_out=True),
    ),
    met_held_out=("engine-v1",),
)

TASKS = (LADDER,)
