"""Duel's task of the benchmark."""

from alchemy_agents.core.tasks import Table, Task

LADDER = Task(
    "duel",
    0,
    "duel_v0",
    (
        Table(("greedy-v0",), 400),
        Table(("ppo-v0",), 400),
        Table(("ppo-v1",), 400),
        Table(("engine-v0:1000",), 200, held_out=True),
        Table(("engine-v0:3000",), 100, held_out=True),
        Table(("engine-v0:9000",), 60, held_out=True),
    ),
    met_held_out=("engine-v0",),
)

TASKS = (LADDER,)
