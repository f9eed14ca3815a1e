"""How far a seat is from the goal, in productions and in cards."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from alchemy_env.opus.game import Opus
from alchemy_env.opus.tables import Production

# Of one table's partial plans. The built-in sets need a few hundred at most.
_MAX_TRIES = 20_000


class Distance(NamedTuple):
    steps: int  # the fewest productions
    cards: int  # still to get, on the plan of that length that suits the hand best


class Distances:
    """Measures the positions of one game, and remembers the plans of each table."""

    def __init__(self, game: Opus) -> None:
        self.game = game
        self._rank = {name: rank for rank, name in enumerate(game.cards.build_order())}
        self._plans: dict[frozenset[tuple[str, int]], tuple[int, list[Counter[str]]]] = {}

    def __call__(self, hand: Mapping[str, int], table: Mapping[str, int]) -> Distance:
        steps, plans = self.plans(table)
        lacking = (sum(max(0, count - hand.get(card, 0)) for card, count in plan.items()) for plan in plans)
        return Distance(steps, min(lacking))

    def plans(self, table: Mapping[str, int]) -> tuple[int, list[Counter[str]]]:
        """The length of the shortest plans from this table, and what each plays from the hand."""
        if (key := frozenset(table.items())) not in self._plans:
            self._plans[key] = self._search(table)
        return self._plans[key]

    def _search(self, table: Mapping[str, int]) -> tuple[int, list[Counter[str]]]:
        game, rank = self.game, self._rank
        length, plans = len(game.shortest_plan(table)), [game.cards_needed(table)]
        start = {name: -count for name, count in table.items()} | {game.options["goal"]: 1}
        makers = defaultdict(list)
        for step in game.productions:
            if all(rank[name] < rank[step.output] for name in step.from_table):
                makers[step.output].append(step)
        partial: list[tuple[dict[str, int], tuple[Production, ...]]] = [(start, ())]
        for _ in range(_MAX_TRIES):
            if not partial:
                break
            lacking, steps = partial.pop()
            if not (wanted := {name: count for name, count in lacking.items() if count > 0}):
                played = Counter(card for step in steps for card, count in step.from_hand.items() for _ in range(count))
                plans += [played] * (played not in plans)
            elif len(steps) + sum(wanted.values()) <= length:
                for step in makers[max(wanted, key=rank.__getitem__)]:
                    after = lacking | {name: lacking.get(name, 0) + count for name, count in step.from_table.items()}
                    for made in filter(None, (step.output, step.byproduct)):
                        after[made] = after.get(made, 0) - 1
                    partial.append((after, (*steps, step)))
        return length, plans
