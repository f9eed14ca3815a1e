"""Training over seeds × settings, summarised by interquartile mean."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from alchemy_agents.core.statistics import bootstrap_interval, interquartile_mean
from alchemy_agents.core.storage import read_json, replacing
from alchemy_agents.evaluation.matches import resolve_games
from alchemy_agents.registry import make_agent, providing
from alchemy_agents.studies.folder import fingerprint, study_folder, write_tables
from alchemy_agents.studies.workers import pack_agent, run_tasks
from alchemy_agents.training.config import LEAGUE, Config
from alchemy_agents.training.learner_games import SELF
from alchemy_agents.training.run_folder import RESULTS_FILE, RUN_FORMAT
from alchemy_agents.training.settings import flatten, load_config
from alchemy_agents.training.train import train
from alchemy_env import InputError
from alchemy_env.formats.files import FilePath, as_toml


@dataclass(frozen=True)
class Sweep:
    folder: Path
    summary: pd.DataFrame  # a row for each setting and opponent
    runs: pd.DataFrame  # a row for each setting, seed and opponent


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
    """Train every combination in `grid` with every seed. Called again, it trains only the missing runs."""
    if "seed" in grid or "seed" in (settings or {}) or not seeds or len(set(seeds)) != len(seeds):
        raise InputError("give the seeds as a list of different numbers, and not as a setting")
    for name, values in grid.items():
        if not isinstance(values, list | tuple) or not values:
            raise InputError(f"{name}: a sweep needs a list of values, such as [0.01, 0.02]")
    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    runs = {f"setting{number}-seed{seed}": (point, seed) for number, point in enumerate(points) for seed in seeds}
    configs = {
        name: load_config(game, config, {**(settings or {}), **point, "seed": seed})
        for name, (point, seed) in runs.items()
    }
    tasks, contents = {}, {}
    for name, each in configs.items():
        tasks[name], contents[name] = _as_task(each)

    about = {
        "settings": {name: each.model_dump(mode="json") for name, each in configs.items()},
        "cards, weights or code": contents,
    }
    with study_folder(out, "sweep", about) as folder:
        missing = {name: task for name, task in tasks.items() if not (folder / name / RESULTS_FILE).exists()}
        for done, (name, files) in enumerate(run_tasks(missing, workers, ray), len(tasks) - len(missing) + 1):
            # The results come last, since they mark a run as complete.
            for relative in sorted(files, key=lambda file: file == RESULTS_FILE):
                (folder / name / relative).parent.mkdir(parents=True, exist_ok=True)
                with replacing(folder / name / relative) as scratch:
                    scratch.write_bytes(files[relative])
            if on_progress is not None:
                on_progress(done, len(tasks))
        rows = [
            {
                "run": name,
                "setting": ", ".join(f"{k}={v}" for k, v in point.items()) or "default",
                "seed": seed,
                **row,
            }
            for name, (point, seed) in runs.items()
            for row in read_json(folder / name / RESULTS_FILE, RUN_FORMAT)["results"]
        ]
        tables = {"summary": _summarise(pd.DataFrame(rows)), "runs": pd.DataFrame(rows)}
        write_tables(folder, tables)
    return Sweep(folder, **tables)


def _as_task(config: Config) -> tuple[Callable[[], dict[str, bytes]], dict[str, Any]]:
    """A run with its card files and agents packed in, which checks them before any work starts; and their hashes."""
    if not config.evaluation.opponents:
        raise InputError("evaluation.opponents: a sweep needs at least one to compare its runs by")
    games = resolve_games(config.game, **config.options)
    evaluation = config.evaluation
    names = {
        *config.opponents,
        *evaluation.opponents,
        *evaluation.curve_opponents,
        config.imitation.teacher,
        *config.imitation.keep_against,
        config.start_from,
    }
    agents = {name: make_agent(name, games[0]) for name in sorted(names - {SELF, LEAGUE, ""})}
    packed = {name: pack_agent(agent) for name, agent in agents.items()}
    hashes = {"cards": [game.cards_hash for game in games], "agents": [fingerprint(each) for each in agents.values()]}
    cards = [as_toml(game.cards) for game in games] if config.card_files else []
    return partial(_train_elsewhere, flatten(config.model_dump(mode="json")), cards, packed), hashes


def _train_elsewhere(settings: dict[str, Any], cards: list[str], agents: dict[str, bytes]) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as scratch, providing(agents):
        files, run = [Path(scratch, f"{index}.toml") for index in range(len(cards))], Path(scratch, "run")
        for file, text in zip(files, cards, strict=True):
            file.write_text(text, encoding="utf-8")
        train(settings["game"], run, settings=settings | ({"options.cards": files} if files else {}))
        return {path.relative_to(run).as_posix(): path.read_bytes() for path in run.rglob("[!.]*") if path.is_file()}


def _summarise(runs: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (setting, opponent), group in runs.groupby(["setting", "opponent"], sort=False):
        low, high = bootstrap_interval(group["win_rate"], interquartile_mean)
        iqm = {f"{name}_iqm": interquartile_mean(group[name].to_numpy()) for name in ("win_rate", "mean_return")}
        rest = {
            "low": low,
            "high": high,
            "mean_return_iqm": iqm.pop("mean_return_iqm"),
            "truncated": group["truncated"].mean(),
        }
        rows.append({"setting": setting, "opponent": opponent, **iqm, **rest, "seeds": len(group)})
    return pd.DataFrame(rows)
