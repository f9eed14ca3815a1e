"""Rows of results. A figure NAME comes with NAME_low and NAME_high, its 95% interval."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from llvmlite.binding import get_host_cpu_name

from alchemy_agents.evaluation.matches import Result, play_against, resolve_games
from alchemy_agents.studies.exploitability import RESPONSES_FILE, exploitability
from alchemy_agents.training.devices import cpu_has_bfloat16
from alchemy_agents.training.run_folder import RUN_FILE

Row: TypeAlias = dict[str, Any]
Rows: TypeAlias = Iterator[Row]


def cpu_name() -> str:
    return f"{get_host_cpu_name()}, {'with' if cpu_has_bfloat16() else 'without'} bfloat16"


def rows_of(table: pd.DataFrame) -> Iterator[Any]:
    return iter(table.itertuples())


def figure(name: str, value: Any, low: Any, high: Any) -> Row:
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def wins(name: str, game: str, agent: str | Path, rival: str | Path, games: int, **options: Any) -> tuple[Row, Result]:
    result = play_against(agent, rival, resolve_games(game, **options), games, 0)
    return figure(name, result.win_rates[0], *result.intervals[0]), result


def match(game: str, agent: str | Path, rival: str, games: int, **options: Any) -> Row:
    rate, result = wins("wins", game, agent, rival, games, **options)
    changes = {"options": ", ".join(f"{name}={value}" for name, value in options.items())}
    return {
        "agent": agent,
        "rival": rival,
        **changes,
        "games": len(result.games),
        **rate,
        "truncated": result.truncated,
    }


def timed_training(game: str, folder: Path, *flags: str) -> Row:
    """Run `alchemy train` in a process of its own, and return what that took. A finished run is not repeated."""
    costs = folder.with_name(f"{folder.name}.json")
    if not costs.exists():
        if (folder / RUN_FILE).exists():
            sys.exit(f"{folder} was stopped halfway, so it cannot be timed: delete it")
        command = [sys.executable, "-m", "alchemy_agents", "train", game, "--out", str(folder), *flags]
        _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
        if status:
            sys.exit(f"{' '.join(command)} failed")
        minutes, megabytes = (usage.ru_utime + usage.ru_stime) / 60, usage.ru_maxrss / 1000
        costs.write_text(json.dumps({"CPU minutes": round(minutes, 1), "peak MB": round(megabytes)}))
    return dict(json.loads(costs.read_text()))


def responses(game: str, folder: Path, steps: int, games: int) -> Rows:
    settings = {"steps": steps, "evaluation.games": games, "evaluation.curve_points": 0}
    exploitability(game, "ppo-v1", folder, settings=settings, resume=(folder / RUN_FILE).exists())
    for row in rows_of(pd.read_csv(folder / RESPONSES_FILE)):
        returns = figure("mean return", row.mean_return, row.low, row.high)
        yield {"response": row.response, "games": row.games, **returns, "truncated": row.truncated}
