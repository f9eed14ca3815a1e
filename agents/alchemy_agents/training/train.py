"""Training from start to finish, in a folder that can always be resumed."""

import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import tomli_w
import torch

from alchemy_agents.core.command import one_command
from alchemy_agents.core.names import ignoring_limits
from alchemy_agents.core.storage import holds_files, read_json, working_in
from alchemy_agents.core.user_code import is_importable
from alchemy_agents.evaluation.matches import play_against, resolve_games
from alchemy_agents.formats.configs import upgrade
from alchemy_agents.formats.runs import RUN_FORMAT
from alchemy_agents.networks.history import WEIGHTS_FILE
from alchemy_agents.networks.weights import rebuilt_from_weights
from alchemy_agents.training.config import Config, flatten
from alchemy_agents.training.presets import general_settings
from alchemy_agents.training.processes import follow, started, torchrun_group
from alchemy_agents.training.run_folder import (
    CHECKPOINT_FILE,
    CONFIG_FILE,
    RUN_FILE,
    STARTING_FILE,
    Board,
    RunFolder,
    spelled_out,
    stored_agents,
)
from alchemy_agents.training.settings import given_settings, load_config
from alchemy_agents.training.signals import HeldSignals
from alchemy_agents.training.trainer import DivergenceError, Trainer
from alchemy_env import InputError
from alchemy_env.catalog import game_id
from alchemy_env.formats.files import FilePath, user_path
from alchemy_env.jit.rng import derive_seed

# What may differ when a run is resumed. Anything else would make it another experiment.
_MAY_CHANGE = ("steps", "threads", "device", "precision", "checkpoint_seconds", "keep_every", "evaluation.")

OnProgress: TypeAlias = Callable[[Config, dict[str, Any]], None]
Callback: TypeAlias = Callable[[Any, dict[str, Any]], bool | None]


@one_command()
def train(
    game: str,
    out: FilePath,
    config: FilePath | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    resume: bool = False,
    on_progress: OnProgress | None = None,
    callback: Callback | None = None,
    on_start: Callable[[Mapping[str, Any]], None] | None = None,
) -> pd.DataFrame:
    """Train an agent into the folder `out`, and return its results with a row for each opponent.

    `settings` override the `config` file by dotted name. Ctrl-C or a scheduler's signal first saves a checkpoint.
    After each update, `callback` gets the live network and the row of metrics. If it returns False, the run stops
    there: it is saved and evaluated, and can be resumed. `on_start` is told the preset, the track and so on.
    Under `torchrun` all ranks call this together. Rank 0 writes the folder, and the others return an empty table.
    """
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        if (launched := torchrun_group()) is not None:
            if launched.rank:
                follow(launched)
                return pd.DataFrame()
            settings = {**(settings or {}), "threads": launched.size}
        path = user_path(out)
        chosen = _resumed_config(game, path, config, settings) if resume else load_config(game, config, settings)
        _refuse_to_overwrite(path, resume)
        agents = stored_agents(path, chosen) if resume else None
        with started(chosen, (path / CHECKPOINT_FILE).exists(), agents, launched) as trainer:
            stack.enter_context(working_in(path))
            _refuse_to_overwrite(path, resume)  # again, now that no other process can start here
            folder = RunFolder(path, trainer)
            folder.load_checkpoint()
            if chosen.steps < min(trainer.steps, _stored_config(game, path).steps if resume else 0):
                raise InputError(f"steps cannot be under {trainer.steps} for {path}: that many are done")
            folder.describe()
            if on_start is not None:
                on_start(trainer.trained_for)
            _learn(trainer, folder, on_progress, callback)
        results = _final_results(trainer, path)
        folder.save_results(results)
        return results


def dry_run(game: str, config: FilePath | None, settings: Mapping[str, Any], resumed: Path | None = None) -> str:
    """Check all that `train` would, and return the full config as TOML."""
    chosen = _resumed_config(game, resumed, config, settings) if resumed else load_config(game, config, settings)
    threads, has_checkpoint = torch.get_num_threads(), resumed is not None and (resumed / CHECKPOINT_FILE).exists()
    try:
        trainer = Trainer(chosen, has_checkpoint, stored_agents(resumed, chosen) if resumed else None)
        if resumed is not None:
            RunFolder(resumed, trainer).load_checkpoint()
    finally:
        torch.set_num_threads(threads)
    return f"# {title_of(trainer.trained_for)}\n{tomli_w.dumps(spelled_out(trainer))}"


def title_of(trained_for: Mapping[str, Any]) -> str:
    return f"The preset {trained_for['preset']}, on the {trained_for['track']} track"


def _refuse_to_overwrite(path: Path, resume: bool) -> None:
    holds_no_work = (path / STARTING_FILE).exists() and not (path / CHECKPOINT_FILE).exists()
    if not resume and holds_files(path) and not holds_no_work:
        advice = "go on with --resume, or " if (path / RUN_FILE).exists() else ""
        raise InputError(f"{path} is not empty; {advice}name a new folder with --out")
    if (path / WEIGHTS_FILE).exists() and not (path / CHECKPOINT_FILE).exists():
        raise InputError(f"{path} has no {CHECKPOINT_FILE} to resume from; use start_from to train its weights further")


