"""Independent PPO (de Witt et al., 2020, arXiv 2011.09533): each seat has its own policy, and learns by itself.

python examples/independent_learners.py [updates]
"""

import sys

import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical

from alchemy_agents import Rollouts, evaluate

# The short games of the market, and the game's shaping potential, let small networks learn in a minute.
OPTIONS = {"num_players": 3, "cards": "market", "max_offers": 0, "max_rounds": 100}
GAMES, STEPS, MINIBATCH = 256, 48, 512
GAMMA, GAE_LAMBDA, CLIP_RANGE, ENTROPY = 0.98, 0.85, 0.2, 0.003


class Learner(nn.Module):
    """One seat's network and optimiser."""

    def __init__(self, game):
        super().__init__()
        self.units = torch.tensor(game.observation.per_entry("unit"))
        self.layers = nn.Sequential(nn.Linear(len(self.units), 64), nn.ReLU(), nn.Linear(64, len(game.moves) + 1))
        self.optimizer = torch.optim.Adam(self.parameters(), 3e-3)

    def forward(self, observation, action_mask):
        out = self.layers(torch.as_tensor(observation) / self.units)
        logits = out[:, 1:].masked_fill(~torch.as_tensor(action_mask), -1e8)
        return Categorical(logits=logits, validate_args=False), out[:, 0]

    @torch.no_grad()
    def play(self, decisions):
        return self(decisions.observation, decisions.action_mask)[0].sample().numpy()

    def learn(self, *columns):
        columns = [torch.as_tensor(each) for each in columns]
        for rows in torch.randperm(len(columns[0])).chunk(max(1, len(columns[0]) // MINIBATCH)):
            observation, action_mask, action, old_log_prob, advantage, returns = (each[rows] for each in columns)
            policy, value = self(observation, action_mask)
            ratio = (policy.log_prob(action) - old_log_prob).exp()
            advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
            gain = torch.min(advantage * ratio, advantage * ratio.clamp(1 - CLIP_RANGE, 1 + CLIP_RANGE))
            loss = (0.5 * (value - returns).square() - gain - ENTROPY * policy.entropy()).mean()
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()


@torch.no_grad()
def consult(learners, observation, action_mask, seats):
    """For each game, an action from the learner of the seat that decides, its log-probability and the value."""
    actions, (log_probs, values) = np.zeros(len(seats), np.int64), np.zeros((2, len(seats)), np.float32)
    for seat in np.unique(seats):
        own = seats == seat
        policy, value = learners[seat](observation[own], action_mask[own])
        action = policy.sample()
        actions[own], log_probs[own], values[own] = action.numpy(), policy.log_prob(action).numpy(), value.numpy()
    return actions, {"log_prob": log_probs, "value": values}


def main(updates=150):
    torch.manual_seed(0)
    # In self-play every seat's decisions come back, and the advantages follow each seat's own.
    rollouts = Rollouts("opus", GAMES, "self", seed=0, skip_forced=True, potential=4.0, **OPTIONS)
    learners = [Learner(rollouts.game) for _ in range(rollouts.game.num_players)]
    for _ in range(updates):
        rollout = rollouts.play(lambda now: consult(learners, now.observation, now.action_mask, now.player), STEPS)
        observation, action_mask, seats, *_ = rollout.moments
        _, after = consult(learners, observation[-1], action_mask[-1], seats[-1])
        values = np.vstack([rollout.extras["value"], after["value"]])
        advantages, returns = rollout.advantages(values, GAMMA, GAE_LAMBDA)
        columns = observation[:-1], action_mask[:-1], rollout.actions, rollout.extras["log_prob"], advantages, returns
        for seat, learner in enumerate(learners):
            learner.learn(*(each[seats[:-1] == seat] for each in columns))
    return [evaluate("opus", [each.play, "random", "random"], 300, **OPTIONS).win_rates[0] for each in learners]


if __name__ == "__main__":
    torch.set_num_threads(1)
    for seat, win_rate in enumerate(main(*map(int, sys.argv[1:]))):
        print(f"The policy of seat {seat} wins {win_rate:.0%} against two random players.")
