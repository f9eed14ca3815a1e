"""The optimisers that the `optimizer` setting names."""

from typing import Any

import torch
from torch import Tensor, nn

from alchemy_agents.networks.actor import Actor
from alchemy_agents.networks.contract import traits_of
from alchemy_agents.training.config import Config
from alchemy_env.jit.pipelines import collector_paused

_MOMENTUM = 0.95
_LEAST_FOR_BFLOAT16 = 64  # rows and columns; a smaller product costs more to set up than it saves
# A polynomial that pushes every singular value toward 1, and how often it is applied.
_LINEAR, _CUBIC, _QUINTIC, _ROUNDS = 3.4445, -4.7750, 2.0315, 5


@collector_paused()  # torch's first optimiser imports its compiler
def make_optimizer(config: Config, actor: Actor, actions: int) -> torch.optim.Optimizer:
    network, settings = actor.network, config.ppo
    options: dict[str, Any] = {"lr": settings.learning_rate, "eps": 1e-5, "fused": True}
    options |= {"weight_decay": settings.weight_decay, "decoupled_weight_decay": True}
    if config.optimizer == "adam":
        return torch.optim.Adam(network.parameters(), **options)
    heads = output_layers(network, actions)
    linear = [layer for layer in network.modules() if isinstance(layer, nn.Linear) and layer not in heads]
    # A parametrised layer computes its weight, and its own parameters go to Adam.
    hidden = {each: None for layer in linear for name, each in layer.named_parameters() if name == "weight"}
    others = [each for each in network.parameters() if each not in hidden]
    groups: list[dict[str, Any]] = [{"params": others}, {"params": list(hidden)}]
    muon = Muon(groups, **options)
    muon.dtype = torch.bfloat16 if actor.uses_bfloat16 else torch.float32
    return muon


def set_learning_rate(optimizer: torch.optim.Optimizer, learning_rate: float, first: float) -> None:
    """`first` is where the schedule starts. Groups with different learning rates each start from their own."""
    are_different = len({float(group["lr"]) for group in optimizer.param_groups}) > 1
    for group in optimizer.param_groups:
        scale = group.setdefault("lr_scale", float(group["lr"]) / first if are_different and first else 1.0)
        group["lr"] = scale * learning_rate


def output_layers(network: nn.Module, actions: int) -> list[nn.Module]:
    """A network's `heads` if it lists them; or else the linear layers as wide as the logits or the value."""
    layers = [layer for layer in network.modules() if isinstance(layer, nn.Linear)]
    listed = traits_of(network).heads
    return listed if listed is not None else [layer for layer in layers if layer.out_features in (1, actions)]


class Muon(torch.optim.Adam):
    """Adam for the first group of parameters, and Muon (Jordan et al., 2024) for the second, the hidden matrices.

    `torch.optim.Muon` always computes in bfloat16, which is very slow on a CPU that lacks it.
    """

    dtype = torch.float32

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        with torch.enable_grad():
            loss = None if closure is None else closure()
        group = self.param_groups[1]
        for matrix in group["params"]:
            if matrix.grad is not None:
                # Adam's `load_state_dict` expects a step in every state.
                state = self.state.setdefault(matrix, {"step": torch.zeros(()), "momentum": torch.zeros_like(matrix)})
                state["momentum"].lerp_(matrix.grad, 1 - _MOMENTUM)
                kind = self.dtype if min(matrix.shape) >= _LEAST_FOR_BFLOAT16 else matrix.dtype
                direction = _orthogonalised(matrix.grad.lerp(state["momentum"], _MOMENTUM).to(kind))
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(direction, alpha=group["lr"] * max(1, matrix.shape[0] / matrix.shape[1]) ** 0.5)
                matrix.grad = None  # so that Adam leaves it alone
        super().step()
        return loss


def _orthogonalised(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=_CUBIC, alpha=_QUINTIC), matrix, beta=_LINEAR)
    return matrix
