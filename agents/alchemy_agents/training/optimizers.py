"""The optimisers that the `optimizer` setting names."""

from typing import Any

import torch
from torch import Tensor, nn

from alchemy_agents.networks.actor import Actor
from alchemy_agents.networks.contract import traits_of

_MOMENTUM = 0.95
_LEAST_FOR_BFLOAT16 = 64  # rows and columns; a smaller product costs more to set up than it saves
# A polynomial that pushes every singular value toward 1, and how often it is applied.
_LINEAR, _CUBIC, _QUINTIC, _ROUNDS = 3.4445, -4.7750, 2.0315, 5


def make_optimizer(name: str, actor: Actor, actions: int, rate: float) -> torch.optim.Optimizer:
    network = actor.network
    options: dict[str, Any] = {"lr": rate, "eps": 1e-5, "fused": True}
    if name == "adam":
        return torch.optim.Adam(network.parameters(), **options)
    heads = output_layers(network, actions)
    hidden = {layer.weight: None for layer in network.modules() if isinstance(layer, nn.Linear) and layer not in heads}
    others = [each for each in network.parameters() if each not in hidden]
    groups: list[dict[str, Any]] = [{"params": others}, {"params": list(hidden)}]
    muon = Muon(groups, **options)
    muon.dtype = torch.bfloat16 if actor.uses_bfloat16 else torch.float32
    return muon


def output_layers(network: nn.Module, actions: int) -> list[nn.Module]:
    """A network's `heads` if it lists them; or else the linear layers as wide as the logits or the value."""
    layers = [layer for layer in network.modules() if isinstance(layer, nn.Linear)]
    listed = traits_of(network).heads
    return listed if listed is not None else [layer for layer in layers if layer.out_features in (1, actions)]


class Muon(torch.optim.Adam):
    """Adam for the first group of parameters. The second, the hidden matrices, follow their orthogonalised momentum.

    `torch.optim.Muon` always computes in bfloat16, which is very slow on a CPU that lacks it.
    """

    dtype = torch.float32

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        group = self.param_groups[1]
        for matrix in group["params"]:
            if matrix.grad is not None:
                # Adam's `load_state_dict` expects a step in every state.
                state = self.state.setdefault(matrix, {"step": torch.zeros(()), "momentum": torch.zeros_like(matrix)})
                state["momentum"].lerp_(matrix.grad, 1 - _MOMENTUM)
                kind = self.dtype if min(matrix.shape) >= _LEAST_FOR_BFLOAT16 else matrix.dtype
                direction = _orthogonalised(matrix.grad.lerp(state["momentum"], _MOMENTUM).to(kind))
                matrix.sub_(direction, alpha=group["lr"] * max(1, matrix.shape[0] / matrix.shape[1]) ** 0.5)
                matrix.grad = None  # so that Adam leaves it alone
        return super().step(closure)


def _orthogonalised(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=_CUBIC, alpha=_QUINTIC), matrix, beta=_LINEAR)
    return matrix
