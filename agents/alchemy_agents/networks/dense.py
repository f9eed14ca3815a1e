"""The networks. Each maps int8 observations to action logits and to the features that the critic reads."""

from collections.abc import Sequence
from functools import reduce
from itertools import islice, pairwise

import torch
from torch import Tensor, nn

from alchemy_agents.core.knowledge import SlotMap


class ScaledLinear(nn.Linear):
    """A first layer that divides each input by its typical size."""

    scale: Tensor

    def __init__(self, units: Tensor, outputs: int) -> None:
        super().__init__(len(units), outputs)
        self.register_buffer("scale", 1 / units.float())

    def forward(self, input: Tensor) -> Tensor:
        # Scaling the weights is the same as scaling the inputs, so scale whichever are fewer.
        if input.numel() < self.weight.numel():
            return super().forward(input * self.scale)
        return nn.functional.linear(input, self.weight * self.scale, self.bias)


class Mlp(nn.Module):
    def __init__(self, units: Tensor, hidden: Sequence[int], actions: int) -> None:
        super().__init__()
        later = (nn.Linear(*sizes) for sizes in pairwise(hidden))
        self.layers = nn.ModuleList([ScaledLinear(units, hidden[0]), *later])
        self.logits = nn.Linear(hidden[-1], actions)
        self.heads = [self.logits]

    def forward(self, observations: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        features = observations.to(dtype)
        for layer in self.layers:
            features = layer(features).relu_()
        return self.logits(features), features


class SlotNetwork(nn.Module):
    """An MLP that reads all card slots with the same weights, and scores actions by the slots that they name.

    What it learns about a card in one slot then holds in the others, which takes far fewer games.
    """

    links: Tensor

    def __init__(self, units: Tensor, hidden: Sequence[int], actions: int, slots: SlotMap, width: int) -> None:
        super().__init__()
        self.spans, self.rows, self.width = slots.spans, list(slots.rows), width
        edges = [0, *(edge for span in self.spans for edge in span), len(units)]
        self.gaps = [(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True) if start < stop]
        roles = 1 + max(role for _, _, role in slots.links)
        links = torch.zeros(actions, sum(self.rows), roles)
        for action, slot, role in slots.links:
            links[action, slot, role] = 1
        self.register_buffer("links", links.flatten(1), persistent=False)

        slot_units, other_units = self._split(units[None])
        pooled = len(self.rows) * width
        self.read_slot = ScaledLinear(slot_units[0, 0], width)
        self.trunk = Mlp(torch.cat([other_units[0], torch.full((pooled,), 2)]), hidden, actions)
        self.context = nn.Linear(hidden[-1], pooled)
        self.reread_slot = nn.Linear(width, width, bias=False)
        self.slot_scores = nn.Linear(width, roles, bias=False)
        self.heads = [self.trunk.logits, self.slot_scores]

    def _split(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """Games × slots × inputs, and all the rest."""
        shape = len(observations), sum(self.rows), -1
        slots = torch.cat([observations[:, start:stop].view(shape) for start, stop in self.spans], dim=2)
        return slots, torch.cat([observations[:, start:stop] for start, stop in self.gaps], dim=1)

    def forward(self, observations: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        slots, others = self._split(observations)
        # Slots come first, so that each one's numbers are contiguous and sums over them are plain additions.
        cards = self.read_slot(slots.transpose(0, 1).to(dtype, memory_format=torch.contiguous_format)).relu_()
        # The order of the cards within a row makes no difference to the game, so each row is summed.
        each = iter(cards.unbind())
        rows = [reduce(torch.add, islice(each, size)) for size in self.rows]
        logits, latent = self.trunk(torch.cat([others.to(dtype), *rows], dim=1), dtype)
        contexts = self.context(latent).split(self.width, dim=1)
        by_slot = [context for context, size in zip(contexts, self.rows, strict=True) for _ in range(size)]
        scores = self.slot_scores((self.reread_slot(cards) + torch.stack(by_slot)).relu_())
        return logits + nn.functional.linear(scores.transpose(0, 1).flatten(1), self.links), latent
