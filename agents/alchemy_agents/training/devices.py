"""Where a network is trained."""

import warnings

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


def cpu_has_bfloat16() -> bool:
    try:
        return bool(get_host_cpu_features().get("avx512bf16"))
    except RuntimeError:  # LLVM cannot list this processor's features
        return False
