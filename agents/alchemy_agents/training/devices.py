"""Where a network is trained."""

import os
import warnings

import torch
from llvmlite.binding import get_host_cpu_features

from alchemy_agents.evaluation.matches import resolve_games
from alchemy_agents.networks.blueprint import Blueprint
from alchemy_agents.training.config import Config
from alchemy_agents.training.learner import learner_class
from alchemy_env import Game, InputError
from alchemy_env.errors import shown

# The games are played on the CPU. For a smaller network, copying each step to a GPU is not known to pay.
_LEAST_WEIGHTS_FOR_GPU = 1_000_000


def blueprint_of(config: Config, game: Game) -> Blueprint:
    sizes = {"hidden": list(config.ppo.hidden), "slot_width": config.ppo.slot_width}
    # Only PPO has the loss for a log value, and only the game's own reward keeps its targets between 0 and 1.
    log_value = issubclass(learner_class(config.learner), learner_class("ppo")) and not config.has_extra_reward
    return Blueprint.sized(config.network, game, config.network_settings, log_value=log_value, **sizes)


def _works(device: str) -> bool:
    # A GPU can be visible, and yet be too old for this build of torch, full, or locked by another process.
    try:
        matrix = torch.ones(2, 2, device=device)
        (matrix @ matrix).cpu()
    except (RuntimeError, AssertionError, ImportError):
        return False
    return True


def is_large(config: Config) -> bool:
    """Whether the run's network goes to a GPU unasked."""
    game = resolve_games(config.game, **config.options)[0]
    parameters = blueprint_of(config, game).build(game).parameters()
    return sum(each.numel() for each in parameters if not torch.nn.parameter.is_lazy(each)) >= _LEAST_WEIGHTS_FOR_GPU


def _chosen(name: str, wants_gpu: bool) -> str:
    own_gpu = f"cuda:{os.environ['LOCAL_RANK']}" if torch.distributed.is_torchelastic_launched() else "cuda"
    if name != "auto":
        if not _works(name := own_gpu if name == "cuda" else name):
            raise InputError(f'device: {shown(name)} is not available here; use "auto" or "cpu"')
        return name
    if wants_gpu and torch.cuda.is_available():
        if _works(own_gpu):
            return own_gpu
        warnings.warn("the GPU is visible but does not work, so this run uses the CPU", stacklevel=2)
    return "cpu"


def resolve(device: str, precision: str, wants_gpu: bool) -> tuple[str, str]:
    """The device and the precision that these settings come to on this machine."""
    device = _chosen(device.lower(), wants_gpu)
    if precision == "auto":
        return device, "bfloat16" if device == "cpu" and cpu_has_bfloat16() else "float32"
    return device, precision


def hardware_for(config: Config) -> tuple[str, str]:
    return resolve(config.device, config.precision, torch.cuda.is_available() and is_large(config))


def cpu_has_bfloat16() -> bool:
    try:
        return bool(get_host_cpu_features().get("avx512bf16"))
    except RuntimeError:  # LLVM cannot list this processor's features
        return False
