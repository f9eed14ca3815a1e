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
        Table(("engine-v0:2000",), 120, held_out=True),
        Table(("engine-v0:6000",), 60, held_out=True),
        Table(("engine-v0:20000",), 40, held_out=True),
    ),
    met_held_out=("engine-v0", "engine-v1", "ppo-v2"),  # the last two were tuned against the first
)

TASKS = (LADDER,)
