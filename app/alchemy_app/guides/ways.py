"""The shortest ways from a table to one substance, and which of them suits a hand."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import TypeAlias

from alchemy_env.opus.game import Opus
from alchemy_env.opus.tables import Production

Cards: TypeAlias = Counter[str]


def table_after(table: Cards, step: Production) -> Cards:
    return table - Counter(step.from_table) + Counter(filter(None, (step.output, step.byproduct)))


class Ways:
    """Toward the goal of `game`. It remembers what it has worked out for each table."""

    def __init__(self, game: Opus) -> None:
        self.game, self.target = game, game.options["goal"]
        self._lengths: dict[frozenset[tuple[str, int]], int] = {}
        self._due: dict[frozenset[tuple[str, int]], list[Production]] = {}

    def ends_with(self, step: Production) -> bool:
        return self.target in (step.output, step.byproduct)

    def length(self, table: Cards) -> int:
        if (key := frozenset(table.items())) not in self._lengths:
            self._lengths[key] = len(self.game.shortest_plan(table))
        return self._lengths[key]

    def due(self, table: Cards) -> list[Production]:
        """The productions with which a shortest way can begin."""
        if (key := frozenset(table.items())) not in self._due:
            open_steps = [step for step in self.game.productions if Counter(step.from_table) <= table]
            left = [0 if self.ends_with(step) else self.length(table_after(table, step)) for step in open_steps]
            self._due[key] = [step for step, count in zip(open_steps, left, strict=True) if count == min(left)]
        return self._due[key]

    def wait(self, step: Production, hand: Mapping[str, int]) -> float:
        """For the cards that `hand` lacks for a step, in passes through the deck."""
        copies = self.game.cards.copies
        return sum(max(0, count - hand.get(card, 0)) / copies[card] for card, count in step.from_hand.items())

    def plan(self, hand: Cards, table: Cards) -> list[Production]:
        """A shortest way, each step of which is the one that the rest of the hand comes nearest to."""
        steps: list[Production] = []
        for _ in range(self.length(table)):
            steps.append(step := min(self.due(table), key=lambda each: self.wait(each, hand)))
            if self.ends_with(step):
                break
            hand, table = hand - Counter(step.from_hand), table_after(table, step)
        return steps

    def at_once(self, hand: Cards, table: Cards) -> list[Production]:
        """Productions that lead there with this hand alone, by any way; none if it cannot be done."""
        ready = [step for step in self.game.productions if not self.wait(step, hand)]
        if not any(map(self.ends_with, ready)):
            return []
        for step in sorted(ready, key=self.ends_with, reverse=True):
            if Counter(step.from_table) <= table:
                if self.ends_with(step):
                    return [step]
                if rest := self.at_once(hand - Counter(step.from_hand), table_after(table, step)):
                    return [step, *rest]
        return []


@lru_cache(64)
def ways_to(game: Opus, target: str | None = None) -> Ways:
    """By default, to the goal."""
    return Ways(game if target is None else game.replace(goal=target))
