"""The files of a training run."""

import io
import math
import os
import pickle
import platform
import sys
import time
import warnings
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w
import torch
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from alchemy_agents.core.names import AgentName
from alchemy_agents.core.storage import (
    as_plain_rows,
    read_json,
    replacing,
    require_format,
    write_csv,
    write_json,
    write_text,
)
from alchemy_agents.core.user_code import AgentError, guarding
from alchemy_agents.formats.runs import CHECKPOINT_FORMAT, RUN_FORMAT, agents_of, upgrade_checkpoint
from alchemy_agents.networks.blueprint import network_class
from alchemy_agents.networks.history import WEIGHTS_FILE, kept_file, kept_weights, split_steps
from alchemy_agents.networks.weights import load_agent, read_weights, save_weights
from alchemy_agents.registry import lasting_name
from alchemy_agents.training.config import Config
from alchemy_agents.training.curves import METRICS_FILE, plot_learning_curve
from alchemy_agents.training.trainer import Trainer
from alchemy_env import InputError
from alchemy_env.formats.files import as_toml

CONFIG_FILE = "config.toml"
RUN_FILE = "run.json"
CHECKPOINT_FILE = "checkpoint.pt"
RESULTS_FILE = "results.json"
RESULTS_TABLE_FILE = "results.csv"
STARTING_FILE = ".starting"  # a folder that has it holds no work yet, and may be begun again
_UNREADABLE = (
    *(RuntimeError, OSError, EOFError, LookupError, TypeError, ValueError, AttributeError),
    *(pickle.UnpicklingError, zipfile.BadZipFile, zlib.error),
)
_PACKAGES = (
    "alchemy-env",
    "torch",
    "sb3-contrib",
    "stable-baselines3",
    "numba",
    "numpy",
    "pettingzoo",
    "gymnasium",
)


def stored_agents(path: Path, config: Config) -> dict[str, str]:
    """What the config's agent names meant when the run in `path` started."""
    agents = agents_of(read_json(path / RUN_FILE, RUN_FORMAT), config.agent_names)
    if not isinstance(agents, dict) or not all(isinstance(name, str) for name in agents.values()):
        raise InputError(f"{path / RUN_FILE}: it is damaged, since it does not list the run's agents")
    # A folder that has moved since is looked for under the name in the config.
    return {name: lasting for name, lasting in agents.items() if not _has_moved(lasting)}


def _has_moved(name: str) -> bool:
    source = name if os.path.isabs(name) else AgentName.parse(name).source or ""
    return os.path.isabs(source) and not split_steps(source)[0].exists()


def spelled_out(trainer: Trainer) -> dict[str, Any]:
    """A run's settings with all the game's options. Card sets may each bring a goal, which is then no setting."""
    settings, games = trainer.config.model_dump(mode="json"), trainer.games
    settings["options"] |= {
        name: value for name, value in games[0].options.items() if all(each.options[name] == value for each in games)
    }
    return settings


