"""A self-play actor-critic loop on the batch, in plain PyTorch. It needs nothing but this file."""

import argparse

import torch
from torch import nn

from alchemy_agents import evaluate
from alchemy_env import duel_v0, opus_v0

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("game", choices=["duel", "opus"], nargs="?", default="duel")
parser.add_argument("--steps", type=int, default=1_500_000)
parser.add_argument("--games", type=int, default=1000, help="in the closing match")
args = parser.parse_args()
GAMES, ROLLOUT, GAMMA, LAMBDA = 128, 32, 0.995, 0.95
torch.manual_seed(0)
torch.set_num_threads(1)

options = {"goal": "latona", "max_offers": 0, "max_rounds": 500} if args.game == "opus" else {}
games = (duel_v0 if args.game == "duel" else opus_v0).batch(GAMES, **options)
units = torch.from_numpy(games.game.observation.per_entry("unit")).float()
net = nn.Sequential(nn.Linear(len(units), 64), nn.ReLU(), nn.Linear(64, len(games.action_names) + 1))
optimizer = torch.optim.Adam(net.parameters(), 2e-3)


def look(observation, mask):
    out = net(torch.from_numpy(observation) / units)
    logits = out[:, 1:].masked_fill(~torch.from_numpy(mask), -1e8)
    return torch.distributions.Categorical(logits=logits, validate_args=False), out[:, 0]


step = games.reset(seed=0)
for _ in range(0, args.steps, GAMES * ROLLOUT):
    rollout = []
    for _ in range(ROLLOUT):
        policy, value = look(step.observation, step.action_mask)
        action, mover = policy.sample(), step.player
        step = games.step(action.numpy())
        rollout.append((policy.log_prob(action), policy.entropy(), value, mover, step))

    # With two players, a position is worth to one what it costs the other, so the sign flips with the mover.
    loss = 0
    target = next_value = look(step.observation, step.action_mask)[1].detach()
    for log_prob, entropy, value, mover, after in reversed(rollout):
        sign = torch.from_numpy(after.player == mover) * 2 - 1
        target = GAMMA * sign * (LAMBDA * target + (1 - LAMBDA) * next_value)
        if len(ended := (after.terminated | after.truncated).nonzero()[0]):
            # A truncated game is not a draw: it is worth what the mover's last view is.
            last_views = torch.from_numpy(after.final_observation[range(len(ended)), mover[ended]])
            cut_value = net(last_views / units)[:, 0].detach() * torch.from_numpy(after.truncated[ended])
            target[ended] = torch.from_numpy(after.rewards[ended, mover[ended]]) + GAMMA * cut_value
        next_value = value.detach()
        loss += (-(target - next_value) * log_prob + 0.25 * (target - value) ** 2 - 0.001 * entropy).mean()
    optimizer.zero_grad()
    (loss / ROLLOUT).backward()
    optimizer.step()


def trained(decisions):
    return look(decisions.observation, decisions.action_mask)[0].sample().numpy()


print(evaluate(args.game, [trained, "random"], args.games, **options))
