"""Times training on a GPU beside the same machine's CPU, and prints a table. It needs no peers."""

import statistics
import sys

import torch
from llvmlite.binding import get_host_cpu_name

import subjects
from alchemy_agents.training.devices import cpu_has_bfloat16
from interfaces import table

RUNS = {
    "Duel, default": ("duel", {}),
    "Duel, `ppo.hidden = [1280, 512]`": ("duel", {"ppo.hidden": [1280, 512]}),
    "Opus, default": ("opus", {}),
}
PLACES = {
    "one core": {"device": "cpu"},
    "two cores": {"device": "cpu", "threads": 2},
    "GPU": {"device": "cuda"},
}
REPEATS, SECONDS = 5, 1.0


def row(name, game, settings):
    weights = sum(each.numel() for each in subjects.trainer_for(game, settings).network.parameters())
    works = [subjects.training(game, settings | place, subjects.MOMENTS[game]) for place in PLACES.values()]
    # The first pass warms up. An update ends by reading its losses, so it has waited for the GPU.
    rates = [[subjects.rate(work, SECONDS) for work in works] for _ in range(1 + REPEATS)][1:]
    return name, f"{weights:,}", *(f"{round(statistics.median(each), -3):,.0f}" for each in zip(*rates, strict=True))


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("torch sees no GPU here")
    torch.set_num_threads(1)
    processor = f"`{get_host_cpu_name()}`, {'with' if cpu_has_bfloat16() else 'without'} bfloat16"
    print(f"{torch.cuda.get_device_name()}; {processor}; torch {torch.__version__}\n")
    print(table("Steps a second", ("run", "weights", *PLACES), [row(name, *run) for name, run in RUNS.items()]))