class RunFolder:
    def __init__(self, path: Path, trainer: Trainer) -> None:
        self.path, self.trainer = path, trainer

    def describe(self) -> None:
        """Write the settings and their origin. Card files are copied in, so that the run can be moved."""
        trainer, settings = self.trainer, spelled_out(self.trainer)
        if not (self.path / RUN_FILE).exists():
            write_text(self.path / STARTING_FILE, "")
        if set(trainer.config.card_files) - set(trainer.games[0].built_in_cards):
            (self.path / "cards").mkdir(exist_ok=True)
            copies = [f"cards/{index}.toml" for index in range(len(trainer.games))]
            for name, game in zip(copies, trainer.games, strict=True):
                write_text(self.path / name, as_toml(game.cards))
            settings["options"]["cards"] = copies if len(copies) > 1 else copies[0]
        write_text(self.path / CONFIG_FILE, tomli_w.dumps(settings))
        if (self.path / STARTING_FILE).exists():
            about = {
                "format": RUN_FORMAT,
                "game": trainer.games[0].id,
                "seed": trainer.config.seed,
                "track": trainer.trained_for["track"],
                "cards_hash": trainer.games[0].cards_hash,
                "command": [os.path.basename(sys.argv[0]), *sys.argv[1:]],
                "agents": {name: lasting_name(name, trainer.games[0]) for name in trainer.config.agent_names},
                "device": str(trainer.actor.device),
                "precision": "bfloat16" if trainer.actor.uses_bfloat16 else "float32",
                "versions": {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES},
            }
            write_json(self.path / RUN_FILE, about)

    def load_checkpoint(self) -> None:
        """Restore the trainer, unless the run was stopped before its first checkpoint."""
        path = self.path / CHECKPOINT_FILE
        if not path.exists():
            return
        if ":" in self.trainer.config.network:
            self._require_same_network()
        try:
            # torch stores a checksum for each part of the file, but does not read them.
            with zipfile.ZipFile(path) as archive:
                if archive.testzip() is not None:
                    raise zipfile.BadZipFile("a checksum does not match")
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
            require_format(path, checkpoint["format"], CHECKPOINT_FORMAT)
            if any(each.isnan().any() for each in checkpoint["policy"].values()):
                raise InputError(f"{path}: its weights hold NaN, so the run had diverged; start a new one")
            self.trainer.restore(upgrade_checkpoint(checkpoint, bool(self.trainer.config.start_from)))
        except (InputError, AgentError):
            raise
        except _UNREADABLE as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"{path}: it is damaged or does not match {CONFIG_FILE} ({cause})") from None

    def _require_same_network(self) -> None:
        """An edited class would take the checkpoint's tensors, and its next save would vouch for the new code."""
        try:
            read_weights(self.path)
        except InputError:
            return  # the checkpoint will replace the file
        kind = network_class(self.trainer.config.network, self.trainer.games[0])
        load_agent(self.path, str(self.path), self.trainer.games[0], 0, kind)

    def save_weights(self, name: str | Path = WEIGHTS_FILE) -> None:
        trainer = self.trainer
        save_weights(self.path / name, trainer.actor, trainer.games, trainer.active.shaping.weight, trainer.trained_for)

    def keep_weights(self) -> None:
        file = kept_file(Path(), self.trainer.steps)
        (self.path / file.parent).mkdir(exist_ok=True)
        self.save_weights(file)

    def drop_later_weights(self) -> None:
        """Those kept after the last checkpoint belong to updates that a resumed run does anew."""
        for steps, file in kept_weights(self.path).items():
            if steps > self.trainer.steps:
                file.unlink()

    def save_checkpoint(self) -> None:
        checkpoint, data = self.trainer.checkpoint(), io.BytesIO()
        with guarding(f"saving the learner {self.trainer.config.learner}"):
            torch.save(checkpoint, data)
        if checkpoint["learner"] and torch.serialization.get_unsafe_globals_in_checkpoint(io.BytesIO(data.getvalue())):
            raise AgentError(
                f"the state_dict of the learner {self.trainer.config.learner} must hold only tensors and plain data"
            )
        with replacing(self.path / CHECKPOINT_FILE) as scratch:
            scratch.write_bytes(data.getbuffer())
        (self.path / STARTING_FILE).unlink(missing_ok=True)
        self.save_weights()
        try:
            write_csv(self.path / METRICS_FILE, pd.DataFrame(self.trainer.metrics))
        except InputError as error:
            # On Windows a spreadsheet locks the file. Its rows are in the checkpoint, so training can go on.
            warnings.warn(f"{error}; the next checkpoint or --resume writes it", stacklevel=2)

    def save_everything(self) -> None:
        if self.trainer.config.keep_every and self.trainer.steps >= self.trainer.config.steps:
            self.keep_weights()
        self.save_checkpoint()
        with guarding(f"the learner {self.trainer.config.learner}"):
            self.trainer.learner.export(self.path)
        with replacing(self.path / "learning_curve.png") as scratch:
            plot_learning_curve(pd.DataFrame(self.trainer.metrics)).savefig(scratch, dpi=110)

    def drop_results(self) -> None:
        """They would describe weights that further training replaces."""
        for name in (RESULTS_TABLE_FILE, RESULTS_FILE):
            (self.path / name).unlink(missing_ok=True)

    def save_results(self, results: pd.DataFrame) -> None:
        track = {key: self.trainer.trained_for[key] for key in ("track", "uses_simulator", "saw_hidden", "positions")}
        write_csv(self.path / RESULTS_TABLE_FILE, results)
        write_json(self.path / RESULTS_FILE, {"format": RUN_FORMAT, **track, "results": as_plain_rows(results)})


class Board:
    """The log for TensorBoard. Each start adds a file, and each row is written at once, so that a kill loses none."""

    def __init__(self, folder: Path, rows: Sequence[Mapping[str, Any]]) -> None:
        """`rows` are those up to the checkpoint. Any later ones in the log are done anew."""
        is_blank = not any(folder.glob("*tfevents*"))
        self._file = folder / f"events.out.tfevents.{int(time.time())}.~{time.time_ns()}"  # they are read by name
        self._write(file_version="brain.Event:2")
        if is_blank:
            for row in rows:
                self.log(row)
        else:
            self._write(step=rows[-1]["steps"] + 1 if rows else 0, session_log=SessionLog(status=SessionLog.START))

    def log(self, row: Mapping[str, Any]) -> None:
        numbers = {name: value for name, value in row.items() if name != "steps" and not isinstance(value, str)}
        values = [
            Summary.Value(tag=name, simple_value=value) for name, value in numbers.items() if math.isfinite(value)
        ]
        self._write(step=row["steps"], summary=Summary(value=values))

    def _write(self, **fields: Any) -> None:
        try:
            self._file.parent.mkdir(exist_ok=True)
            with self._file.open("ab") as file:
                RecordWriter(file).write(Event(wall_time=time.time(), **fields).SerializeToString())
        except OSError as error:
            raise InputError(f"cannot write {self._file}: {error.strerror}") from None
