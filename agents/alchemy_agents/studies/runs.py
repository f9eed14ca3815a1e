"""A study's runs: which ones a call means, and training them, each as a task that carries all it needs."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from alchemy_agents.core.identity import module_of, version_of
from alchemy_agents.core.names import ignoring_limits, with_versions_of
from alchemy_agents.core.provenance import for_training
from alchemy_agents.core.storage import read_json, replacing, write_json
from alchemy_agents.core.user_code import AgentError, find_function, standing_in
from alchemy_agents.evaluation.matches import resolve_games
from alchemy_agents.formats.runs import RUN_FORMAT
from alchemy_agents.networks.blueprint import network_class
from alchemy_agents.networks.history import WEIGHTS_FILE
from alchemy_agents.registry import Provided, lasting_name, make_agent, providing
from alchemy_agents.studies.folder import as_stored, stored, stored_studies
from alchemy_agents.studies.players import Player, code_identity
from alchemy_agents.studies.workers import pack, run_tasks, worker_count
from alchemy_agents.training.config import Config, as_choice, flatten
from alchemy_agents.training.devices import is_large, resolve
from alchemy_agents.training.run_folder import CHECKPOINT_FILE, CONFIG_FILE, RESULTS_FILE, RUN_FILE
from alchemy_agents.training.settings import given_settings, load_config
from alchemy_agents.training.tables import variant_of
from alchemy_agents.training.train import OnProgress, train
from alchemy_env import Game, InputError
from alchemy_env.formats.files import FilePath, as_toml, read_toml, user_path

_FIRST_UPDATES_FORMAT = 1  # raise it whenever training changes so that a seed gives other weights
_WEIGHTS_A_TENSOR = 16
_RESULT_COLUMNS = {"opponent", "win_rate", "low", "high", "mean_return", "truncated"}
_Hardware: TypeAlias = dict[tuple[str, str], tuple[str, str]]


def run_configs(runs: Sequence[FilePath]) -> dict[str, Config]:
    """Each run's settings, by its folder. A sweep's folder stands for all its runs."""
    if isinstance(runs, str | os.PathLike) or not runs:
        raise InputError("give a list of one or more run folders")
    configs = {}
    for given in map(user_path, runs):
        swept = sorted(file.parent for file in given.glob(f"*/{CONFIG_FILE}"))
        for run in swept if swept and (given / "sweep.json").exists() else [given]:
            if not (run / CONFIG_FILE).is_file():
                raise InputError(f"{run} is not a run folder: it has no {CONFIG_FILE}")
            configs[str(run)] = load_config(str(read_toml(run / CONFIG_FILE).get("game")), run / CONFIG_FILE)
    return configs


def other_study(what: str) -> InputError:
    return InputError(f"this folder's runs began with other {what}; name a new folder with --out")


class Plan:
    """Runs by name. Making it checks their cards, agents and code, also against what they `began` with."""

    def __init__(self, configs: dict[str, Config], began: Mapping[str, Any] | None = None) -> None:
        self.configs = configs
        self.players: dict[str, dict[str, Player]] = {}  # by run and name
        self.contents: dict[str, Any] = {}  # by run
        self._made: dict[tuple[str, str], Player] = {}
        for run, config in configs.items():
            games, then = resolve_games(config.game, **config.options), ignoring_limits(began[run]) if began else {}
            cards, notes = [game.cards_hash for game in games], then["agents"] if then else {}
            if then and then["cards"] != cards:
                raise other_study("cards")
            self.players[run] = {name: self._player(name, games[0], notes) for name in config.agent_names}
            code = {name: code_identity(each) for name, each in own_code(config).items()}
            if then and (changed := [name for name in code if then["code"].get(name) != code[name]]):
                raise other_study(f"weights or code for {changed[0]}")
            agents = {name: player.note() for name, player in self.players[run].items()}
            self.contents[run] = {"cards": cards, "agents": agents, "code": code}

    def _player(self, name: str, game: Game, notes: Mapping[str, Any]) -> Player:
        note = notes.get(ignoring_limits(name))
        spec = with_versions_of(name, note["name"]) if note else name
        if (key := (spec, repr(game))) not in self._made:
            for_training(make_agent(spec, game))
            self._made[key] = Player(spec, game)
            self._made[key].identify_by_play()
        if note and self._made[key].contradicts(note):
            raise other_study(f"weights or code for {name}")
        return self._made[key]


def own_code(config: Config) -> dict[str, Any]:
    """The user's classes and functions that these settings name."""
    return {name: find_function(name, "class or function", {}) for name in config.code}


