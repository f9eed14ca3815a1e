"""Several runs side by side: their curves, and their kept weights on one Elo scale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from alchemy_agents.analysis.charts import save_figure
from alchemy_agents.analysis.comparison import AXES, across_seeds, plot_comparison
from alchemy_agents.core.command import one_command
from alchemy_agents.evaluation.matches import MAX_GAMES, resolve_games
from alchemy_agents.evaluation.ratings import rate
from alchemy_agents.interop.llm import without_limits
from alchemy_agents.networks.history import kept_weights, weights_file
from alchemy_agents.networks.weights import read_weights
from alchemy_agents.studies.folder import conclude, enter, study_folder
from alchemy_agents.studies.players import Player
from alchemy_agents.studies.runs import run_configs
from alchemy_agents.studies.store import Field
from alchemy_agents.training.config import Config, flatten
from alchemy_agents.training.curves import load_metrics
from alchemy_env import InputError
from alchemy_env.errors import whole_number
from alchemy_env.formats.files import FilePath, known_name

MAX_ENTRANTS = 1000
# These do not make a run another experiment.
_INCIDENTAL = ("seed", "threads", "device", "precision", "checkpoint_seconds", "keep_every", "evaluation.")


@dataclass(frozen=True)
class Comparison:
    """What `compare` found."""

    folder: Path  # it also holds comparison.pdf, .svg and .png
    ratings: pd.DataFrame  # a row for each run's kept weights and each baseline, with intervals over deals
    groups: pd.DataFrame  # the ratings of runs that differ only in their seed, with intervals over seeds
    curves: pd.DataFrame  # their win rates during training, likewise


@one_command()
def compare(
    runs: Sequence[FilePath],
    baselines: Sequence[str] = ("greedy", "random"),
    games: int = 100,
    seed: int = 0,
    *,
    x: str = "steps",
    out: FilePath | None = None,
    workers: int | None = None,
    ray: str | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Comparison:
    """Rate the weights that each run kept, in the first run's game, with the first baseline at Elo 0.

    Each meets the baselines, the weights before it and the next run's at the same point, `games` times.
    A sweep's folder stands for all its runs. Called again, it plays only the missing matches.
    `x` is the chart's axis: "steps" or "seconds".
    """
    configs, x = run_configs(runs), known_name("x axis", x, choices=tuple(AXES))
    if isinstance(baselines, str) or not baselines:
        raise InputError('baselines must be a list of at least one agent, such as ["greedy"]')
    first = next(iter(configs.values()))
    variants, group_of = resolve_games(first.game, **first.options), _group_labels(configs)
    metrics = {run: load_metrics(run) for run in configs}
    baselines = list(dict.fromkeys(baselines))
    entrants: list[dict[str, Any]] = [{"agent": without_limits(name), "source": name} for name in baselines]
    ladders = []
    for run, config in configs.items():
        kept = kept_weights(run) | {_steps_of(run, metrics[run]): weights_file(run)}
        ladders.append(list(range(len(entrants), len(entrants) + len(kept))))
        about = {"run": run, "group": group_of[run], "seed": config.seed}
        seconds = np.interp(list(kept), metrics[run]["steps"], metrics[run]["seconds"])
        entrants += [
            {"agent": f"{run}@{steps}", "source": file, "steps": steps, "seconds": time} | about
            for (steps, file), time in zip(kept.items(), seconds, strict=True)
        ]
    if len(entrants) > MAX_ENTRANTS:
        raise InputError(f"these runs kept {len(entrants)} weights, and the limit is {MAX_ENTRANTS}; compare fewer")
    games, seed = whole_number("games", games, 1, MAX_GAMES), whole_number("seed", seed, 0)
    labels = [each["agent"] for each in entrants]
    settings = {"game": repr(variants), "agents": labels, "games": games, "seed": seed}
    players = enter(baselines, variants[0], out, "compare", settings)
    # A run that is still training replaces its latest weights, and no others.
    players += [
        Player(each["source"], variants[0], at_rest=each["source"] != weights_file(each["run"]))
        for each in entrants[len(baselines) :]
    ]
    field, pairs = Field(variants, players, labels, games, seed), _pairings(len(baselines), ladders)

    with study_folder(out, "compare", settings, players) as folder:
        failures: dict[str, Exception] = {}
        played = field.play(folder, pairs, failures, workers=workers, ray=ray, on_progress=on_progress)
        by_pair = {pair: result.points_by_deal() for pair, result in played}
        if failures:
            return conclude(folder, {}, failures, None)

        # Sharing the rest of the points among the opponent's copies keeps equal agents at equal ratings.
        own, seats = np.array([by_pair[pair] for pair in pairs]), variants[0].num_players
        points = np.stack([own, (seats - own) / (seats - 1)], axis=-1).round(9)
        elo = dict(zip(("elo", "low", "high"), rate(np.array(pairs), points, anchor=0), strict=True))
        ratings = (
            pd.DataFrame(entrants).drop(columns="source").astype({"steps": "Int64", "seed": "Int64"}).assign(**elo)
        )
        curves = _curves(metrics, group_of, configs)
        groups = across_seeds(ratings.dropna(subset="run"), ["group"], "elo")
        tables = {
            "ratings": ratings,
            "groups": groups,
            "curves": across_seeds(curves, ["group", "opponent"], "win_rate"),
        }
        save_figure(plot_comparison(ratings, curves, x), folder, "comparison")
        return conclude(folder, tables, {}, Comparison(folder, **tables))


def _steps_of(run: str, metrics: pd.DataFrame) -> int:
    """As its weights say, or else its metrics."""
    return int(read_weights(run)[0]["trained_for"].get("steps", metrics["steps"].max()))


def _group_labels(configs: dict[str, Config]) -> dict[str, str]:
    """Runs that differ only in their seed share a label: what sets them apart, or else their first folder's name."""
    settings = {}
    for run, config in configs.items():
        cards = [game.cards_hash for game in resolve_games(config.game, **config.options)]
        flat = flatten(config.model_dump(mode="json")) | {"options.cards": cards}
        settings[run] = {key: value for key, value in flat.items() if not key.startswith(_INCIDENTAL)}
    keys = dict.fromkeys(key for each in settings.values() for key in each)
    varied = [key for key in keys if len({repr(each.get(key)) for each in settings.values()}) > 1]
    if 1 <= len(varied) <= 2:
        return {run: ", ".join(f"{key}={each.get(key)}" for key in varied) for run, each in settings.items()}
    return {run: next(other for other in settings if settings[other] == each) for run, each in settings.items()}


