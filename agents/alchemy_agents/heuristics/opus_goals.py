"""Opus's goals as tasks: the shortest plan for each, and the ladder that leads to one."""

from typing import Any

import numpy as np

from alchemy_agents.heuristics.opus_plan import WORKSPACE_DTYPE, look_at, make_plan
from alchemy_env import Game
from alchemy_env.compiled import kernel
from alchemy_env.fields import Array


@kernel
def _plan_for(states: Array, setups: Array, works: Array, seat: int) -> None:
    look_at(states[0], setups[0], works[0], seat, seat)
    make_plan(states[0], setups[0], works[0], seat)


def shortest_plan(game: Game, goal: str | None = None) -> list[str]:
    """The fewest `produce` actions that lead from an empty table to `goal`, by default the game's."""
    game = game if goal is None else game.replace(goal=goal)
    work = np.zeros(1, WORKSPACE_DTYPE)
    _plan_for(np.zeros(1, game.state_dtype), game.setup, work, 0)
    return [game.action_names[action] for action in work["plans"][0, 0, : work["lengths"][0, 0]][::-1]]


def goal_ladder(game: Game) -> list[dict[str, Any]]:
    """Options for shorter games on the way to the goal: one for each length of plan, shortest first."""
    on_the_way = [action.split()[1] for action in shortest_plan(game)[:-1]]
    by_length = {len(shortest_plan(game, goal)): goal for goal in on_the_way}
    return [{"goal": by_length[length]} for length in sorted(by_length)]