def plan(
    kind: str, game: str, file: FilePath | None, overrides: Mapping[str, Mapping[str, Any]], out: FilePath | None
) -> tuple[Plan, FilePath | None, dict[str, Any]]:
    """The runs with these `overrides`, the folder of the study that they belong to, and what to note there.

    In a folder that it names, a call keeps the defaults that the study began with.
    """
    given = as_stored({run: given_settings(file, each) for run, each in overrides.items()})

    def planned(found: Plan, folder: FilePath | None) -> tuple[Plan, FilePath | None, dict[str, Any]]:
        settings = {run: config.model_dump(mode="json") for run, config in found.configs.items()}
        return found, folder, {"settings": settings, "given": given, "contents": found.contents}

    for folder, kept in stored_studies(out, kind):
        try:
            if kept["settings"].keys() != given.keys():
                raise other_study("settings or seeds")
            configs = {run: load_config(game, None, kept["settings"][run]) for run in given}
            for run in given if out is None or kept["given"] != given else ():
                named = None if out is None else given[run] | kept["given"].get(run, {})
                _require_same(configs[run], _config(game, file, overrides[run]), named)
            for run in filter(lambda run: _naming_models(given[run]), given):
                configs[run] = load_config(game, None, kept["settings"][run] | _naming_models(given[run]))
            return planned(Plan(configs, kept["contents"]), folder)
        except (AttributeError, LookupError, TypeError):
            if out is not None:
                raise InputError(f"{Path(folder, kind)}.json: it is damaged") from None
        except InputError:
            if out is not None:
                raise
    return planned(Plan({run: _config(game, file, each) for run, each in overrides.items()}), out)


def _config(game: str, file: FilePath | None, overrides: Mapping[str, Any]) -> Config:
    """A run takes one core unless it is given a number, so that it is the same run on any worker."""
    is_counted = as_choice(given_settings(file, overrides).get("threads", "auto")) != "auto"
    return load_config(game, file, overrides if is_counted else {**overrides, "threads": 1})


