"""Where a run folder keeps its weights, and what `FOLDER@STEPS` means."""

import re
from pathlib import Path

from alchemy_env import InputError
from alchemy_env.formats.files import FilePath, user_path

WEIGHTS_FILE = "weights.safetensors"
_KEPT_FOLDER = "history"
_AT_STEPS = re.compile(r"(.+)@(\d[\d_,]{0,20})")


def kept_file(run: Path, steps: int) -> Path:
    return run / _KEPT_FOLDER / f"{steps}.safetensors"


def kept_weights(run: FilePath) -> dict[int, Path]:
    """A run's kept weights by their steps, the earliest first."""
    files = (user_path(run) / _KEPT_FOLDER).glob("*.safetensors")
    return dict(sorted((int(file.stem), file) for file in files if file.stem.isdecimal()))


def split_steps(source: FilePath) -> tuple[Path, int | None]:
    """The path and the steps of "runs/mine@2000". A path that exists is taken as it is."""
    if not user_path(source).exists() and (match := _AT_STEPS.fullmatch(str(source))):
        return user_path(match[1]), int(re.sub("[_,]", "", match[2]))
    return user_path(source), None


def weights_file(source: FilePath) -> Path:
    """The file that a run folder, `FOLDER@STEPS` or a file's own path means."""
    path, steps = split_steps(source)
    if steps is None:
        return path / WEIGHTS_FILE if path.is_dir() else path
    if not (kept := kept_weights(path)):
        raise InputError(f"{source}: {path} has no kept weights; train with keep_every above 0")
    if steps > max(kept):
        raise InputError(f"{source}: the last weights that {path} kept are at {max(kept)} steps")
    return next(file for at, file in kept.items() if at >= steps)
