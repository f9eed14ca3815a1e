"""How far a seat is from the goal, in productions and in cards."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from alchemy_env.opus.game import Opus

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
        start = Counter({name: -count for name, count in table.items()})
        start[game.options["goal"]] = 1
        partial: list[tuple[int, Counter[str], Counter[str]]] = [(0, start, Counter())]
        for _ in range(_MAX_TRIES):
            if not partial:
                break
            steps, lacking, played = partial.pop()
            if not (wanted := +lacking):
                plans += [played] * (played not in plans)
            elif steps + wanted.total() <= length:
                target = max(wanted, key=rank.__getitem__)
                for step in game.productions:
                    if step.output == target and all(rank[name] < rank[target] for name in step.from_table):
                        after = lacking.copy()
                        after.update(step.from_table)
                        after.subtract(filter(None, (target, step.byproduct)))
                        partial.append((steps + 1, after, played + Counter(step.from_hand)))
        return length, plans
