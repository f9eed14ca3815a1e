"""Which network, with which settings."""

import inspect
from dataclasses import dataclass, field
from typing import Any

from torch import nn

from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.user_code import find_class, guarding
from alchemy_agents.networks.seeding import seeded
from alchemy_env import Game, InputError

_FOR_ANY_GAME = {
    "mlp": "alchemy_agents.networks.dense:PlainActorCritic",
    "slots": "alchemy_agents.networks.dense:SlotsActorCritic",
}


def built_in_networks(game: Game | str) -> dict[str, str]:
    return {**kit_for(game).networks, **_FOR_ANY_GAME}


def network_class(name: str, game: Game | str) -> type[nn.Module]:
    return find_class(name, "network", nn.Module, built_in_networks(game))


@dataclass(frozen=True)
class Blueprint:
    name: str  # a built-in name, or "module:Class"
    settings: dict[str, Any] = field(default_factory=dict)  # its keywords, as plain data

    @classmethod
    def sized(cls, name: str, game: Game | str, settings: dict[str, Any], **sizes: Any) -> "Blueprint":
        """A built-in network also gets those `sizes` that it takes, and has its other defaults spelled out."""
        if name not in built_in_networks(game):
            return cls(name, settings)
        _game, *parameters = inspect.signature(network_class(name, game)).parameters.values()
        return cls(name, {each.name: sizes.get(each.name, each.default) for each in parameters} | settings)

    def build(self, game: Game, seed: int = 0) -> nn.Module:
        """A new network. Making it leaves torch's global random stream as it was."""
        kind = network_class(self.name, game)
        try:
            inspect.signature(kind).bind(game, **self.settings)
        except TypeError as error:
            arguments = ", ".join(["game", *self.settings])
            raise InputError(f"the network {self.name} cannot be made from ({arguments}): {error}") from None
        with guarding(f"the network {self.name}"), seeded(seed):
            return kind(game, **self.settings)