def _naming_models(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those that name a language model. A run that goes on takes them anew, since they hold its `token_cap`."""
    return {key: value for key, value in settings.items() if "llm:" in str(value).lower()}


def _require_same(stored: Config, asked: Config, keys: Iterable[str] | None) -> None:
    before, after = (flatten(ignoring_limits(each.model_dump(mode="json"))) for each in (stored, asked))
    if key := next((key for key in keys or before | after if before.get(key) != after.get(key)), None):
        raise other_study(f"settings: {key} is {before.get(key)} there, and {after.get(key)} here")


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
    if any(player.talks for players in plan.players.values() for player in players.values()):
        ray = None  # the nodes of a cluster could not add to one count of tokens
    results = {run: _stored_results(folder / run) for run in plan.configs}
    missing, hardware = [run for run in results if results[run] is None], _hardware(folder, plan, ray)
    stays = ray is None and not worker_count(workers)
    tasks = ((run, _packed(manifest.absolute(), run, plan, hardware, stays).train) for run in missing)
    finished = run_tasks(tasks, workers, ray, failures=failures)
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


def _hardware(folder: Path, plan: Plan, ray: str | None) -> _Hardware:
    """What each device and precision that is asked for comes to: the same for every run, on whatever machine."""
    chosen: _Hardware = {}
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


def _packed(manifest: Path, run: str, plan: Plan, hardware: _Hardware, stays: bool) -> "_Run":
    config, players = plan.configs[run], plan.players[run]
    games = resolve_games(config.game, **config.options)
    settings = flatten(config.model_dump(mode="json"))
    settings["device"], settings["precision"] = hardware[config.device, config.precision]
    agents = _provided(config, players, games, stays)
    code = {name: pack(each, module_of(each), stays) for name, each in own_code(config).items()}
    cards = [as_toml(game.cards) for game in games] if set(config.card_files) - set(games[0].built_in_cards) else []
    return _Run(manifest.with_name(run), manifest, manifest.stat().st_mtime_ns, settings, cards, agents, code)


def _provided(config: Config, players: Mapping[str, Player], games: Sequence[Game], stays: bool) -> Provided:
    """An agent is made for one layout, and training tables may have others, such as for more seats."""
    seated = {(name, games[0].layout_hash): player for name, player in players.items()}
    for table in config.table_settings:
        variant = variant_of(games[0], table.options)
        for name in players.keys() & table.opponent_names:
            if (name, variant.layout_hash) not in seated:
                seated[name, variant.layout_hash] = Player(players[name].spec, variant)
    provided = {}
    for (name, layout), player in seated.items():
        # A resumed run asks for its agents by their lasting names.
        provided[name, layout] = provided[lasting_name(str(player.spec), games[0]), layout] = player.packed(stays)
    return provided


@dataclass(frozen=True)
class _Run:
    folder: Path  # absolute
    manifest: Path
    opened: int  # when that was written, by which a worker knows that it sees the same disk
    settings: dict[str, Any]
    cards: list[str]  # the text of each card file
    agents: Provided
    code: dict[str, bytes]

    def train(self) -> dict[str, bytes]:
        """Train in the run's own folder, from its checkpoint. A node that cannot see the study returns the files."""
        with tempfile.TemporaryDirectory() as scratch, providing(self.agents), standing_in(self.code):
            cards = [Path(scratch, f"{index}.toml") for index in range(len(self.cards))]
            for file, text in zip(cards, self.cards, strict=True):
                file.write_text(text, encoding="utf-8")
            sees_study = self.manifest.exists() and self.manifest.stat().st_mtime_ns == self.opened
            run = self.folder if sees_study else Path(scratch, "run")
            train_in(run, self.settings["game"], self.settings | ({"options.cards": cards} if cards else {}))
            files = [] if sees_study else filter(Path.is_file, run.rglob("[!.]*"))
            return {file.relative_to(run).as_posix(): file.read_bytes() for file in files}


def train_in(run: Path, game: str, settings: Mapping[str, Any], on_progress: OnProgress | None = None) -> None:
    """Go on from the run's checkpoint, or begin it."""
    if resume := (run / CHECKPOINT_FILE).exists() or (run / WEIGHTS_FILE).exists():
        settings = {key: settings[key] for key in ("device", "precision") if key in settings} | _naming_models(settings)
    else:
        shutil.rmtree(run, ignore_errors=True)  # it holds settings at most
    train(game, run, settings=settings, resume=resume, on_progress=on_progress)


def require_same_code(folder: Path, configs: Mapping[str, Config]) -> None:
    """Code without a `version` must give the weights after one update that it gave when the study's runs began."""
    unproven = {  # one seed of each setting stands for the others
        run.partition("-seed")[0]: config
        for run, config in configs.items()
        if None in map(version_of, own_code(config).values())
    }
    # Another release of torch may draw or round otherwise, so each has a file of its own.
    file = folder / f"first-updates-{_FIRST_UPDATES_FORMAT}-torch-{version('torch')}.json"
    found = {setting: _first_update(config) for setting, config in unproven.items()}
    has_runs = file.exists() and any(folder.glob(f"*/{WEIGHTS_FILE}"))
    noted = read_json(file, _FIRST_UPDATES_FORMAT).get("weights", {}) if has_runs else {}
    for setting, weights in found.items():
        if (then := noted.get(setting)) and not (len(then) == len(weights) and np.allclose(then, weights, atol=1e-6)):
            raise other_study(f"weights or code: yours does not repeat the first update of {setting}")
    if found:
        write_json(file, {"format": _FIRST_UPDATES_FORMAT, "weights": found})


class _StopError(Exception):
    pass


def _first_update(config: Config) -> list[float]:
    """A few of each tensor's weights. There are none if the run fails, which its own task will report."""
    weights = []

    def stop(network: Any, _row: Any) -> None:
        for tensor in network.parameters():
            weights.extend(tensor.flatten()[:: tensor.numel() // _WEIGHTS_A_TENSOR + 1].tolist())
        raise _StopError

    settings = config.model_dump(mode="json") | {"precision": "float32"}
    with tempfile.TemporaryDirectory() as scratch, suppress(_StopError, AgentError, InputError):
        train(config.game, scratch, settings=settings, callback=stop)
    return weights
