"""The networks as an sb3-contrib policy."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.common.utils import ConstantSchedule
from torch import Tensor, nn

from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.knowledge import SlotMap
from alchemy_agents.networks.dense import Mlp, SlotNetwork
from alchemy_env import Game, InputError

_MASKED = -1e8


def policy_options(game: Game, hidden: Sequence[int], slot_width: int) -> dict[str, Any]:
    """`LeanPolicy`'s keywords, as plain data that a saved model can hold."""
    slots = kit_for(game).knowledge.slots
    if slot_width and slots is None:
        raise InputError(f"ppo.slot_width must be 0 for {game.name}, which has no card slots")
    units = game.observation.per_entry("unit").tolist()
    return {
        "net_arch": list(hidden),
        "units": units,
        "slot_width": slot_width,
        "slots": slots and list(slots),
    }


class LeanPolicy(MaskableActorCriticPolicy):
    """Actor and critic share one network. Training skips the stock distribution objects, which cost as much."""

    uses_bfloat16 = False  # set by the trainer; weights and saved models stay float32

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        units: list[int],
        slot_width: int,
        slots: list[Any] | None,
        **options: Any,
    ) -> None:
        self.units, self.slot_width, self.slots = units, slot_width, slots
        options.setdefault("optimizer_kwargs", {"eps": 1e-5, "fused": True})
        super().__init__(observation_space, action_space, lr_schedule, **options)

    @classmethod
    def blank(cls, game: Game, hidden: Sequence[int], slot_width: int) -> "LeanPolicy":
        """A network to load weights into. Making it leaves torch's global random stream as it was."""
        actions: spaces.Space[Any] = spaces.Discrete(len(game.action_names))
        options = policy_options(game, hidden, slot_width)
        with torch.random.fork_rng(devices=[]):
            return cls(game.observation.space(), actions, ConstantSchedule(0), ortho_init=False, **options)

    def _build(self, lr_schedule: Schedule) -> None:
        hidden: Any = self.net_arch
        shape = torch.tensor(self.units), hidden, int(self.action_space.n)  # type: ignore[attr-defined]
        self.network: Mlp | SlotNetwork = (
            SlotNetwork(*shape, SlotMap(*self.slots), self.slot_width)
            if self.slots and self.slot_width
            else Mlp(*shape)
        )
        self.value_net = nn.Linear(hidden[-1], 1)
        if self.ortho_init:
            for module in self.network.modules():
                self.init_weights(module, gain=0.01 if module in self.network.heads else math.sqrt(2))
            self.init_weights(self.value_net, gain=0.1)
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        own = {"units": self.units, "slot_width": self.slot_width, "slots": self.slots}
        return super()._get_constructor_parameters() | own

    def assess(self, observations: Tensor, masks: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The log-probability of every action, and the values."""
        with torch.autocast(observations.device.type, torch.bfloat16, enabled=self.uses_bfloat16):
            logits, latent = self.network(observations, torch.bfloat16 if self.uses_bfloat16 else torch.float32)
        logits = logits.float() if masks is None else torch.where(masks.bool(), logits.float(), _MASKED)
        return logits.log_softmax(dim=1), self.value_net(latent.float()).flatten()

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        log_probs, values = self.assess(obs, action_masks)
        entropy = -(log_probs.softmax(dim=1) * log_probs).sum(dim=1)
        return values, log_probs.gather(1, actions[:, None]).flatten(), entropy

    def get_distribution(self, obs: Any, action_masks: Any = None) -> MaskableDistribution:
        distribution: MaskableDistribution = self.action_dist.proba_distribution(self.assess(obs)[0])
        if action_masks is not None:
            distribution.apply_masking(action_masks)
        return distribution

    def predict_values(self, obs: Any) -> Tensor:
        return self.assess(obs)[1][:, None]

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        distribution = self.get_distribution(obs, action_masks)
        actions = distribution.get_actions(deterministic)
        return actions, self.predict_values(obs), distribution.log_prob(actions)
