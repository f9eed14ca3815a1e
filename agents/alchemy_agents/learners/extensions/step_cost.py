"""A cost for each further step within a turn, which keeps a policy from making idle offers."""

from alchemy_agents.learners.ppo import PPO
from alchemy_agents.networks.actor import Actor
from alchemy_agents.training.config import Config
from alchemy_agents.training.extensions import Extension
from alchemy_agents.training.transitions import Rollout
from alchemy_env.jit.fields import Array


class StepCost(PPO, Extension):
    own_settings = ("ppo.step_cost",)
    assisted = True

    @classmethod
    def why_unused(cls, config: Config, actor: Actor) -> str | None:
        return None if config.ppo.step_cost else "a run without a cost for steps"

    def estimate_advantages(self, rollout: Rollout) -> tuple[Array, Array]:
        return super().estimate_advantages(rollout.with_step_cost(self.config.ppo.step_cost))
