"""Training over seeds × settings, summarised by interquartile mean."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from alchemy_agents.core.command import one_command
from alchemy_agents.core.identity import numbered
from alchemy_agents.core.statistics import interquartile_mean, seeds_interval
from alchemy_agents.studies.folder import conclude, study_folder
from alchemy_env import InputError
from alchemy_env.errors import is_list
from alchemy_env.formats.files import FilePath

MAX_RUNS = 10_000


@dataclass(frozen=True)
class Sweep:
    """What `sweep` found."""

    folder: Path
    summary: pd.DataFrame  # a row for each setting and opponent, with an interval if there are several seeds
    runs: pd.DataFrame  # a row for each setting, seed and opponent


@one_command()
def sweep(
    game: str,
    grid: Mapping[str, Sequence[Any]],
    seeds: Sequence[int] = (0, 1, 2),
    *,
    config: FilePath | None = None,
    settings: Mapping[str, Any] | None = None,
    out: FilePath | None = None,
    workers: int | None = None,
    ray: str | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Sweep:
    """Train every combination in `grid` with every seed. Called again, it goes on from its runs' checkpoints."""
    from alchemy_agents.studies.runs import plan, require_same_code, train_missing  # torch takes seconds to import

    for name, values in grid.items():
        if not (is_list(values) or isinstance(values, np.ndarray)) or not len(values):
            raise InputError(f"{name}: a sweep needs a list of values, such as [0.01, 0.02]")
    count = len(seeds) if is_list(seeds) or isinstance(seeds, np.ndarray) else 0
    if (total := count * math.prod(map(len, grid.values()))) > MAX_RUNS:
        raise InputError(f"this sweep has {total:,} runs, and the limit is {MAX_RUNS:,}")
    if not count or "seed" in grid or "seed" in (settings or {}) or len(set(seeds)) != count:
        raise InputError("give the seeds as a list of different numbers, and not as a setting")
    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    runs = {f"setting{number}-seed{seed}": (number, seed) for number in range(len(points)) for seed in seeds}
    given = {name: {**(settings or {}), **points[number], "seed": seed} for name, (number, seed) in runs.items()}
    labels = numbered(list(map(_label, points)))  # so that runs of two settings are never pooled as seeds
    planned, out, notes = plan("sweep", game, config, given, out)
    if not all(each.evaluation.opponents for each in planned.configs.values()):
        raise InputError("evaluation.opponents: a sweep needs at least one to compare its runs by")

    with study_folder(out, "sweep", {}, notes=notes) as folder:
        require_same_code(folder, planned.configs)
        failures: dict[str, Exception] = {}
        results = train_missing(folder / "sweep.json", planned, workers, ray, on_progress, failures)
        rows = [
            {"run": name, "setting": labels[number], "seed": seed, **row}
            for name, (number, seed) in runs.items()
            for row in results[name]
        ]
        tables = {"summary": _summarise(pd.DataFrame(rows)), "runs": pd.DataFrame(rows)} if rows else {}
        return conclude(folder, tables, failures, Sweep(folder, **tables) if rows else None)


def _label(point: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={getattr(value, '__name__', value)}" for name, value in point.items()) or "default"


def _summarise(runs: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (setting, opponent), group in runs.groupby(["setting", "opponent"], sort=False):
        low, high = seeds_interval(group["win_rate"], group[["low", "high"]], (0, 1), trimmed=True)
        wins = {"win_rate_iqm": interquartile_mean(group["win_rate"]), "low": low, "high": high}
        rest = {"mean_return_iqm": interquartile_mean(group["mean_return"]), "truncated": group["truncated"].mean()}
        rows.append({"setting": setting, "opponent": opponent, **wins, **rest, "seeds": len(group)})
    return pd.DataFrame(rows)
