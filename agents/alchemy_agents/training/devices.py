"""Where a network is trained."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from llvmlite.binding import get_host_cpu_features

from alchemy_env import InputError
from alchemy_env.errors import shown


def _works(device: str) -> bool:
    # A GPU can be visible, and yet be too old for this build of torch, full, or locked by another process.
    try:
        matrix = torch.ones(2, 2, device=device)
        (matrix @ matrix).cpu()
    except (RuntimeError, AssertionError, ImportError):
        return False
    return True


def choose_device(name: str) -> str:
    if name.lower() != "auto":
        if not _works(name.lower()):
            raise InputError(f'device: {shown(name)} is not available here; use "auto" or "cpu"')
        return name.lower()
    if torch.cuda.is_available():
        if _works("cuda"):
            return "cuda"
        warnings.warn("the GPU is visible but does not work, so this run uses the CPU", stacklevel=2)
    return "cpu"


def resolve(device: str, precision: str) -> tuple[str, str]:
    """The device and the precision that these settings come to on this machine."""
    device = choose_device(device)
    if precision == "auto":
        return device, "bfloat16" if device == "cpu" and cpu_has_bfloat16() else "float32"
    return device, precision


@contextmanager
def seeded(device: torch.device, seed: int) -> Iterator[None]:
    """Seed torch's generators for the CPU and for a GPU in use, and put them back afterwards."""
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu.index].manual_seed(seed)
        yield


def cpu_has_bfloat16() -> bool:
    try:
        return bool(get_host_cpu_features().get("avx512bf16"))
    except RuntimeError:  # LLVM cannot list this processor's features
        return False
