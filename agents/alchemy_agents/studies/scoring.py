"""From the games of a task's tables to an entry of the benchmark's results."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from alchemy_agents.core.statistics import seeds_interval, sum_interval
from alchemy_agents.core.tasks import Task
from alchemy_agents.studies.seating import table_figures

_LOST = {"share": 0.0, "low": 0.0, "high": 0.0, "truncated": 0.0, "games": 0}
_MATCH_COLUMNS = r"deal|seed|card_set|turns|truncated|winner|forfeit|score|.*_\d+"


def score(task: Task, seeds: Sequence[Mapping[int, pd.DataFrame]]) -> dict[str, Any]:
    """`seeds` has, for each seed of training, the games by table. A table that is missing counts as lost."""
    numbers = range(len(task.tables))
    figures = [pd.DataFrame(table_figures(own[n]) if n in own else _LOST for n in numbers) for own in seeds]
    held_out = [n for n in numbers if task.tables[n].held_out]
    halves = {"open": [n for n in numbers if n not in held_out], "held_out": held_out}
    games = pd.concat(
        frame.assign(turns=frame["turns"] // (1 + len(task.tables[n].rivals)) + 1)
        for own in seeds
        for n, frame in own.items()
    )
    rounds = games["turns"][games["winner"] == 0]
    measured = games.loc[:, ~games.columns.str.fullmatch(_MATCH_COLUMNS)]
    return _mean_over(figures, numbers) | {
        **{half: _mean_over(figures, own) if held_out else None for half, own in halves.items()},
        "tables": [
            {"rivals": list(table.rivals), "held_out": table.held_out} | _mean_over(figures, [n])
            for n, table in enumerate(task.tables)
        ],
        "wins": round(len(rounds) / len(games), 4),
        "rounds_to_win": round(float(rounds.mean()), 1) if len(rounds) else None,
        "measures": {name: round(float(column.mean()), 4) for name, column in measured.items()},
        "seeds": len(seeds),
    }


def _mean_over(figures: Sequence[pd.DataFrame], tables: Sequence[int]) -> dict[str, Any]:
    """The mean of these tables for each seed, and then across the seeds."""
    seeds, weights = [each.loc[list(tables)] for each in figures], np.full(len(tables), 1 / len(tables))
    means = [each["share"].mean() for each in seeds]
    ends = [sum_interval(each["share"], each[["low", "high"]], weights) for each in seeds]
    low, high = ends[0] if len(seeds) == 1 else seeds_interval(means, ends, (0, 1), same_deals=True)
    shares, every = {"score": np.mean(means), "low": max(0, low), "high": min(1, high)}, pd.concat(seeds)
    return {name: round(100 * float(share), 2) for name, share in shares.items()} | {
        "truncated": round(float((every["truncated"] * every["games"]).sum() / max(1, every["games"].sum())), 4),
        "games": int(seeds[0]["games"].sum()),
    }
