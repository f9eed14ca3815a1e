"""Training over seeds × settings, summarised by interquartile mean."""

import inspect
import math
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from alchemy_agents.core.agent import Agent
from alchemy_agents.core.classes import pack_with_code, standing_in
from alchemy_agents.core.statistics import interquartile_mean, seeds_interval
from alchemy_agents.core.storage import read_json, replacing
from alchemy_agents.evaluation.matches import resolve_games
from alchemy_agents.networks.blueprint import network_class
from alchemy_agents.registry import first_release_name, make_agent, providing
from alchemy_agents.studies.fingerprints import first_release_fingerprint
from alchemy_agents.studies.folder import STUDY_FORMAT, conclude, default_folder, fingerprint, stored, study_folder
from alchemy_agents.studies.workers import pack_agent, run_tasks
from alchemy_agents.training.config import Config
from alchemy_agents.training.learner import learner_class
from alchemy_agents.training.run_folder import RESULTS_FILE, RUN_FORMAT
from alchemy_agents.training.settings import flatten, given_settings, in_format_1, load_config
from alchemy_agents.training.train import train
from alchemy_env import Game, InputError
from alchemy_env.formats.files import FilePath, as_toml, content_hash, user_path

MAX_RUNS = 10_000
_AgentMaker: TypeAlias = Callable[[str, Game], Agent]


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
    for name, values in grid.items():
        if not isinstance(values, list | tuple | np.ndarray) or not len(values):
            raise InputError(f"{name}: a sweep needs a list of values, such as [0.01, 0.02]")
    is_list = isinstance(seeds, Sequence | np.ndarray)
    if is_list and (count := len(seeds) * math.prod(map(len, grid.values()))) > MAX_RUNS:
        raise InputError(f"this sweep has {count:,} runs, and the limit is {MAX_RUNS:,}")
    if not is_list or "seed" in grid or "seed" in (settings or {}) or not len(seeds) or len(set(seeds)) != len(seeds):
        raise InputError("give the seeds as a list of different numbers, and not as a setting")
    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    runs = {f"setting{number}-seed{seed}": (point, seed) for number, point in enumerate(points) for seed in seeds}
    given = {name: {**(settings or {}), **point, "seed": seed} for name, (point, seed) in runs.items()}
    out, configs, about, agents = _plan(game, config, given, out)

    with study_folder(out, "sweep", about) as folder:
        missing = [name for name in runs if _stored_results(folder / name) is None]
        tasks = ((name, _as_task(configs[name], agents)) for name in missing)
        failures: dict[str, Exception] = {}
        finished = run_tasks(tasks, workers, ray, failures=failures)
        for done, (name, files) in enumerate(finished, len(runs) - len(missing) + 1):
            # The results come last, since they mark a run as complete.
            for relative in sorted(files, key=lambda file: file == RESULTS_FILE):
                (folder / name / relative).parent.mkdir(parents=True, exist_ok=True)
                with replacing(folder / name / relative) as scratch:
                    scratch.write_bytes(files[relative])
            if on_progress is not None:
                on_progress(done, len(runs))
        rows = [
            {"run": name, "setting": _label(point), "seed": seed, **row}
            for name, (point, seed) in runs.items()
            if name not in failures
            for row in _stored_results(folder / name) or ()
        ]
        tables = {"summary": _summarise(pd.DataFrame(rows)), "runs": pd.DataFrame(rows)} if rows else {}
        return conclude(folder, tables, failures, Sweep(folder, **tables) if rows else None)


