"""A game in progress whose deals and draws are chosen from outside. Every decision goes to the compiled rules."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any, ClassVar, Self

import numpy as np

from alchemy_env.core.aec import ONLY_ROW
from alchemy_env.core.game import Game
from alchemy_env.core.kernels import returns_of
from alchemy_env.core.positions import Positions
from alchemy_env.jit.fields import Array, copy_records

CHANCE, TERMINAL = -1, -4  # OpenSpiel's ids in place of a seat


class Play(ABC):
    """Besides `states` and `legal`, its attributes are never changed in place, so that copies can share them."""

    rules: ClassVar[type[Game]]
    seats: ClassVar[range]  # the possible numbers of players
    hides_cards: ClassVar[bool]
    parameters: ClassVar[dict[str, Any]] = {}  # of the adapter itself, with their defaults

    outcome_count: int
    most_decisions: int
    most_chance_nodes: int

    def __init__(self, game: Game) -> None:
        self.game, self.player = game, CHANCE
        self.shared = True  # so whoever would change it takes a copy first
        self.deal(0)

    @abstractmethod
    def outcomes(self) -> list[tuple[int, float]]:
        """What chance can do now, and how likely each is."""

    @abstractmethod
    def outcome_name(self, outcome: int) -> str: ...

    @abstractmethod
    def resolve(self, outcome: int) -> None:
        """Let one of `outcomes` happen."""

    @abstractmethod
    def outcome_in(self, state: Any) -> int:
        """The outcome that a seeded game had here, from its state at the next decision."""

    @abstractmethod
    def recall(self, history: list[tuple[int, int]], seats: Collection[int]) -> list[str]:
        """All that `seats` have seen of a history of (player, action)."""

    def secrets(self, seats: Collection[int], recalls: bool) -> list[str]:
        """What `seats` alone see now, or with `recalls` all that they alone have seen."""
        return []

    def resample(self, history: list[tuple[int, int]], seat: int, rng: np.random.Generator) -> list[int]:
        """The actions of a random history that looks the same to `seat`."""
        return [action for _, action in history]

    @property
    def has_position(self) -> bool:
        return True

    def decide(self, action: int) -> None:
        if not self.game.kernels.follow(self.states, self.game.setup, self.legal, 0, np.array([action])):
            raise self.game.illegal(action, self.legal[0], f"player_{self.player}")
        self.pass_on()

    def pass_on(self) -> None:
        self.player = TERMINAL if self.states["over"][0] else int(self.states["player"][0])

    def deal(self, seed: int) -> None:
        positions = Positions([self.game], 1)
        positions.deal(ONLY_ROW, [seed])
        self.states: Array = positions.states
        self.legal: Array = positions.legal

    def refresh(self) -> None:
        """After chance has changed the state: list the legal moves, and let the seat decide."""
        self.game.kernels.refresh_rows(self.states, self.game.setup, self.legal, ONLY_ROW)
        self.pass_on()

    def returns(self) -> list[float]:
        out = np.empty((1, self.game.num_players))
        returns_of(self.states["winner"].copy(), out)
        return list(out[0].tolist())

    def observe(self, seat: int) -> Array:
        out = np.zeros((1, self.game.observation.size), np.int8)
        if self.has_position:
            self.game.kernels.observe_rows(self.states, self.game.setup, ONLY_ROW, np.array([seat]), out)
        return out[0]  # type: ignore[no-any-return]

    def copy(self) -> Self:
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__, states=copy_records(self.states), legal=self.legal.copy(), shared=False)
        return other

    def __deepcopy__(self, _memo: dict[int, Any]) -> Self:
        # OpenSpiel clones far more often than a clone is moved.
        self.shared = True
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        # An unpickled dtype is equal but not identical, which takes Numba's slow dispatch path.
        if self.states.dtype == self.game.state_dtype:
            self.states = copy_records(self.states).view(self.game.state_dtype)
