"""Duel's tasks of the benchmark."""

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

LADDER_V1 = Task(
    "duel",
    1,
    "duel_v0",
    tuple(Matchup((name,), 400) for name in ("greedy-v0", "ppo-v0", "ppo-v1", "ppo-v2")),
    test=(
        *(Matchup((f"heldout-v1:{name}",), 400) for name in ("mmd", "alphazero", "league")),
        Matchup(("engine-v0:100+heldout-v1:value",), 200),
    ),
)
TASKS = (LADDER, LADDER_V1)
# The fingerprint of each one's weights.
TEST_OPPONENTS = {
    "alphazero": "d28cba5e789d1a5f",
    "league": "4216562c610636bf",
    "mmd": "f6ce38ae52901a40",
    "value": "047fec9877b6bca7",
}
