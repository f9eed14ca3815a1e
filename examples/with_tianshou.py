"""Tianshou's PPO on the one-seat environment.

Its PettingZoo wrapper never gives the loser its loss, hence one seat. Its PPO ignores masks, so the actor
applies them.
"""

import torch
from tianshou.algorithm import PPO
from tianshou.algorithm.modelfree.reinforce import ProbabilisticActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OnPolicyTrainerParams

from common import GAE_LAMBDA, GAMMA, LEARNING_RATE, MASKED, flags, mlp, one_seat, report

args = flags(__doc__, steps=30_000)
example = one_seat(args.game, with_mask=True)
size = example.observation_space["observation"].shape[0]


class Actor(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.net = mlp(size, example.action_space.n)

    def forward(self, obs, state=None, info=None):
        logits = self.net(torch.as_tensor(obs.observation))
        return logits.masked_fill(torch.as_tensor(obs.action_mask) == 0, MASKED), state


class Critic(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.net = mlp(size, 1)

    def forward(self, obs):
        return self.net(torch.as_tensor(obs.observation))


actor = Actor()
policy = ProbabilisticActorPolicy(
    actor=actor,
    dist_fn=lambda logits: torch.distributions.Categorical(logits=logits),
    action_space=example.action_space,
    action_scaling=False,
)
optimizer = AdamOptimizerFactory(lr=LEARNING_RATE)
ppo = PPO(policy=policy, critic=Critic(), optim=optimizer, gamma=GAMMA, gae_lambda=GAE_LAMBDA)
envs = DummyVectorEnv([lambda: one_seat(args.game, with_mask=True)] * 16)
envs.seed(0)
ppo.run_training(
    OnPolicyTrainerParams(
        training_collector=Collector(ppo, envs, VectorReplayBuffer(1024, len(envs))),
        max_epochs=1,
        epoch_num_steps=args.steps,
        collection_step_num_env_steps=1024,
        update_step_num_repetitions=3,
        batch_size=256,
        show_progress=False,
        verbose=False,
    )
)
report(args, actor.net)
