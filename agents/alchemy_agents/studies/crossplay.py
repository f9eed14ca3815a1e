"""Every run against every other, which shows what a run learnt only about its own partners."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from alchemy_agents.analysis.charts import save_figure
from alchemy_agents.analysis.comparison import plot_crossplay
from alchemy_agents.core.command import one_command
from alchemy_agents.evaluation.matches import MAX_GAMES, resolve_games
from alchemy_agents.studies.folder import conclude, study_folder
from alchemy_agents.studies.players import Player
from alchemy_agents.studies.runs import run_configs
from alchemy_agents.studies.store import Field
from alchemy_env import InputError
from alchemy_env.errors import whole_number
from alchemy_env.formats.files import FilePath

MAX_RUNS = 64


@dataclass(frozen=True)
class Crossplay:
    """What `crossplay` found."""

    folder: Path  # it also holds crossplay.pdf, .svg and .png
    matrix: pd.DataFrame  # the row's win rate when the column takes every other seat
    matches: pd.DataFrame  # a row for each of its cells, with the interval and the truncated games


@one_command()
def crossplay(
    runs: Sequence[FilePath],
    games: int = 200,
    seed: int = 0,
    *,
    out: FilePath | None = None,
    workers: int | None = None,
    ray: str | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Crossplay:
    """Let each run play `games` games against copies of each, itself included, in the first run's game.

    A sweep's folder stands for all its runs. Called again, it plays only the missing matches.
    """
    configs = run_configs(runs)
    if not 2 <= len(configs) <= MAX_RUNS:
        raise InputError(f"crossplay needs from 2 to {MAX_RUNS} runs, and was given {len(configs)}")
    names, first = list(configs), next(iter(configs.values()))
    variants = resolve_games(first.game, **first.options)
    games, seed = whole_number("games", games, 1, MAX_GAMES), whole_number("seed", seed, 0)
    players, seats = [Player(Path(name), variants[0]) for name in names], variants[0].num_players
    # With two seats, one match fills two cells.
    pairs = [(one, other) for one, other in product(range(len(names)), repeat=2) if seats > 2 or one <= other]
    field = Field(variants, players, names, games, seed)

    settings = {"game": repr(variants), "agents": names, "games": games, "seed": seed}
    with study_folder(out, "crossplay", settings, players) as folder:
        failures: dict[str, Exception] = {}
        cells: dict[tuple[int, ...], dict[Any, Any]] = {}
        for pair, result in field.play(folder, pairs, failures, workers=workers, ray=ray, on_progress=on_progress):
            own, opponent, *_ = result.summary().drop(columns="agent").to_dict("records")
            cells |= ({pair[::-1]: opponent} if seats == 2 else {}) | {pair: own}
        if not cells:
            return conclude(folder, {}, failures, None)
        table = pd.DataFrame([{"run": names[a], "rival": names[b], **cells[a, b]} for a, b in sorted(cells)])
        rates, truncated = (
            table.pivot(index="run", columns="rival", values=name).reindex(index=names, columns=names)
            for name in ("win_rate", "truncated")
        )
        save_figure(plot_crossplay(rates, truncated, seats), folder, "crossplay")
        corner = "run" if "run" not in names else "run/"
        tables = {"matrix": rates.rename_axis(index=corner, columns=None).reset_index(), "matches": table}
        return conclude(folder, tables, failures, Crossplay(folder, **tables))
