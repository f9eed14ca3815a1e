"""Each seat's probability of winning a race to the goal when all hands are given, and the review that states it."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from alchemy_agents.evaluation.review import Annotator
from alchemy_agents.games.opus.distance import Distances
from alchemy_env import AlchemyEnv
from alchemy_env.jit.fields import NOBODY, Array
from alchemy_env.opus import text
from alchemy_env.opus.game import Opus
from alchemy_env.opus.snapshot import describe_bundle
from alchemy_env.opus.state import DISCARD

# For `Race.features`, as experiments/figures/chances.py fits them to the winners of games. On other cards than the
# built-in ones a lead is less safe. Too few of those positions hold a win to fit the two flags again.
_BUILT_IN_WEIGHTS = np.array([-1.15, -0.79, -1.19, 2.67, 3.36])
_OTHER_WEIGHTS = np.array([-1.13, -0.58, -0.33, *_BUILT_IN_WEIGHTS[3:]])
# `mcts-v1`'s: a seat's log-odds fall with the log of the cards that it lacks, and with the productions that it has
# left. Both weights are from a logistic fit to the winners of 2,000 self-play games on the market.
_CARDS_WEIGHT, _STEPS_WEIGHT = 2.7, 0.5
# Cards lacking is a soft minimum over the shortest plans, since two open routes are better than one.
_SHARPNESS = 2.0


class Chances:
    """As `mcts-v1` reckons them, so they must not change."""

    def __init__(self, game: Opus) -> None:
        self.game, self._distances = game, Distances(game)
        self._needs: dict[tuple[int, ...], tuple[int, Array]] = {}

    def __call__(self, states: Array) -> Array:
        """States × seats, each row summing to 1."""
        by_seat = self.strengths(states)
        weights = np.exp(by_seat - by_seat.max(axis=1, keepdims=True))
        won = states["winner"] != NOBODY
        weights[won] = np.arange(self.game.num_players) == states["winner"][won, None]
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def strengths(self, states: Array) -> Array:
        """States × seats: log-odds."""
        found = np.empty(len(states) * self.game.num_players)
        for seats, steps, lacking in self._by_table(states):
            found[seats] = -_CARDS_WEIGHT * np.log1p(_soft_least(lacking.sum(axis=2))) - _STEPS_WEIGHT * steps
        return found.reshape(len(states), -1)

    def _by_table(self, states: Array) -> Iterator[tuple[Array, int, Array]]:
        """For each table: which of states × seats have it, its steps to go, and plans × those seats × cards lacking."""
        cards, players = self.game.cards, self.game.num_players
        hands = states["hands"][:, :players, : len(cards.names)].reshape(-1, len(cards.names))
        tables = np.ascontiguousarray(states["tables"][:, :players, : len(cards.substances)]).reshape(len(hands), -1)
        _, examples, table_ids = np.unique(tables.view(f"V{tables.shape[1]}")[:, 0], True, True)
        for table_id, table in enumerate(map(tuple, tables[examples].tolist())):
            if table not in self._needs:
                steps, plans = self._distances.plans(+Counter(dict(zip(cards.substance_names, table, strict=True))))
                self._needs[table] = steps, np.array([[plan[name] for name in cards.names] for plan in plans], np.int16)
            steps, needs = self._needs[table]
            seats = table_ids == table_id
            yield seats, steps, np.maximum(needs[:, None] - hands[seats], 0)


class Race(Chances):
    """As a review states them, for any cards and goal."""

    def __init__(self, game: Opus) -> None:
        super().__init__(game)
        is_built_in = any(game.load_cards(name).hash == game.cards_hash for name in (None, *game.built_in_cards))
        self._weights = _BUILT_IN_WEIGHTS if is_built_in else _OTHER_WEIGHTS

    def strengths(self, states: Array) -> Array:
        return np.asarray(self.features(states) @ self._weights)

    def features(self, states: Array) -> Array:
        """States × seats × the log and the root of the wait, the root of the steps, and two flags for a win in hand."""
        cards, players, whole = self.game.cards, self.game.num_players, self.game.cards_needed({})
        # A scarce card takes longer to come. The unit is the wait for the average card of a whole game's plan.
        waits = np.array([1 / cards.copies[name] for name in cards.names])
        waits /= np.average(waits, weights=[whole[name] for name in cards.names])
        may_produce = (np.arange(players) == states["active"][:, None]) & (states["phase"][:, None] != DISCARD)
        found = np.empty((len(states) * players, len(self._weights)))
        for seats, steps, lacking in self._by_table(states):
            wait, has_all = _soft_least(lacking @ waits), (lacking.sum(axis=2) == 0).any(axis=0)
            parts = np.log1p(wait), np.sqrt(wait), np.sqrt(steps), has_all, has_all & may_produce.ravel()[seats]
            found[seats] = np.stack(np.broadcast_arrays(*parts), axis=1)
        return found.reshape(len(states), players, -1)


class OpusAnnotator(Annotator):
    def report(self, game: Opus, snapshot: dict[str, Any], action: int, reader: int | None) -> str:
        """An answer names the proposer, since a log holds the answers to many offers."""
        words, proposer = text.move(game, snapshot, action), snapshot["active"]
        offer = "your offer" if proposer == reader else f"player_{proposer}'s offer"
        match game.moves[action].kind:
            case "decline":
                return f"decline {offer}"
            case "accept":
                return words.replace("accept:", f"accept {offer}:", 1)
        return words.replace(f"propose to player_{reader}:", "propose to you:")

    def glance(self, env: AlchemyEnv) -> dict[str, Any]:
        states = env.positions.states
        offer = describe_bundle(states["offer"][0], env.game.cards) if states["offer_cards"].item() else None
        return {"active": states["active"].item(), "offer": offer}

    def chances(self, game: Opus) -> Race:
        return Race(game)


def _soft_least(by_plan: Array) -> Array:
    return np.asarray(np.maximum(-np.logaddexp.reduce(-_SHARPNESS * by_plan) / _SHARPNESS, 0))
