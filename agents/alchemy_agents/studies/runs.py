"""A study's runs: reading their settings, and training them, each as a task that carries all it needs."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from alchemy_agents.core.classes import standing_in
from alchemy_agents.core.identity import module_of, version_of
from alchemy_agents.core.storage import read_json, replacing, write_json
from alchemy_agents.evaluation.matches import resolve_games
from alchemy_agents.formats.runs import RUN_FORMAT
from alchemy_agents.networks.blueprint import network_class
from alchemy_agents.networks.history import WEIGHTS_FILE
from alchemy_agents.registry import lasting_name, providing
from alchemy_agents.studies.folder import stored
from alchemy_agents.studies.plans import Plan, other_study, own_code
from alchemy_agents.studies.workers import pack, run_tasks, worker_count
from alchemy_agents.training.config import Config, flatten
from alchemy_agents.training.devices import is_large, resolve
from alchemy_agents.training.run_folder import CHECKPOINT_FILE, CONFIG_FILE, RESULTS_FILE, RUN_FILE
from alchemy_agents.training.settings import load_config
from alchemy_agents.training.train import OnProgress, train
from alchemy_env import InputError
from alchemy_env.formats.files import FilePath, as_toml, read_toml, user_path

FIRST_UPDATE_FILE, FIRST_UPDATE_FORMAT = "first_update.json", 1
_WEIGHTS_A_TENSOR = 16
_RESULT_COLUMNS = {"opponent", "win_rate", "low", "high", "mean_return", "truncated"}


def run_configs(runs: Sequence[FilePath]) -> dict[str, Config]:
    """Each run's settings, by its folder. A sweep's folder stands for all its runs."""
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


def train_missing(
    manifest: Path,
    plan: Plan,
    workers: int | None,
    ray: str | None,
    on_progress: Callable[[int, int], None] | None,
    failures: dict[str, Exception],
) -> dict[str, list[dict[str, Any]]]:
    """Train beside a study's `manifest`. It gives the rows of each run's results; errors go into `failures`."""
    folder = manifest.parent
    results = {run: _stored_results(folder / run) for run in plan.configs}
    missing, hardware = [run for run in results if results[run] is None], _hardware(folder, plan, ray)

    def task(run: str) -> _Run:
        config, stays = plan.configs[run], ray is None and not worker_count(workers)
        return _packed(manifest.absolute(), run, plan, hardware[config.device, config.precision], stays)

    # One seed of each setting stands for the others.
    unproven = {
        run.partition("-seed")[0]: run
        for run, config in plan.configs.items()
        if _lacks_a_version(config) and (folder / run / FIRST_UPDATE_FILE).exists()
    }
    for run, weights in run_tasks(((run, task(run).first_update) for run in unproven.values()), workers, ray):
        _require_same_weights(folder / run, weights)

    finished = run_tasks(((run, task(run).train) for run in missing), workers, ray, failures=failures)
    for done, (run, files) in enumerate(finished, len(results) - len(missing) + 1):
        # The results come last, since they mark a run as complete.
        for relative in sorted(files, key=lambda file: file == RESULTS_FILE):
            (folder / run / relative).parent.mkdir(parents=True, exist_ok=True)
            with replacing(folder / run / relative) as scratch:
                scratch.write_bytes(files[relative])
        results[run] = _stored_results(folder / run)
        if on_progress is not None:
            on_progress(done, len(results))
    return {run: rows or [] for run, rows in results.items()}


def _stored_results(run: Path) -> list[dict[str, Any]] | None:
    """None for a run that is unfinished, or whose results are damaged."""

    def rows(data: dict[str, Any]) -> list[dict[str, Any]]:
        if not all(row.keys() >= _RESULT_COLUMNS for row in data["results"]):
            raise ValueError("a row lacks a column")
        return list(data["results"])

    return stored(run / RESULTS_FILE, RUN_FORMAT, rows)


def _hardware(folder: Path, plan: Plan, ray: str | None) -> dict[tuple[str, str], tuple[str, str]]:
    """What each device and precision that is asked for comes to: the same for every run, on whatever machine."""
    chosen: dict[tuple[str, str], tuple[str, str]] = {}
    for run, config in plan.configs.items():
        with suppress(InputError, KeyError):  # it has not begun
            begun = read_json(folder / run / RUN_FILE, RUN_FORMAT)
            chosen.setdefault((config.device, config.precision), (begun["device"], begun["precision"]))
    # A network that computes only in float32 holds the others to it.
    networks = {network_class(config.network, config.game) for config in plan.configs.values()}
    auto = "auto" if len({getattr(each, "allows_bfloat16", False) for each in networks}) == 1 else "float32"
    for asked in {(config.device, config.precision) for config in plan.configs.values()} - chosen.keys():
        task = partial(resolve, asked[0], asked[1].replace("auto", auto), any(map(is_large, plan.configs.values())))
        ((_, chosen[asked]),) = run_tasks({"choosing the device": task}, 0, ray)
    return chosen


def _packed(manifest: Path, run: str, plan: Plan, hardware: tuple[str, str], stays: bool) -> "_Run":
    config, players = plan.configs[run], plan.players[run]
    games = resolve_games(config.game, **config.options)
    settings = flatten(config.model_dump(mode="json")) | dict(zip(("device", "precision"), hardware, strict=True))
    agents = {name: player.packed(stays) for name, player in players.items()}
    # A resumed run asks for its agents by their lasting names.
    agents |= {lasting_name(str(player.spec), games[0]): agents[name] for name, player in players.items()}
    code = {name: pack(each, module_of(each), stays) for name, each in own_code(config).items()}
    cards = [as_toml(game.cards) for game in games] if set(config.card_files) - set(games[0].built_in_cards) else []
    return _Run(manifest.with_name(run), manifest, manifest.stat().st_mtime_ns, settings, cards, agents, code)


@dataclass(frozen=True)
class _Run:
    folder: Path  # absolute
    manifest: Path
    opened: int  # when that was written, by which a worker knows that it sees the same disk
    settings: dict[str, Any]
    cards: list[str]  # the text of each card file
    agents: dict[str, bytes]
    code: dict[str, bytes]

    def train(self) -> dict[str, bytes]:
        """Train in the run's own folder, from its checkpoint. A node that cannot see the study returns the files."""
        with self._unpacked() as (settings, scratch):
            if self.manifest.exists() and self.manifest.stat().st_mtime_ns == self.opened:
                train_in(self.folder, settings["game"], settings)
                return {}
            train_in(run := scratch / "run", settings["game"], settings)
            return {
                path.relative_to(run).as_posix(): path.read_bytes() for path in run.rglob("[!.]*") if path.is_file()
            }

    def first_update(self) -> list[float]:
        with self._unpacked() as (settings, _):
            return _first_update(settings)

    @contextmanager
    def _unpacked(self) -> Iterator[tuple[dict[str, Any], Path]]:
        with tempfile.TemporaryDirectory() as scratch, providing(self.agents), standing_in(self.code):
            files = [Path(scratch, f"{index}.toml") for index in range(len(self.cards))]
            for file, text in zip(files, self.cards, strict=True):
                file.write_text(text, encoding="utf-8")
            yield self.settings | ({"options.cards": files} if files else {}), Path(scratch)


