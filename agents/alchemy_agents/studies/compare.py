"""Several runs side by side: their curves, and their kept weights on one Elo scale."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from alchemy_agents.analysis.comparison import across_seeds, plot_comparison
from alchemy_agents.core.storage import replacing, write_json
from alchemy_agents.evaluation.anchored import rate_anchored
from alchemy_agents.evaluation.matches import resolve_games
from alchemy_agents.evaluation.rivals import play_against
from alchemy_agents.networks.history import kept_weights, weights_file
from alchemy_agents.networks.weights import read_weights
from alchemy_agents.registry import make_agent, providing
from alchemy_agents.studies.folder import STUDY_FORMAT, conclude, fingerprint, stored, study_folder
from alchemy_agents.studies.workers import pack_agent, run_tasks
from alchemy_agents.training.config import Config
from alchemy_agents.training.curves import load_metrics
from alchemy_agents.training.run_folder import CONFIG_FILE
from alchemy_agents.training.settings import flatten, load_config
from alchemy_env import Game, InputError
from alchemy_env.errors import whole_number
from alchemy_env.formats.files import FilePath, content_hash, read_toml, user_path

MAX_ENTRANTS = 1000
# These do not make a run another experiment.
_INCIDENTAL = ("seed", "threads", "device", "precision", "checkpoint_seconds", "keep_every", "evaluation.")


@dataclass(frozen=True)
class Comparison:
    folder: Path  # it also holds comparison.png
    ratings: pd.DataFrame  # a row for each run's kept weights and each baseline, with intervals over deals
    groups: pd.DataFrame  # the ratings of runs that differ only in their seed, with intervals over seeds
    curves: pd.DataFrame  # their win rates during training, likewise


def compare(
    runs: Sequence[FilePath],
    baselines: Sequence[str] = ("greedy", "random"),
    games: int = 100,
    seed: int = 0,
    *,
    out: FilePath | None = None,
    workers: int | None = None,
    ray: str | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Comparison:
    """Rate each run's kept weights in the first run's game, with the first baseline at Elo 0.

    Each meets the baselines, the weights before it and the next run's at the same point, `games` times.
    A sweep's folder stands for all its runs. Called again, it plays only the missing matches.
    """
    configs = _configs(runs)
    if isinstance(baselines, str) or not baselines:
        raise InputError('baselines must be a list of at least one agent, such as ["greedy"]')
    first = next(iter(configs.values()))
    variants, labels = resolve_games(first.game, **first.options), _group_labels(configs)
    metrics = {run: load_metrics(run) for run in configs}
    baselines = list(dict.fromkeys(baselines))
    entrants: list[dict[str, Any]] = [{"agent": name, "source": name} for name in baselines]
    ladders = []
    for run, config in configs.items():
        kept = kept_weights(run) | {_steps_of(run, metrics[run]): weights_file(run)}
        ladders.append(list(range(len(entrants), len(entrants) + len(kept))))
        about = {"run": run, "group": labels[run], "seed": config.seed}
        entrants += [
            {"agent": f"{run}@{steps}", "source": file, "steps": steps} | about for steps, file in kept.items()
        ]
    if len(entrants) > MAX_ENTRANTS:
        raise InputError(f"these runs kept {len(entrants)} weights, and the limit is {MAX_ENTRANTS}; compare fewer")
    sources = [entrant.pop("source") for entrant in entrants]
    settings = {
        "game": repr(variants),
        "agents": [entrant["agent"] for entrant in entrants],
        "weights or code": [fingerprint(make_agent(source, variants[0])) for source in sources],
        "games": whole_number("games", games, 1),
        "seed": whole_number("seed", seed, 0),
    }

    def task(pair: tuple[int, int]) -> Callable[[], Any]:
        return partial(
            _play, variants, [pack_agent(make_agent(sources[each], variants[0])) for each in pair], games, seed
        )

    with study_folder(out, "compare", settings) as folder:
        (folder / "matches").mkdir(exist_ok=True)
        pairs = {f"{one}-{other}": (one, other) for one, other in _pairings(len(baselines), ladders)}
        files = {key: folder / "matches" / f"{key}.json" for key in pairs}
        played = {key: stored(file, STUDY_FORMAT, partial(_is_whole, key)) for key, file in files.items()}
        missing = [key for key in pairs if played[key] is None]
        failures: dict[str, Exception] = {}
        finished = run_tasks(((key, task(pairs[key])) for key in missing), workers, ray, failures=failures)
        for done, (key, points) in enumerate(finished, len(pairs) - len(missing) + 1):
            played[key] = {"format": STUDY_FORMAT, "points": points, "checksum": content_hash([key, points])}
            write_json(files[key], played[key])
            if on_progress is not None:
                on_progress(done, len(pairs))
        if failures:
            return cast(Comparison, conclude(folder, {}, failures, None))

        points = np.array([match["points"] for match in played.values() if match is not None])
        elo = dict(zip(("elo", "low", "high"), rate_anchored(np.array(list(pairs.values())), points), strict=True))
        ratings = pd.DataFrame(entrants).astype({"steps": "Int64", "seed": "Int64"}).assign(**elo)
        curves = across_seeds(_curves(metrics, labels), ["group", "opponent"], "win_rate")
        tables = {"ratings": ratings, "groups": across_seeds(ratings.dropna(), ["group"], "elo"), "curves": curves}
        with replacing(folder / "comparison.png") as scratch:
            plot_comparison(**tables).savefig(scratch, dpi=110)
        return conclude(folder, tables, failures, Comparison(folder, **tables))


def _steps_of(run: str, metrics: pd.DataFrame) -> int:
    """Weights of format 1 do not say how long they were trained."""
    return int(read_weights(run)[0]["trained_for"].get("steps", metrics["steps"].max()))


def _is_whole(key: str, match: dict[str, Any]) -> bool:
    return match.get("checksum") == content_hash([key, match.get("points")])


def _configs(runs: Sequence[FilePath]) -> dict[str, Config]:
    if isinstance(runs, str | os.PathLike) or not runs:
        raise InputError("give a list of one or more run folders")
    configs = {}
    for given in map(user_path, runs):
        swept = (
            sorted(file.parent for file in given.glob(f"*/{CONFIG_FILE}")) if (given / "sweep.json").exists() else []
        )
        for run in swept or [given]:
            if not (run / CONFIG_FILE).is_file():
                raise InputError(f"{run} is not a run folder: it has no {CONFIG_FILE}")
            configs[str(run)] = load_config(str(read_toml(run / CONFIG_FILE).get("game")), run / CONFIG_FILE)
    return configs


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
    return pairs


def _play(variants: list[Game], agents: list[bytes], games: int, seed: int) -> Any:
    """Deals × 2: the points of the first agent, and of the second, which fills all the other seats."""
    with providing({"one": agents[0], "other": agents[1]}):
        played = play_against("one", "other", variants, games, seed).games
    # Sharing the points among its copies keeps equal agents at equal ratings. A truncated game is a draw.
    players, drawn = variants[0].num_players, played["truncated"]
    points = (played["winner"] == 0) + drawn / players, (played["winner"] > 0) / (players - 1) + drawn / players
    return np.transpose([np.bincount(played["deal"], each) for each in points]).tolist()


def _curves(metrics: dict[str, pd.DataFrame], labels: dict[str, str]) -> pd.DataFrame:
    rows = [
        {"group": labels[run], "opponent": opponent, "steps": row["steps"], "win_rate": row[f"win_rate/{opponent}"]}
        | {end: row[f"win_rate_{end}/{opponent}"] for end in ("low", "high")}
        for run, frame in metrics.items()
        for opponent in (str(name).removeprefix("win_rate/") for name in frame if str(name).startswith("win_rate/"))
        for row in frame.dropna(subset=f"win_rate/{opponent}").to_dict("records")
    ]
    return pd.DataFrame(rows, columns=["group", "opponent", "steps", "win_rate", "low", "high"])
