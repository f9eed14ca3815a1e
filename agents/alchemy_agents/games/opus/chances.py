"""Each seat's chance of winning a race to the goal, in a position whose hands are all given."""

import numpy as np

from alchemy_agents.games.opus.distance import Distances
from alchemy_env.jit.fields import NOBODY, Array
from alchemy_env.opus.game import Opus

# A seat's log-odds fall with the log of the cards that it lacks, and with the productions that it has left.
# Both weights are from a logistic fit to the winners of 2,000 self-play games on the market.
_CARDS_WEIGHT, _STEPS_WEIGHT = 2.7, 0.5
# Cards lacking is a soft minimum over the shortest plans, since two open routes are better than one.
_SHARPNESS = 2.0


class Chances:
    def __init__(self, game: Opus) -> None:
        self.game, self._distances = game, Distances(game)

    def __call__(self, states: Array) -> Array:
        """States × seats, each row summing to 1."""
        cards, players = self.game.cards, self.game.num_players
        hands = states["hands"][:, :players, : len(cards.names)].reshape(-1, len(cards.names))
        tables = np.ascontiguousarray(states["tables"][:, :players, : len(cards.substances)]).reshape(len(hands), -1)
        _, examples, table_ids = np.unique(tables.view(f"V{tables.shape[1]}")[:, 0], True, True)
        strengths = np.empty(len(hands))
        for table_id, table in enumerate(tables[examples].tolist()):
            steps, plans = self._distances.plans({n: c for n, c in zip(cards.substance_names, table, strict=True) if c})
            needs, seats = (
                np.array([[plan[name] for name in cards.names] for plan in plans], np.int16),
                table_ids == table_id,
            )
            by_plan = np.maximum(needs[:, None] - hands[seats], 0).sum(axis=2)
            lacking = np.maximum(-np.logaddexp.reduce(-_SHARPNESS * by_plan) / _SHARPNESS, 0)
            strengths[seats] = -_CARDS_WEIGHT * np.log1p(lacking) - _STEPS_WEIGHT * steps
        by_seat = strengths.reshape(-1, players)
        odds = np.exp(by_seat - by_seat.max(axis=1, keepdims=True))
        won = states["winner"] != NOBODY
        odds[won] = np.arange(players) == states["winner"][won, None]
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))
