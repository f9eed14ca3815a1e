"""TorchRL's PPO on the one-seat environment.

Its PettingZoo wrapper delivers a loss on a step at which that agent is masked out, hence one seat.
"""

import torch
from tensordict.nn import TensorDictModule
from torchrl.envs import GymWrapper, SerialEnv
from torchrl.modules import ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from common import GAE_LAMBDA, GAMMA, LEARNING_RATE, MASKED, flags, mlp, one_seat, report

args = flags(__doc__, steps=30_000)
envs = SerialEnv(8, lambda: GymWrapper(one_seat(args.game, with_mask=True), categorical_action_encoding=True))
envs.set_seed(0)
size, actions = (envs.observation_spec[key].shape[-1] for key in ("observation", "action_mask"))


class MaskedLogits(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.net = mlp(size, actions)

    def forward(self, observation, action_mask):
        return self.net(observation).masked_fill(action_mask == 0, MASKED)


logits = MaskedLogits()
actor = ProbabilisticActor(
    TensorDictModule(logits, ["observation", "action_mask"], ["logits"]),
    in_keys=["logits"],
    distribution_class=torch.distributions.Categorical,
    return_log_prob=True,
    default_interaction_type="random",
)
critic = ValueOperator(mlp(size, 1), in_keys=["observation"])
advantages = GAE(gamma=GAMMA, lmbda=GAE_LAMBDA, value_network=critic)
ppo = ClipPPOLoss(actor, critic, normalize_advantage=True)
optimizer = torch.optim.Adam(ppo.parameters(), LEARNING_RATE)

current = envs.reset()
for _ in range(0, args.steps, 1024):
    with torch.no_grad():
        steps = []
        for _ in range(128):
            step, current = envs.step_and_maybe_reset(actor(current))
            steps.append(step)
        rollout = advantages(torch.stack(steps, dim=1).refine_names(None, "time")).reshape(-1)
    for _ in range(3):
        for picks in torch.randperm(len(rollout)).split(256):
            losses = ppo(rollout[picks])
            optimizer.zero_grad()
            (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
            optimizer.step()
report(args, logits.net)