def train_in(run: Path, game: str, settings: Mapping[str, Any], on_progress: OnProgress | None = None) -> None:
    """Go on from the run's checkpoint, or begin it and note its first update."""
    if (run / CHECKPOINT_FILE).exists() or (run / WEIGHTS_FILE).exists():
        hardware = {key: settings[key] for key in ("device", "precision") if key in settings}
        train(game, run, settings=hardware, resume=True, on_progress=on_progress)
        return

    def note(network: Any, _row: Any) -> None:
        if not (run / FIRST_UPDATE_FILE).exists():
            write_json(run / FIRST_UPDATE_FILE, {"format": FIRST_UPDATE_FORMAT, "weights": _some_weights(network)})

    shutil.rmtree(run, ignore_errors=True)  # it holds settings at most
    train(game, run, settings=settings, on_progress=on_progress, callback=note)


def require_same_code(run: Path, game: str) -> None:
    """Code without a version must repeat the first update of a run that has begun."""
    if (run / FIRST_UPDATE_FILE).exists() and _lacks_a_version(config := load_config(game, run / CONFIG_FILE)):
        _require_same_weights(run, _first_update(flatten(config.model_dump(mode="json"))))


def _lacks_a_version(config: Config) -> bool:
    return None in map(version_of, own_code(config).values())


def _require_same_weights(run: Path, weights: list[float]) -> None:
    noted = read_json(run / FIRST_UPDATE_FILE, FIRST_UPDATE_FORMAT).get("weights", [])
    if len(noted) != len(weights) or not np.allclose(noted, weights, atol=1e-6):
        raise other_study(f"weights or code: yours does not repeat the first update of {run}")


class _StopError(Exception):
    pass


def _first_update(settings: Mapping[str, Any]) -> list[float]:
    """Some weights of a run with these settings, after one update."""
    weights = []

    def stop(network: Any, _row: Any) -> None:
        weights.extend(_some_weights(network))
        raise _StopError

    with tempfile.TemporaryDirectory() as scratch, suppress(_StopError):
        train(settings["game"], scratch, settings=settings, callback=stop)
    return weights


def _some_weights(network: Any) -> list[float]:
    tensors = [each.detach().flatten() for each in network.parameters()]
    return [weight for each in tensors for weight in each[:: len(each) // _WEIGHTS_A_TENSOR + 1].tolist()]
