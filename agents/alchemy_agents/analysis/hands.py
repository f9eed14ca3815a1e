"""What the first agent of an Opus match holds when its turns end: what it lacks, keeps and withholds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from alchemy_agents.analysis.frames import replay_together
from alchemy_agents.analysis.tables import means, shares
from alchemy_agents.core.records import Record
from alchemy_env.jit.fields import Array
from alchemy_env.opus.game import Opus
from alchemy_env.opus.tables import Production

OWN_CARD, NOTHING = "its_own_card", "nothing"
# A hoarder has a spare pair of a card at this share of its discards or more, and gives one up at under this share.
_HOARD_HELD, _HOARD_DISCARDED = 0.1, 0.02


class Hands:
    """An entry for each of the agent's turns, at its first discard or when it ends the turn."""

    def __init__(self, records: Sequence[Record]) -> None:
        game: Any = records[0].game
        seats, pieces = game.num_players, []
        closes = np.array([move.kind in ("discard", "end_turn") for move in game.moves])
        for positions, rows, actions in replay_together(records):
            states = positions.states
            if (own := closes[actions] & (states["player"][rows] == rows % seats)).any():
                games = rows[own]
                held = states["hands"][games, games % seats], states["tables"][games, :seats]
                pieces.append((games, states["turn"][games], actions[own], *held))
        games, turns, actions, hands, tables = map(np.concatenate, zip(*pieces, strict=True))
        first = ~pd.DataFrame({"game": games, "turn": turns}).duplicated().to_numpy()
        self.game: Opus = game
        self._games, self._seats = len(records), games[first] % seats
        self._seeds = np.array([record.seed for record in records])[games[first]]
        self._discarded = actions[first] - game.action_layout["discard"].start  # ending a turn names no card
        self._hands, self._tables = hands[first, : len(game.cards.names)], tables[first]
        self._own_tables = self._tables[np.arange(first.sum()), self._seats]
        self._plan = cache(self._plan_from)

    def _plan_from(self, table: bytes) -> tuple[list[Production], Array]:
        """The steps of a shortest plan that this table is ready for, and all the cards that the plan plays."""
        held = Counter(dict(zip(self.game.cards.substance_names, table, strict=False)))
        ready = [step for step in self.game.shortest_plan(held) if Counter(step.from_table) <= held]
        return ready, self._counts(self.game.cards_needed(held))

    def _counts(self, cards: Mapping[str, int]) -> Array:
        return np.array([cards.get(name, 0) for name in self.game.cards.names])

    def _needed(self, tables: Array) -> Array:
        return np.array([self._plan(table.tobytes())[1] for table in tables])

    def waits(self) -> pd.DataFrame:
        """Turns a game spent before each substance (rows) for lack of each card (columns).

        A turn counts for the step of a shortest plan that lacks the fewest cards, and is shared among those cards.
        """
        names, turns = self.game.cards.names, Counter[tuple[str, str]]()
        tables, which = np.unique(self._own_tables, axis=0, return_inverse=True)
        for index, table in enumerate(tables):
            (ready, _), rows = self._plan(table.tobytes()), which.ravel() == index
            lacking = np.array([(self._counts(step.from_hand) - self._hands[rows]).clip(min=0) for step in ready])
            nearest = lacking.sum(axis=2).argmin(axis=0)
            for number, step in enumerate(ready):
                cards = lacking[number, nearest == number]
                totals = cards.sum(axis=1, keepdims=True)
                turns[step.output, NOTHING] += (totals == 0).sum()
                for name, share in zip(names, (cards / totals.clip(min=1)).sum(axis=0), strict=True):
                    turns[step.output, OWN_CARD if name == step.output else name] += share
        waits = pd.Series(+turns).unstack(fill_value=0) / self._games
        return waits.reindex([name for name in self.game.cards.build_order() if name in waits.index])

    def copies(self) -> pd.DataFrame:
        """The mean number of copies of each card in its hand."""
        return means(self._by_deal(self._hands), "card", "value")

    def hoards(self) -> pd.DataFrame:
        """The cards that it hardly ever discards while it has two or more, and more than its plan needs.

        `value` is how often it does, and `count` the discards at which it could.
        """
        discards = self._discarded < len(self.game.cards.names)
        spare = (self._hands > self._needed(self._own_tables).clip(min=1)) & discards[:, None]
        rows, cards = spare.nonzero()
        chances = {"seed": self._seeds[rows], "card": np.array(self.game.cards.names)[cards]}
        rates = shares(pd.DataFrame(chances | {"discarded": self._discarded[rows] == cards}), "card", "discarded")
        is_hoarded = (rates["count"] >= _HOARD_HELD * discards.sum()) & (rates["value"] < _HOARD_DISCARDED)
        hoarded: pd.DataFrame = rates[is_hoarded]
        return hoarded.sort_values("count", ascending=False)

    def blocks(self) -> pd.DataFrame:
        """For each card, the share of turns in which it holds every copy, and an opponent's plan needs one."""
        blocked = np.zeros(self._hands.shape, bool)
        has_all = self._hands == self._counts(self.game.cards.copies)
        for seat in range(self.game.num_players):
            if (rows := has_all.any(axis=1) & (self._seats != seat)).any():
                blocked[rows] |= has_all[rows] & (self._needed(self._tables[rows, seat]) > 0)
        return shares(self._by_deal(blocked), "card", "value")

    def _by_deal(self, counts: Array) -> pd.DataFrame:
        """From turns × cards to a row for each deal and card, with the mean `value`."""
        by_deal = pd.DataFrame(counts, columns=self.game.cards.names).groupby(self._seeds).mean()
        return by_deal.melt(var_name="card", ignore_index=False).reset_index(names="seed")
