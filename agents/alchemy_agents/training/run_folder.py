"""The files of a training run."""

import math
import os
import pickle
import platform
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w
import torch
from torch.utils.tensorboard import SummaryWriter

from alchemy_agents.core.storage import as_plain_rows, replacing, require_format, write_csv, write_json, write_text
from alchemy_agents.networks.weights import WEIGHTS_FILE, save_weights
from alchemy_agents.training.curves import METRICS_FILE, plot_learning_curve
from alchemy_agents.training.trainer import CHECKPOINT_FORMAT, Trainer
from alchemy_env import InputError
from alchemy_env.formats.files import as_toml

RUN_FORMAT = 1
CONFIG_FILE = "config.toml"
RUN_FILE = "run.json"
CHECKPOINT_FILE = "checkpoint.pt"
RESULTS_FILE = "results.json"
RESULTS_TABLE_FILE = "results.csv"
IMITATION_FILE = "imitation.safetensors"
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


class RunFolder:
    def __init__(self, path: Path, trainer: Trainer) -> None:
        self.path, self.trainer = path, trainer
        self._board: SummaryWriter | None = None

    def describe(self) -> None:
        """Write the settings and their origin. Card files are copied in, so that the run can be moved."""
        trainer, settings = self.trainer, self.trainer.config.model_dump(mode="json")
        if trainer.config.card_files:
            (self.path / "cards").mkdir(exist_ok=True)
            copies = [f"cards/{index}.toml" for index in range(len(trainer.games))]
            for name, game in zip(copies, trainer.games, strict=True):
                write_text(self.path / name, as_toml(game.cards))
            settings["options"]["cards"] = copies if len(copies) > 1 else copies[0]
        settings["options"] |= trainer.games[0].options
        write_text(self.path / CONFIG_FILE, tomli_w.dumps(settings))
        if not (self.path / RUN_FILE).exists():
            about = {
                "format": RUN_FORMAT,
                "game": trainer.games[0].id,
                "seed": trainer.config.seed,
                "cards_hash": trainer.games[0].cards_hash,
                "command": [os.path.basename(sys.argv[0]), *sys.argv[1:]],
                "device": str(trainer.model.device),
                "precision": "bfloat16" if trainer.model.policy.uses_bfloat16 else "float32",
                "versions": {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES},
            }
            write_json(self.path / RUN_FILE, about)

    def load_checkpoint(self) -> None:
        """Restore the trainer, unless the run was stopped before its first checkpoint."""
        path = self.path / CHECKPOINT_FILE
        if not path.exists():
            return
        try:
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
            require_format(path, checkpoint["format"], CHECKPOINT_FORMAT)
            self.trainer.restore(checkpoint)
        except (RuntimeError, OSError, EOFError, LookupError, TypeError, pickle.UnpicklingError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"{path}: it is damaged or does not match {CONFIG_FILE} ({cause})") from None

    def open_board(self) -> None:
        """Start TensorBoard's log afresh from the checkpoint, so that rows logged after it are not doubled."""
        for stale in (self.path / "tensorboard").glob("events.out.tfevents.*"):
            stale.unlink()
        self._board = SummaryWriter(str(self.path / "tensorboard"), flush_secs=10)
        for row in self.trainer.metrics:
            self.log(row)

    def log(self, row: dict[str, Any]) -> None:
        for name, value in row.items():
            if self._board is not None and name != "steps" and not isinstance(value, str) and math.isfinite(value):
                self._board.add_scalar(name, value, row["steps"])

    def close_board(self) -> None:
        if self._board is not None:
            self._board.close()

    def save_weights(self, name: str = WEIGHTS_FILE) -> None:
        model = self.trainer.model
        save_weights(self.path / name, model.policy, self.trainer.games, model.shaping)

    def save_checkpoint(self) -> None:
        with replacing(self.path / CHECKPOINT_FILE) as scratch:
            torch.save(self.trainer.checkpoint(), scratch)
        self.save_weights()
        write_csv(self.path / METRICS_FILE, pd.DataFrame(self.trainer.metrics))

    def save_everything(self) -> None:
        self.save_checkpoint()
        with replacing(self.path / "model.zip") as scratch:
            self.trainer.model.save(scratch)
        with replacing(self.path / "learning_curve.png") as scratch:
            plot_learning_curve(pd.DataFrame(self.trainer.metrics)).savefig(scratch, dpi=110)

    def drop_results(self) -> None:
        """They would describe weights that further training replaces."""
        for name in (RESULTS_TABLE_FILE, RESULTS_FILE):
            (self.path / name).unlink(missing_ok=True)

    def save_results(self, results: pd.DataFrame) -> None:
        write_csv(self.path / RESULTS_TABLE_FILE, results)
        write_json(self.path / RESULTS_FILE, {"format": RUN_FORMAT, "results": as_plain_rows(results)})
