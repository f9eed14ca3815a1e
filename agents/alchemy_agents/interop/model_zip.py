"""Any network as an sb3-contrib model. Stored `model.zip` files name these classes, so they stay."""

import warnings
from pathlib import Path
from typing import Any

import gymnasium
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import DummyVecEnv
from torch import Tensor

from alchemy_agents.core.kit import SlotMap
from alchemy_agents.core.storage import replacing
from alchemy_agents.networks.actor import Actor
from alchemy_agents.networks.blueprint import Blueprint
from alchemy_agents.networks.dense import ActorCritic
from alchemy_agents.training.config import Ppo
from alchemy_env import Game

# Stock `learn()` starts any schedule over, so `model.zip` gets a constant rate that leaves a trained policy whole.
EXPORTED_RATE = 5e-5


class _Spaces(gymnasium.Env[Any, Any]):
    """MaskablePPO reads its spaces from an environment. This one is never stepped."""

    def __init__(self, game: Game) -> None:
        self.observation_space, self.action_space = game.observation.space(), spaces.Discrete(len(game.moves))


def model_for(actor: Actor, game: Game, settings: Ppo) -> MaskablePPO:
    """A model with a copy of the actor's network. It has no seed, which would reseed the global generators."""
    model = MaskablePPO(
        NetworkPolicy,
        DummyVecEnv([lambda: _Spaces(game)]),
        learning_rate=EXPORTED_RATE,
        n_steps=settings.rollout_steps,
        batch_size=settings.minibatch,
        n_epochs=settings.epochs,
        gamma=settings.gamma,
        gae_lambda=settings.gae_lambda,
        clip_range=settings.clip_range,
        ent_coef=settings.entropy,
        vf_coef=settings.value_weight,
        policy_kwargs={"game": game, "network": actor.blueprint.name, "settings": actor.blueprint.settings},
        device="cpu",
    )
    model.policy.get_submodule("actor").load_state_dict(actor.state_dict())
    return model


def save_model(actor: Actor, game: Game, settings: Ppo, path: Path) -> None:
    with replacing(path) as scratch:
        model_for(actor, game, settings).save(scratch)


class _ActorPolicy(MaskableActorCriticPolicy):
    """It takes raw observations. Training skips the stock distribution objects, which cost as much as a network."""

    actor: Actor

    def __init__(self, *arguments: Any, own: dict[str, Any], **options: Any) -> None:
        self.own = own
        options.setdefault("optimizer_kwargs", {"eps": 1e-5, "fused": True})
        super().__init__(*arguments, **options)

    def _add_optimizer(self, lr_schedule: Schedule) -> None:
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | self.own

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        log_probs, values = self.actor.assess(obs, action_masks)
        entropy = -(log_probs.softmax(dim=1) * log_probs).sum(dim=1)
        return values, log_probs.gather(1, actions[:, None]).flatten(), entropy

    def _distribution(self, log_probs: Tensor, action_masks: Any) -> MaskableDistribution:
        distribution: MaskableDistribution = self.action_dist.proba_distribution(log_probs)
        if action_masks is not None:
            distribution.apply_masking(action_masks)
        return distribution

    def get_distribution(self, obs: Any, action_masks: Any = None) -> MaskableDistribution:
        return self._distribution(self.actor.assess(obs)[0], action_masks)

    def predict_values(self, obs: Any) -> Tensor:
        return self.actor.assess(obs)[1][:, None]

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        log_probs, values = self.actor.assess(obs)
        distribution = self._distribution(log_probs, action_masks)
        actions = distribution.get_actions(deterministic)
        return actions, values[:, None], distribution.log_prob(actions)


class NetworkPolicy(_ActorPolicy):
    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        game: Game,
        network: str,
        settings: dict[str, Any],
        **options: Any,
    ) -> None:
        own = {"game": game, "network": network, "settings": settings}
        super().__init__(observation_space, action_space, lr_schedule, own=own, **options)

    def _build(self, lr_schedule: Schedule) -> None:
        self.actor = Actor.build(Blueprint(self.own["network"], self.own["settings"]), self.own["game"])
        self._add_optimizer(lr_schedule)


class LeanPolicy(_ActorPolicy):
    """The policy of a format-1 `model.zip`, which describes its network without naming a game."""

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
        own = {"units": units, "slot_width": slot_width, "slots": slots}
        super().__init__(observation_space, action_space, lr_schedule, own=own, **options)

    def _build(self, lr_schedule: Schedule) -> None:
        (units, width, slots), actions = self.own.values(), int(self.action_space.n)  # type: ignore[attr-defined]
        hidden: Any = self.net_arch
        with torch.random.fork_rng(devices=[]):
            whole = ActorCritic(units, hidden, actions, slots and SlotMap(*slots), width)
        # The stored tensors are named after these two, so the actor is kept out of the tree of modules.
        self.network, self.value_net = whole.network, whole.value_net
        vars(self)["actor"] = Actor(whole, Blueprint("slots"), None)
        self._add_optimizer(lr_schedule)
        # Such a file holds its run's whole schedule. The model shares this object, so it goes on at the safe rate too.
        stored = getattr(lr_schedule, "value_schedule", None)
        if isinstance(stored, LinearSchedule) and stored.start != stored.end:
            stored.start = stored.end = EXPORTED_RATE
            notice = f"a rate of {EXPORTED_RATE} replaces the linear schedule; load with learning_rate=NUMBER to choose"
            self.optimizer.register_step_pre_hook(lambda *_: warnings.warn(notice, stacklevel=2))