def _label(point: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={getattr(value, '__name__', value)}" for name, value in point.items()) or "default"


def _stored_results(run: Path) -> list[dict[str, Any]] | None:
    """None for a run that is still to do. One whose results are damaged is trained again."""
    results = (stored(run / RESULTS_FILE, RUN_FORMAT) or {}).get("results")
    columns = {"opponent", "win_rate", "mean_return", "truncated"}
    is_whole = isinstance(results, list) and all(isinstance(row, dict) and columns <= row.keys() for row in results)
    return results if is_whole and results else None


def _plan(
    game: str, file: FilePath | None, given: dict[str, dict[str, Any]], out: FilePath | None
) -> tuple[FilePath | None, dict[str, Config], dict[str, Any], _AgentMaker]:
    """The folder, each run's settings, the manifest and the agents. A stored study keeps its own settings."""
    manifest = None if out is None else user_path(out) / "sweep.json"
    if manifest is None and (earlier := _as_first_release(game, file, given)) is not None:
        manifest = default_folder("sweep", earlier) / "sweep.json"
    kept = read_json(manifest, STUDY_FORMAT).get("settings") if manifest is not None and manifest.exists() else None
    if isinstance(kept, dict) and kept.keys() == given.keys() and all(isinstance(each, dict) for each in kept.values()):
        configs = {name: load_config(game, None, kept[name]) for name in given}
        asked = {name: flatten(kept[name]) | given_settings(file, given[name]) for name in given}
        if all(
            load_config(game, None, asked[name] | {"format": kept[name].get("format")}) == configs[name]
            for name in given
        ):
            agents = _first_release_agent if any(each.get("format") == 1 for each in kept.values()) else make_agent
            return manifest and manifest.parent, configs, _manifest(kept, configs, agents), agents
    configs = {name: load_config(game, file, settings) for name, settings in given.items()}
    dumped = {name: each.model_dump(mode="json") for name, each in configs.items()}
    return out, configs, _manifest(dumped, configs, make_agent), make_agent


def _as_first_release(game: str, file: FilePath | None, given: dict[str, dict[str, Any]]) -> dict[str, Any] | None:
    """The manifest that the first release wrote for this call, after which it named its folder."""
    try:
        configs = {name: load_config(game, file, settings | {"format": 1}) for name, settings in given.items()}
        dumped = {name: in_format_1(each) for name, each in configs.items()}
        return _manifest(dumped, configs, _first_release_agent)
    except InputError:  # so that release cannot have run it
        return None


def _first_release_agent(name: str, game: Game) -> Agent:
    return make_agent(first_release_name(name), game)


def _manifest(settings: dict[str, Any], configs: dict[str, Config], agents: _AgentMaker) -> dict[str, Any]:
    """Making it checks every run's cards, agents and classes before any work starts."""
    contents, identify = {}, first_release_fingerprint if agents is _first_release_agent else fingerprint
    for name, config in configs.items():
        if not config.evaluation.opponents:
            raise InputError("evaluation.opponents: a sweep needs at least one to compare its runs by")
        games = resolve_games(config.game, **config.options)
        contents[name] = {
            "cards": [game.cards_hash for game in games],
            "agents": [identify(agents(each, games[0])) for each in config.agent_names],
        }
        if own := _own_classes(config):
            contents[name]["code"] = [_source_hash(each) for each in own.values()]
    return {"settings": settings, "cards, weights or code": contents}


def _own_classes(config: Config) -> dict[str, type]:
    classes = {
        config.network: network_class(config.network, config.game),
        config.learner: learner_class(config.learner),
    }
    return {name: each for name, each in classes.items() if ":" in name}


def _source_hash(own: type) -> str | None:
    try:
        return content_hash(inspect.getsource(own))
    except (OSError, TypeError):  # typed at a prompt
        return None


def _as_task(config: Config, agents: _AgentMaker) -> Callable[[], dict[str, bytes]]:
    """A run with its card files, agents and classes packed in."""
    games = resolve_games(config.game, **config.options)
    packed = {name: pack_agent(agents(name, games[0])) for name in config.agent_names}
    classes = {name: pack_with_code(each, each.__module__) for name, each in _own_classes(config).items()}
    cards = [as_toml(game.cards) for game in games] if set(config.card_files) - set(games[0].built_in_cards) else []
    return partial(_train_elsewhere, flatten(config.model_dump(mode="json")), cards, packed, classes)


def _train_elsewhere(
    settings: dict[str, Any], cards: list[str], agents: dict[str, bytes], classes: dict[str, bytes]
) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as scratch, providing(agents), standing_in(classes):
        files, run = [Path(scratch, f"{index}.toml") for index in range(len(cards))], Path(scratch, "run")
        for file, text in zip(files, cards, strict=True):
            file.write_text(text, encoding="utf-8")
        train(settings["game"], run, settings=settings | ({"options.cards": files} if files else {}))
        return {path.relative_to(run).as_posix(): path.read_bytes() for path in run.rglob("[!.]*") if path.is_file()}


def _summarise(runs: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (setting, opponent), group in runs.groupby(["setting", "opponent"], sort=False):
        low, high = seeds_interval(group["win_rate"], group[["low", "high"]], (0, 1), trimmed=True)
        iqm = {f"{name}_iqm": interquartile_mean(group[name].to_numpy()) for name in ("win_rate", "mean_return")}
        rest = {
            "low": low,
            "high": high,
            "mean_return_iqm": iqm.pop("mean_return_iqm"),
            "truncated": group["truncated"].mean(),
        }
        rows.append({"setting": setting, "opponent": opponent, **iqm, **rest, "seeds": len(group)})
    return pd.DataFrame(rows)
