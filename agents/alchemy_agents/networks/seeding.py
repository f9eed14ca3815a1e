"""Torch's global random generators, which all threads share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_generators = threading.RLock()


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed the generators of the CPU and of a GPU in use, and put them back afterwards.

    Threads take turns in such blocks, or each would draw from the other's stream.
    """
    gpus = [device] if device is not None and device.type == "cuda" else []
    with _generators, torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu.index].manual_seed(seed)
        yield
