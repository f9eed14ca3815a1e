"""sb3-contrib's MaskablePPO around a network of ours, for its update and for `model.zip`."""

from typing import Any

import gymnasium
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import DummyVecEnv

from alchemy_agents.networks.actor import Actor
from alchemy_agents.ppo.policy import NetworkPolicy
from alchemy_agents.training.config import Ppo
from alchemy_env import Game


class _Spaces(gymnasium.Env[Any, Any]):
    """MaskablePPO reads its spaces from an environment. This one is never stepped."""

    def __init__(self, game: Game) -> None:
        self.observation_space, self.action_space = game.observation.space(), spaces.Discrete(len(game.moves))


def model_for(actor: Actor, game: Game, settings: Ppo, **options: Any) -> MaskablePPO:
    """A model with a blank network of the actor's kind. It has no seed, which would reseed the global generators."""
    return MaskablePPO(
        NetworkPolicy,
        DummyVecEnv([lambda: _Spaces(game)]),
        n_steps=settings.rollout_steps,
        batch_size=settings.minibatch,
        n_epochs=settings.epochs,
        gamma=settings.gamma,
        gae_lambda=settings.gae_lambda,
        clip_range=settings.clip_range,
        ent_coef=settings.entropy,
        vf_coef=settings.value_weight,
        policy_kwargs={"game": game, "network": actor.blueprint.name, "settings": actor.blueprint.settings},
        **options,
    )
