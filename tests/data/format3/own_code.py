"""A user's code, which some of the runs and studies in this folder name."""

import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, game):
        super().__init__()
        self.body = nn.Linear(game.observation.size, 2)
        self.logits, self.value = nn.Linear(2, len(game.action_names)), nn.Linear(2, 1)

    def forward(self, observation):
        features = torch.tanh(self.body(observation / 4))
        return self.logits(features), self.value(features)[:, 0]


def first_legal(decisions):
    return decisions.action_mask.argmax(axis=1)


def last_legal(decisions):
    return decisions.action_mask.cumsum(axis=1).argmax(axis=1)


first_legal.version = 0
