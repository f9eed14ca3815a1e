"""Training from start to finish, in a folder that can always be resumed."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from alchemy_agents.core.storage import holds_files, read_json, working_in
from alchemy_agents.evaluation.matches import resolve_games
from alchemy_agents.networks.weights import WEIGHTS_FILE
from alchemy_agents.training.config import Config, flatten, given_settings, load_config
from alchemy_agents.training.curves import METRICS_FILE
from alchemy_agents.training.run_folder import (
    CHECKPOINT_FILE,
    CONFIG_FILE,
    IMITATION_FILE,
    RUN_FILE,
    RUN_FORMAT,
    RunFolder,
)
from alchemy_agents.training.trainer import Trainer, play_against
from alchemy_env import InputError
from alchemy_env.formats.files import FilePath, user_path
from alchemy_env.jit.rng import derive_seed

# What may differ when a run is resumed. Anything else would make it another experiment.
_MAY_CHANGE = ("steps", "threads", "device", "precision", "checkpoint_seconds", "evaluation.")


def train(
    game: str,
    out: FilePath,
    config: FilePath | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    resume: bool = False,
    on_progress: Callable[[Config, dict[str, Any]], None] | None = None,
) -> pd.DataFrame:
    """Train an agent into the folder `out`, and return its results with a row for each opponent.

    `settings` override the `config` file by dotted name. Ctrl-C saves a checkpoint before it is raised.
    """
    path, threads = user_path(out), torch.get_num_threads()
    chosen = _resumed_config(game, path, config, settings) if resume else load_config(game, config, settings)
    _refuse_to_overwrite(path, resume)
    try:
        trainer = Trainer(chosen, has_checkpoint=(path / CHECKPOINT_FILE).exists())
        with working_in(path):
            _refuse_to_overwrite(path, resume)  # again, now that no other process can start here
            folder = RunFolder(path, trainer)
            folder.load_checkpoint()
            folder.describe()
            _learn(trainer, folder, on_progress)
            results = _final_results(trainer, path)
            folder.save_results(results)
            return results
    finally:
        torch.set_num_threads(threads)


def _refuse_to_overwrite(path: Path, resume: bool) -> None:
    if not resume and holds_files(path):
        advice = "go on with --resume, or " if (path / RUN_FILE).exists() else ""
        raise InputError(f"{path} is not empty; {advice}name a new folder with --out")
    if (path / WEIGHTS_FILE).exists() and not (path / CHECKPOINT_FILE).exists():
        raise InputError(f"{path} has no {CHECKPOINT_FILE} to resume from; use start_from to train its weights further")


def _resumed_config(game: str, path: Path, file: FilePath | None, settings: Mapping[str, Any] | None) -> Config:
    if not (path / CONFIG_FILE).is_file() or not (path / RUN_FILE).is_file():
        raise InputError(f"{path} holds no run to resume")
    read_json(path / RUN_FILE, RUN_FORMAT)
    stored = load_config(game, path / CONFIG_FILE)
    asked = load_config(game, path / CONFIG_FILE, given_settings(file, settings))
    before, after = _comparable(stored), _comparable(asked)
    for key, value in after.items():
        if value != before[key] and not key.startswith(_MAY_CHANGE):
            raise InputError(f"{key} is {before[key]} in {path}, and cannot change to {value} on resuming")
    if asked.steps == stored.steps:
        return asked
    # Only the PPO steps change; imitation still ends where it did.
    imitation_steps = stored.imitation.share * stored.steps
    done = pd.read_csv(path / METRICS_FILE)["steps"].max() if (path / METRICS_FILE).exists() else 0
    if asked.steps < min(stored.steps, least := max(done, round(imitation_steps) + 1)):
        raise InputError(f"steps cannot be under {least} for {path}: that many are done or kept for imitation")
    imitation = asked.imitation.model_copy(update={"share": imitation_steps / asked.steps})
    return asked.model_copy(update={"imitation": imitation})


def _comparable(config: Config) -> dict[str, Any]:
    games = resolve_games(config.game, **config.options)
    options = games[0].options | {"cards": [game.cards_hash for game in games]}
    return flatten(config.model_dump() | {"options": options})


def _learn(trainer: Trainer, folder: RunFolder, on_progress: Callable[[Config, dict[str, Any]], None] | None) -> None:
    config, saved_at = trainer.config, time.monotonic()
    if trainer.steps < config.steps:
        folder.drop_results()
    folder.open_board()
    try:
        with _deferred_interrupt() as interrupted:
            while trainer.steps < config.steps and not interrupted.is_set():
                row = trainer.advance()
                folder.log(row)
                if row["stage"] == "imitation" and trainer.steps >= trainer.imitation_steps:
                    folder.save_weights(IMITATION_FILE)
                if time.monotonic() - saved_at >= config.checkpoint_seconds:
                    folder.save_checkpoint()
                    saved_at = time.monotonic()
                if on_progress is not None:
                    on_progress(config, row)
            if trainer.metrics:
                folder.save_everything()
    finally:
        folder.close_board()


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Hold back the first Ctrl-C until the block ends, so that no checkpoint catches an update half done."""
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield interrupted
        return

    def note(_signal: int, _frame: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    previous = signal.signal(signal.SIGINT, note)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, previous)
    if interrupted.is_set():
        raise KeyboardInterrupt


def _final_results(trainer: Trainer, path: Path) -> pd.DataFrame:
    """Matches of the saved weights in the plain game, on deals that neither training nor the curve has used."""
    settings, seed, rows = trainer.config.evaluation, derive_seed("final", trainer.config.seed), []
    for opponent in settings.opponents:
        result = play_against(path, opponent, trainer.games, settings.games, seed)
        rows.append({"opponent": result.agents[1], **result.summary().drop(columns="agent").iloc[0].to_dict()})
    return pd.DataFrame(rows).astype({"games": int}) if rows else pd.DataFrame()