def _stored_config(game: str, path: Path, changes: Mapping[str, Any] | None = None) -> Config:
    if not (path / CONFIG_FILE).is_file() or not (path / RUN_FILE).is_file():
        raise InputError(f"{path} holds no run to resume")
    read_json(path / RUN_FILE, RUN_FORMAT)
    # A file that was cut short would otherwise get today's defaults for what it has lost.
    if "evaluation.curve_points" not in given_settings(path / CONFIG_FILE):
        raise InputError(f"{path / CONFIG_FILE}: it is cut short, so the run's settings are unknown")
    return load_config(game, path / CONFIG_FILE, changes)


def _resumed_config(game: str, path: Path, file: FilePath | None, settings: Mapping[str, Any] | None) -> Config:
    stored, given = _stored_config(game, path), given_settings(file, settings)
    if "preset" in given:  # by the name that it has today
        given["preset"] = upgrade(game_id(game), given, general_settings())["preset"]
    given.pop("format", None)
    asked = _stored_config(game, path, {"keep_every": stored.keep_every} | given)
    # Code from a notebook or a script has to be handed over again, and may have another name by now.
    anew = {key: name for key, name in asked if name in asked.code and not is_importable(getattr(stored, key))}
    before, after = _comparable(stored) | anew, _comparable(asked)
    for key, value in after.items():
        if value != before.get(key) and not key.startswith(_MAY_CHANGE):
            raise InputError(f"{key} is {before.get(key)} in {path}, and cannot change to {value} on resuming")
    if asked.steps == stored.steps:
        return asked
    # Only the PPO steps change; imitation still ends where it did.
    if asked.steps <= (copying := round(stored.imitation.share * stored.steps)):
        raise InputError(f"steps cannot be under {copying + 1} for {path}: that many are for imitation")
    return asked.changed("imitation", share=stored.imitation.share * stored.steps / asked.steps)


def _comparable(config: Config) -> dict[str, Any]:
    games = resolve_games(config.game, **config.options)
    options = games[0].options | {"cards": [game.cards_hash for game in games]}
    return flatten(ignoring_limits(config.model_dump()) | {"options": options})


def _learn(trainer: Trainer, folder: RunFolder, on_progress: OnProgress | None, callback: Callback | None) -> None:
    config, saved_at = trainer.config, time.monotonic()
    if trainer.steps < config.steps:
        folder.drop_results()
    folder.drop_later_weights()
    board = Board(folder.path / "tensorboard", trainer.metrics)
    try:
        with HeldSignals() as held:
            while trainer.steps < config.steps:
                before, row = trainer.steps, trainer.advance(held.take)
                if before == 0:
                    rebuilt_from_weights(trainer.actor, trainer.games[0])  # if it cannot be saved, say so now
                board.log(row)
                if row["stage"] != trainer.stage.name:
                    folder.save_weights(f"{row['stage']}.safetensors")
                if is_kept := config.keep_every and trainer.passed(before, config.keep_every):
                    folder.keep_weights()
                if is_kept or time.monotonic() - saved_at >= config.checkpoint_seconds:
                    folder.save_checkpoint()
                    saved_at = time.monotonic()
                goes_on = _goes_on(folder, dict(row), on_progress, callback)
                if signals := trainer.signals + held.take():
                    folder.save_everything()
                    held.deliver(signals)
                if not goes_on:
                    break
            if trainer.metrics:
                folder.save_everything()
    except DivergenceError as error:
        kept = "the last sound checkpoint is kept" if (folder.path / CHECKPOINT_FILE).exists() else "nothing was saved"
        raise DivergenceError(f"{error}; {kept}. Try a lower ppo.learning_rate") from None


def _goes_on(folder: RunFolder, row: dict[str, Any], on_progress: OnProgress | None, callback: Callback | None) -> bool:
    try:
        if on_progress is not None:
            on_progress(folder.trainer.config, row)
        answer = None if callback is None else callback(folder.trainer.network, row)
    except (Exception, SystemExit):
        folder.save_checkpoint()  # the update itself was whole
        raise
    return answer is None or bool(answer)


def _final_results(trainer: Trainer, path: Path) -> pd.DataFrame:
    """Matches of the saved weights in the plain game, on deals that neither training nor the curve has used."""
    settings, seed, rows = trainer.config.evaluation, derive_seed("final", trainer.config.seed), []
    for opponent in settings.opponents:
        result = play_against(path, trainer.lasting_name(opponent), trainer.games, settings.games, seed)
        rows.append({"opponent": result.agents[1], **result.summary().drop(columns="agent").iloc[0].to_dict()})
    return pd.DataFrame(rows).astype({"games": int}) if rows else pd.DataFrame()