def _pairings(baselines: int, ladders: list[list[int]]) -> list[tuple[int, int]]:
    """Few enough to grow in step with the entrants, and close enough in strength to tell something."""
    pairs = list(combinations(range(baselines), 2))
    pairs += [(entrant, baseline) for ladder in ladders for entrant in ladder for baseline in range(baselines)]
    pairs += [(later, earlier) for ladder in ladders for earlier, later in pairwise(ladder)]
    for ladder, following in pairwise(ladders):
        pairs += [
            (entrant, following[-(-(rank + 1) * len(following) // len(ladder)) - 1])
            for rank, entrant in enumerate(ladder)
        ]
    return list(dict.fromkeys(pairs))


def _curves(metrics: dict[str, pd.DataFrame], labels: dict[str, str], configs: dict[str, Config]) -> pd.DataFrame:
    ends = "", "_low", "_high"
    rows = [
        (
            labels[run],
            opponent,
            configs[run].seed,
            row["steps"],
            row["seconds"],
            *(row[f"win_rate{end}/{opponent}"] for end in ends),
        )
        for run, frame in metrics.items()
        for opponent in (str(name).removeprefix("win_rate/") for name in frame if str(name).startswith("win_rate/"))
        for row in frame.dropna(subset=f"win_rate/{opponent}").to_dict("records")
    ]
    return pd.DataFrame(rows, columns=["group", "opponent", "seed", "steps", "seconds", "win_rate", "low", "high"])
