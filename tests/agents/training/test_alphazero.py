"""Gumbel AlphaZero searches as its paper says."""

import numpy as np
import pytest
from torch import nn

from alchemy_agents.learners.alphazero import AlphaZero, sequential_halving
from support import trainer_for


@pytest.mark.parametrize(
    ("candidates", "simulations", "expected"),
    [(8, 8, [8] * 8), (8, 14, [8] * 8 + [4] * 4 + [2] * 2), (3, 8, [3] * 3 + [2] * 5), (4, 16, [4] * 8 + [2] * 8)],
)
def test_sequential_halving(candidates, simulations, expected):
    assert sequential_halving(candidates, simulations) == expected


def test_it_plays_a_most_visited_move_and_halves_the_moves_that_are_legal():
    searches = []

    class Watched(AlphaZero):
        def search(self, *given, **named):
            self.found = super().search(*given, **named)
            return self.found

        def act(self, decisions):
            actions, extras = super().act(decisions)
            searches.extend(zip(self.found.visits, actions, decisions.action_mask.sum(axis=1), strict=True))
            return actions, extras

    trainer_for("duel", learner=Watched, **{"learner_settings.simulations": 32}).advance()
    dropped = {8: [1, 1, 1, 1, 3, 3], 5: [2, 2, 2], 4: [4, 4]}  # their visits, by the number of candidates
    assert {4, 5} & {moves for _, _, moves in searches}
    for visits, action, moves in searches:
        assert visits[action] == visits.max()
        if min(moves, 8) in dropped:
            assert sorted(visits[visits > 0])[:-2] == dropped[min(moves, 8)]


class Normalised(nn.Module):
    def __init__(self, game):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(game.observation.size, 8), nn.BatchNorm1d(8), nn.Linear(8, 45))

    def forward(self, observation):
        out = self.layers(observation)
        return out[:, 1:], out[:, 0]


def test_no_minibatch_is_a_remainder_of_one_row():
    sizes = {"ppo.games": 13, "ppo.rollout_steps": 5, "ppo.minibatch": 32}
    assert np.isfinite(trainer_for("duel", learner="alphazero", network=Normalised, **sizes).advance()["policy_loss"])
