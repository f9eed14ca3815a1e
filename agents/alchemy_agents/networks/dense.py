"""The networks that read a plain observation: `mlp`, `slots` for games with card slots, and Stable-Baselines3's."""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import islice, pairwise
from typing import Any

import torch
from torch import Tensor, nn

from alchemy_agents.core.kit import SlotMap, kit_for
from alchemy_agents.networks.contract import Network, Output
from alchemy_agents.networks.features import ScaledLinear
from alchemy_env import Game, InputError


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
        shape = sum(self.rows), -1
        slots = torch.cat([observations[:, start:stop].unflatten(1, shape) for start, stop in self.spans], dim=2)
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


class ActorCritic(Network):
    """A body that gives logits and features, and a critic on those features."""

    takes_any_dtype = allows_bfloat16 = True

    def __init__(
        self, units: Sequence[int], hidden: Sequence[int], actions: int, slots: SlotMap | None, width: int
    ) -> None:
        super().__init__()
        shape = torch.tensor(units), hidden, actions
        self.network = SlotNetwork(*shape, slots, width) if slots and width else Mlp(*shape)
        self.value_net = nn.Linear(hidden[-1], 1)
        self.heads = [*self.network.heads, self.value_net]
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                gain = 0.1 if layer is self.value_net else 0.01 if layer in self.heads else math.sqrt(2)
                nn.init.orthogonal_(layer.weight, gain)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)

    def forward(self, observation: Tensor) -> Output:
        device = observation.device.type
        logits, features = self.network(
            observation, torch.bfloat16 if torch.is_autocast_enabled(device) else torch.float32
        )
        with torch.autocast(device, enabled=False):
            return Output(logits, self.value_net(features.float()).flatten())


class SlotsActorCritic(ActorCritic):
    def __init__(self, game: Game, hidden: Sequence[int], slot_width: int) -> None:
        slots = kit_for(game).slots
        if slot_width and slots is None:
            raise InputError(f"ppo.slot_width must be 0 for {game.name}, which has no card slots")
        super().__init__(game.observation.per_entry("unit").tolist(), hidden, len(game.moves), slots, slot_width)


class PlainActorCritic(SlotsActorCritic):
    def __init__(self, game: Game, hidden: Sequence[int]) -> None:
        super().__init__(game, hidden, 0)


class StockNetwork(Network):
    """Two towers of tanh layers, on inputs that are scaled as by `Scaler`: the stock `MlpPolicy`."""

    units: Tensor

    def __init__(self, game: Game, hidden: Sequence[int]) -> None:
        super().__init__()
        self.register_buffer("units", torch.tensor(game.observation.per_entry("unit"), dtype=torch.float32))
        sizes = game.observation.size, *hidden
        self.logits, self.value = (_tower(sizes, outputs) for outputs in (len(game.moves), 1))

    def copy_from(self, policy: Any) -> None:
        """Take the weights of an `MlpPolicy` whose `net_arch` is `hidden`."""
        body = policy.mlp_extractor
        self.logits.load_state_dict(nn.Sequential(*body.policy_net, policy.action_net).state_dict())
        self.value.load_state_dict(nn.Sequential(*body.value_net, policy.value_net).state_dict())

    def forward(self, observation: Tensor) -> Output:
        scaled = observation / self.units
        return Output(self.logits(scaled), self.value(scaled)[:, 0])


def _tower(sizes: Sequence[int], outputs: int) -> nn.Sequential:
    layers = (layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.Tanh()))
    return nn.Sequential(*layers, nn.Linear(sizes[-1], outputs))
