"""A linear layer on a few inputs that are 1: it adds their rows, where a product would mostly multiply by zero."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from alchemy_env.jit.compiled import kernel
from alchemy_env.jit.fields import Array


def on_listed(layer: nn.Linear, listed: Tensor) -> Tensor:
    """The layer's output for rows of active inputs, which are counted from 1 and followed by zeros."""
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
