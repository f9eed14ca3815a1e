"""Training a sweep's runs, each as a task that carries all it needs."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from alchemy_agents.core.classes import standing_in
from alchemy_agents.core.storage import read_json, replacing
from alchemy_agents.evaluation.matches import resolve_games
from alchemy_agents.networks.blueprint import network_class
from alchemy_agents.networks.history import WEIGHTS_FILE
from alchemy_agents.registry import lasting_name, providing
from alchemy_agents.studies import samples
from alchemy_agents.studies.folder import stored
from alchemy_agents.studies.sweep_plan import Plan, own_code
from alchemy_agents.studies.workers import pack, run_tasks
from alchemy_agents.training.config import flatten
from alchemy_agents.training.devices import resolve
from alchemy_agents.training.run_folder import CHECKPOINT_FILE, RESULTS_FILE, RUN_FILE, RUN_FORMAT
from alchemy_agents.training.train import train
from alchemy_env import InputError
from alchemy_env.formats.files import as_toml

_NAME_AGENTS = ("opponents", "start_from", "imitation.", "evaluation.")


def train_missing(
    folder: Path,
    plan: Plan,
    workers: int | None,
    ray: str | None,
    on_progress: Callable[[int, int], None] | None,
    failures: dict[str, Exception],
) -> dict[str, list[dict[str, Any]]]:
    """The rows of each run's results, but for those whose errors go into `failures`."""
    results = {run: _stored_results(folder / run) for run in plan.configs}
    missing, hardware = [run for run in results if not results[run]], _hardware(folder, plan, ray)

    def task(run: str) -> _Run:
        config, stays = plan.configs[run], workers == 0 and ray is None
        return _packed(folder.absolute() / run, plan, hardware[config.device, config.precision], stays)

    # One seed of each setting stands for the others.
    sampled = {
        run.partition("-")[0]: run
        for run, contents in plan.contents.items()
        if any(map(samples.is_sampled, contents["code"].values()))
        and (folder / run / samples.FIRST_UPDATE_FILE).exists()
    }
    for run, weights in run_tasks(((run, task(run).first_update) for run in sampled.values()), workers, ray):
        samples.require_same_first_update(folder / run, weights)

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
    return results


def _stored_results(run: Path) -> list[dict[str, Any]]:
    """None at all for a run that is unfinished, or whose results are damaged."""
    results = (stored(run / RESULTS_FILE, RUN_FORMAT) or {}).get("results")
    columns = {"opponent", "win_rate", "low", "high", "mean_return", "truncated"}
    if isinstance(results, list) and all(isinstance(row, dict) and columns <= row.keys() for row in results):
        return results
    return []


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
        task = partial(resolve, asked[0], asked[1].replace("auto", auto))
        ((_, chosen[asked]),) = run_tasks({"choosing the device": task}, 0, ray)
    return chosen


def _packed(run: Path, plan: Plan, hardware: tuple[str, str], stays: bool) -> "_Run":
    config, players = plan.configs[run.name], plan.players[run.name]
    games, specs = (
        resolve_games(config.game, **config.options),
        {name: str(each.spec) for name, each in players.items()},
    )

    def as_meant(value: Any) -> Any:
        if isinstance(value, dict):
            return {as_meant(name): share for name, share in value.items()}
        return list(map(as_meant, value)) if isinstance(value, list) else specs.get(value, value)

    settings = flatten(config.model_dump(mode="json")) | dict(zip(("device", "precision"), hardware, strict=True))
    settings |= {key: as_meant(value) for key, value in settings.items() if key.startswith(_NAME_AGENTS)}
    # A resumed run asks for its agents by their lasting names.
    agents = {
        key: players[name].packed(stays) for name, spec in specs.items() for key in (spec, lasting_name(spec, games[0]))
    }
    code = {name: pack(each, getattr(each, "func", each).__module__, stays) for name, each in own_code(config).items()}
    cards = [as_toml(game.cards) for game in games] if set(config.card_files) - set(games[0].built_in_cards) else []
    return _Run(run, run.with_name("sweep.json").stat().st_mtime_ns, settings, cards, agents, code)


@dataclass(frozen=True)
class _Run:
    folder: Path  # absolute
    opened: int  # when the sweep's description was written, by which a worker knows that it sees the same disk
    settings: dict[str, Any]
    cards: list[str]  # the text of each card file
    agents: dict[str, bytes]
    code: dict[str, bytes]

    def train(self) -> dict[str, bytes]:
        """Train in the run's own folder, from its checkpoint. A node that cannot see the sweep returns the files."""
        with self._unpacked() as (settings, scratch):
            if (
                manifest := self.folder.with_name("sweep.json")
            ).exists() and manifest.stat().st_mtime_ns == self.opened:
                _train_in(self.folder, settings)
                return {}
            _train_in(run := scratch / "run", settings)
            return {
                path.relative_to(run).as_posix(): path.read_bytes() for path in run.rglob("[!.]*") if path.is_file()
            }

    def first_update(self) -> list[float]:
        with self._unpacked() as (settings, _):
            return samples.first_update(settings)

    @contextmanager
    def _unpacked(self) -> Iterator[tuple[dict[str, Any], Path]]:
        with tempfile.TemporaryDirectory() as scratch, providing(self.agents), standing_in(self.code):
            files = [Path(scratch, f"{index}.toml") for index in range(len(self.cards))]
            for file, text in zip(files, self.cards, strict=True):
                file.write_text(text, encoding="utf-8")
            yield self.settings | ({"options.cards": files} if files else {}), Path(scratch)


def _train_in(run: Path, settings: dict[str, Any]) -> None:
    if (run / CHECKPOINT_FILE).exists() or (run / WEIGHTS_FILE).exists():
        train(settings["game"], run, settings={key: settings[key] for key in ("device", "precision")}, resume=True)
    else:
        shutil.rmtree(run, ignore_errors=True)  # it holds settings at most
        train(settings["game"], run, settings=settings, callback=samples.noting_first_update(run))
