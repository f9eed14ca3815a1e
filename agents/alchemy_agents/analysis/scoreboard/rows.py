"""A row of the scoreboard, and how it differs from another."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import AfterValidator, BaseModel, Field, NonNegativeFloat, PositiveInt, model_validator

from alchemy_agents.core.provenance import GROUPS
from alchemy_agents.core.statistics import paired_interval, sum_interval

Key = TypeVar("Key")


def one_line(text: str) -> str:
    return " ".join("".join(char if char.isprintable() else " " for char in text).split()) or "?"


Text = Annotated[str, AfterValidator(one_line)]
Points = Annotated[float, Field(ge=0, le=100)]


class Section(NamedTuple):
    """Only the rows of one section can be compared."""

    task: str
    split: str | None  # version 0 of a task has none
    seed: int | None  # of the validation split's deals

    def __str__(self) -> str:
        return self.task + f", {self.split} split" * bool(self.split) + f", seed {self.seed}" * (self.seed is not None)


class Difference(NamedTuple):
    baseline: str
    by_seed: list[float]  # each seed's score less that of its partner, or of the baseline's mean
    value: float
    low: float
    high: float
    is_paired: bool


class Row(BaseModel, allow_inf_nan=False):
    """An entry of results.json, with its name, its task and the folder that it came from."""

    source: Text
    name: Text
    method: Text
    task: Annotated[str, Field(pattern=r"^[\w-]+$")]
    split: Literal["validation", "test"] | None
    seed: int | None
    group: Literal["model-free", "simulator", "assisted"]
    budget: Annotated[str, Field(pattern=r"^\d+M$")] | None
    reference: bool
    unranked: Text | None
    score: Points
    low: Points
    high: Points
    seeds: PositiveInt
    seed_scores: list[Points] | None  # the first release did not keep them
    fold_residuals: Annotated[list[float], Field(min_length=2)] | None = None
    games: PositiveInt
    truncated: NonNegativeFloat
    forfeits: NonNegativeFloat | None
    steps: NonNegativeFloat | None
    positions: NonNegativeFloat | None
    cpu_seconds: NonNegativeFloat | None
    search: NonNegativeFloat | None
    options: dict[str, Any]
    agents: list[dict[str, Any]]
    is_shipped: bool  # it is one of the baselines that come with the package
    difference: Difference | None = None

    @model_validator(mode="after")
    def _has_every_seed(self) -> Self:
        if self.seed_scores is not None and not len(self.seed_scores) == len(self.agents) == self.seeds:
            raise ValueError(f"it has {self.seeds} seeds, but not as many seed_scores and agents")
        return self

    @property
    def section(self) -> Section:
        return Section(self.task, self.split, self.seed)

    @property
    def agent_names(self) -> list[str]:
        return [one_line(str(agent.get("name"))) for agent in self.agents]

    @property
    def label(self) -> str:
        return f"{self.method} at {self.budget}" if self.budget and not self.reference else self.method

    @property
    def order(self) -> tuple[Any, ...]:
        """By group and budget, with the ranked before the others and the references last. Then the best first."""
        group = GROUPS.index(self.group)
        if self.reference:
            return True, group, -self.score
        return False, group, int(self.budget[:-1]) if self.budget else math.inf, self.unranked or "", -self.score

    def minus(self, baseline: "Row") -> Difference:
        """It is paired if both played the same deals, and their results say how each part of those went."""
        own, other = self.fold_residuals or [], baseline.fold_residuals or []
        if is_paired := self.games == baseline.games and len(own) == len(other) > 0:
            folds = [first - second for first, second in zip(own, other, strict=True)]
            low, high = paired_interval(self.seed_scores, baseline.seed_scores, folds, self.games)
        else:
            intervals = [(self.low, self.high), (baseline.low, baseline.high)]
            low, high = sum_interval([self.score, baseline.score], intervals, [1, -1])
        scores = self.seed_scores or [self.score]
        partners = baseline.seed_scores or []
        by_seed = np.subtract(scores, partners if len(partners) == len(scores) else baseline.score).round(2).tolist()
        gap = round(self.score - baseline.score, 2), round(max(-100, low), 2), round(min(100, high), 2)
        return Difference(baseline.label, by_seed, *gap, is_paired)


def grouped(rows: Iterable[Row], key: Callable[[Row], Key]) -> dict[Key, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return dict(groups)
