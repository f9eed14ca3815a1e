"""The NNUE of `search/nnue.py` as a torch module, for training."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from alchemy_agents.networks.contract import Network
from alchemy_env.core.game import Game
from alchemy_env.errors import InputError
from alchemy_env.jit.compiled import kernel
from alchemy_env.jit.fields import Array


class Nnue(nn.Module):
    """Two hidden layers on inputs of 0 and 1."""

    def __init__(self, inputs: int, hidden: Sequence[int]) -> None:
        super().__init__()
        if len(hidden) != 2:
            raise InputError(f"the value network has two hidden layers, such as [128, 32], not {list(hidden)}")
        self.first = nn.Linear(inputs, hidden[0])
        self.second = nn.Linear(hidden[0], hidden[1])
        self.last = nn.Linear(hidden[1], 1)

    def score(self, inputs: Tensor) -> Tensor:
        return self._after_first(self.first(inputs.float()))

    def score_listed(self, listed: Tensor) -> Tensor:
        """Of rows that list their active inputs, as `on_listed` reads them."""
        return self._after_first(on_listed(self.first, listed))

    def _after_first(self, sums: Tensor) -> Tensor:
        output: Tensor = self.last(self.second(sums.relu_()).relu_())
        return output[:, 0]


class ValueNetwork(Nnue, Network):
    """A network with no policy of its own. Its `agent` plays from a compiled copy."""

    plays_any_layout = True
    algorithm: ClassVar[Callable[..., Any]]  # the `ValueAlgorithm` that trains it

    def __init__(self, game: Game, inputs: int, hidden: Sequence[int]) -> None:
        super().__init__(inputs, hidden)
        self.actions = len(game.moves)

    def arrays(self) -> dict[str, Array]:
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.state_dict().items()}


def on_listed(layer: nn.Linear, listed: Tensor) -> Tensor:
    """The layer's output for rows of active inputs, which are counted from 1 and followed by zeros.

    It adds their rows, where a product would mostly multiply by zero.
    """
    table = nn.functional.pad(layer.weight.T, (0, 0, 1, 0))
    if table.device.type != "cpu":
        return nn.functional.embedding_bag(listed.long(), table, mode="sum") + layer.bias
    sums: Tensor = _RowSums.apply(table.contiguous(), layer.bias, listed)  # type: ignore[no-untyped-call]
    return sums


class _RowSums(torch.autograd.Function):
    """`embedding_bag`, whose backward pass on a CPU spends most of its time on sorting."""

    @staticmethod
    def forward(context: Any, table: Tensor, bias: Tensor, listed: Tensor) -> Tensor:
        context.listed, context.shape = listed.numpy(), table.shape
        if listed.min() < 0 or listed.max() >= len(table):
            raise IndexError(f"the layer has only {len(table) - 1} inputs")
        sums = bias.repeat(len(listed), 1)
        _gather(table.detach().numpy(), context.listed, sums.numpy())
        return sums

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        by_row = torch.zeros(context.shape)
        _scatter(gradients[0].contiguous().numpy(), context.listed, by_row.numpy())
        return by_row, gradients[0].sum(dim=0), None


@kernel
def _gather(table: Array, listed: Array, sums: Array) -> None:
    for row in range(len(listed)):
        for number in listed[row]:
            if number == 0:
                break
            source, target = table[number], sums[row]
            for unit in range(np.uint64(len(target))):
                target[unit] += source[unit]


@kernel
def _scatter(gradients: Array, listed: Array, by_row: Array) -> None:
    for row in range(len(listed)):
        for number in listed[row]:
            if number == 0:
                break
            source, target = gradients[row], by_row[number]
            for unit in range(np.uint64(len(target))):
                target[unit] += source[unit]
