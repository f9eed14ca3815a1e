"""How a game describes the fixed suites of opponents on which agents are scored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from alchemy_agents.core.records import Record

ITSELF = "itself"  # as an opponent: the agent that is scored
SPLITS = VALIDATION, TEST = "validation", "test"
MAX_SEARCH = 1000  # the positions that a ranked agent may look at for a decision in play, on average


class Matchup(NamedTuple):
    """One line of a suite: who sits at the other seats, for how many games, and with which of the game's options."""

    opponents: tuple[str, ...]
    games: int
    options: Mapping[str, Any] = {}
    held_out: bool = False  # in a task without splits: no method may train against these opponents


@dataclass(frozen=True)
class Task:
    """A task of the benchmark. Any change to what it plays or how it scores is a new version."""

    name: str
    version: int
    game: str
    matchups: tuple[Matchup, ...]  # the validation split, or the whole of a task without splits
    # Other options that an agent may play under, if its weights do not fit the matchups' own.
    alternative: Mapping[str, Any] = field(default_factory=dict)
    # Columns from a match's records, for the agent that starts in seat 0. One named `score` takes the place of wins.
    measure: Callable[[list[Record]], Mapping[str, Sequence[Any]]] | None = None
    # Shipped agents that were tuned against a held-out opponent, although their weights do not say so.
    met_held_out: tuple[str, ...] = ()
    test: tuple[Matchup, ...] = ()  # the test split

    @property
    def id(self) -> str:
        return f"{self.name}-v{self.version}"
