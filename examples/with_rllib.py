"""RLlib's multi-agent PPO with action masks: one policy plays every seat."""

import os

# Keep Ray on this machine: no usage statistics, and 127.0.0.1 as its address.
os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
# Ray asks cloud metadata servers where it runs even so, unless it believes that it is on Kubernetes.
os.environ.setdefault("KUBERNETES_SERVICE_HOST", "127.0.0.1")

import numpy as np
import ray
from gymnasium import spaces
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.multi_agent_env import MultiAgentEnv

from alchemy_agents.core.advisor import Advisor
from alchemy_agents.interop.adapters import Scaler
from alchemy_env import AlchemyEnv, make_game
from common import GAE_LAMBDA, GAMMA, LEARNING_RATE, MASKED, OPTIONS, flags, mlp, report


class TurnBased(MultiAgentEnv):
    """Only the agent that decides gets an observation; at the end all do, with their rewards."""

    def __init__(self, config):
        super().__init__()
        self.table = AlchemyEnv(make_game(config["game"], **config["options"]))
        self.scale, self.advisor = Scaler(self.table.game), Advisor(self.table.game)
        self.agents = self.possible_agents = list(self.table.possible_agents)
        mask = spaces.Box(0, 1, (len(self.table.action_names),), np.float32)
        self.observation_spaces = dict.fromkeys(self.agents, spaces.Dict(view=self.scale.space, mask=mask))
        self.action_spaces = dict(self.table.action_spaces)

    def observe(self, agents):
        seen = {agent: self.table.observe(agent) for agent in agents}
        return {
            agent: {"view": self.scale(each["observation"]), "mask": each["action_mask"].astype(np.float32)}
            for agent, each in seen.items()
        }

    def reset(self, *, seed=None, options=None):
        self.table.reset(seed, options)
        self.potentials = {}  # of each agent, at its latest decision
        return self.observe([self.table.agent_selection]), {}

    def step(self, actions):
        table, mover = self.table, self.table.agent_selection
        self.potentials[mover] = self.potential(mover)
        table.step(actions[mover])
        told = [table.agent_selection] if table.in_progress else list(self.potentials)
        won, cut = any(table.terminations.values()), any(table.truncations.values())
        # Potential-based shaping, from each agent's one decision to its next.
        rewards = {
            agent: table.rewards[agent] + GAMMA * self.potential(agent) * (not won) - self.potentials[agent]
            for agent in told
            if agent in self.potentials
        }
        ends = (dict.fromkeys([*told, "__all__"], flag) for flag in (won, cut))
        return self.observe(told), rewards, *ends, {}

    def potential(self, agent):
        return float(self.advisor.heuristic_values(self.table.positions, [0])[0, self.table.seat(agent)])


class MaskedModule(TorchRLModule, ValueFunctionAPI):
    def setup(self):
        size = self.observation_space["view"].shape[0]
        self.actor, self.critic = mlp(size, self.action_space.n), mlp(size, 1)

    def _forward(self, batch, **kwargs):
        seen = batch[Columns.OBS]
        return {Columns.ACTION_DIST_INPUTS: self.actor(seen["view"]).masked_fill(seen["mask"] == 0, MASKED)}

    def compute_values(self, batch, embeddings=None):
        return self.critic(batch[Columns.OBS]["view"]).squeeze(-1)


args = flags(__doc__, steps=30_000)
ray.init(include_dashboard=False, num_cpus=1, _node_ip_address="127.0.0.1")
ppo = (
    PPOConfig()
    .environment(TurnBased, env_config={"game": args.game, "options": OPTIONS[args.game]}, disable_env_checking=True)
    .env_runners(num_env_runners=0, num_envs_per_env_runner=8, batch_mode="complete_episodes")
    .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
    .rl_module(rl_module_spec=RLModuleSpec(module_class=MaskedModule))
    .training(lr=LEARNING_RATE, gamma=GAMMA, lambda_=GAE_LAMBDA, use_kl_loss=False)
    .training(train_batch_size_per_learner=2048, minibatch_size=256, num_epochs=3)
    .debugging(seed=0)
    .build_algo()
)
while ppo.train()["num_env_steps_sampled_lifetime"] < args.steps:
    pass
report(args, ppo.get_module("shared").actor)
ppo.stop()
ray.shutdown()
