"""What the value learner needs from a game: a network that scores positions, and a coach that finds it lessons."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from torch import Tensor, nn

from alchemy_agents.core.agent import Request
from alchemy_agents.networks.contract import Network
from alchemy_agents.networks.rows import on_listed
from alchemy_env.core.game import Game
from alchemy_env.core.positions import Positions
from alchemy_env.errors import InputError, unknown
from alchemy_env.jit.fields import Array


class Played(NamedTuple):
    """A rollout. Arrays are steps × games."""

    notes: Mapping[str, Array]  # what `Coach.act` noted
    seats: Array  # who decided, with one more step for who decides next
    games: Array  # ids, likewise
    over: Array  # the game ended before its next decision here
    returns: Array  # × seats: what each seat then got, and 0 after a truncation
    starts: Callable[[int], Positions]  # that many new starting positions, as the setting `starts` gives them


class Course(NamedTuple):
    """Positions that follow one another, as steps × games. All scores are the mover's."""

    inputs: Array  # × the active ones, counted from 1 and followed by zeros; a position with none is not learnt
    best: Array  # one step of lookahead
    played: Array  # the score of what was chosen
    link: Array  # 1 if the next step is what that led to, -1 if it is that from the other side, and otherwise 0
    end: Array  # where `link` is 0, what it led to

    def targets(self, trace: float) -> Array:
        """The λ-return of each position, had its mover played the best move.

        Only the surprise that follows the played move is passed back, so exploring costs a target nothing.
        """
        targets = self.best.copy()
        for step in reversed(range(len(targets))):
            later = targets[step + 1] * self.link[step] if step + 1 < len(targets) else self.played[step]
            targets[step] += trace * (np.where(self.link[step] == 0, self.end[step], later) - self.played[step])
        return targets


class Coach(ABC):
    """One run's way of playing and learning, made from the network, the game and `learner_settings`."""

    def __init__(self) -> None:
        self.simulated = 0  # the positions that it has tried out since the last update
        self.figures: dict[str, float] = {}  # of the latest course, for the metrics

    @abstractmethod
    def act(self, request: Request, rng: np.random.Generator) -> tuple[Array, dict[str, Array]]:
        """An action for each row, and notes with a row for each."""

    @abstractmethod
    def course(self, played: Played, rng: np.random.Generator) -> Course:
        """What the value is to learn from now. The network changes after each call."""

    @abstractmethod
    def loss(self, scores: Tensor, targets: Tensor) -> Tensor:
        """Of the network's scores."""

    def other_losses(self, played: Played, rng: np.random.Generator) -> Iterator[tuple[str, Tensor]]:
        """Named losses of whatever else the network learns. The optimiser takes a step after each."""
        return iter(())


class Scorer(nn.Module):
    """Two hidden layers on inputs of 0 and 1, as `search.sparse` compiles them."""

    def __init__(self, inputs: int, hidden: Sequence[int]) -> None:
        super().__init__()
        if len(hidden) != 2:
            raise InputError(f"the value network has two hidden layers, such as [128, 32], not {list(hidden)}")
        self.first = nn.Linear(inputs, hidden[0])
        self.second = nn.Linear(hidden[0], hidden[1])
        self.last = nn.Linear(hidden[1], 1)

    def score(self, inputs: Tensor) -> Tensor:
        return self.score_sums(self.first(inputs.float()))

    def score_sums(self, sums: Tensor) -> Tensor:
        output: Tensor = self.last(self.second(sums.relu_()).relu_())
        return output[:, 0]


class Judging(Scorer, Network):
    """A network with no policy of its own. Its `agent` plays from a compiled copy."""

    plays_any_layout = True
    coach: ClassVar[Callable[..., Coach]]

    def __init__(self, game: Game, inputs: int, hidden: Sequence[int]) -> None:
        super().__init__(inputs, hidden)
        self.actions = len(game.moves)

    def score(self, inputs: Tensor) -> Tensor:
        """Of rows that list their active inputs, as `on_listed` reads them."""
        return self.score_sums(on_listed(self.first, inputs))

    def new_coach(self, game: Game, settings: Mapping[str, Any]) -> Coach:
        _network, _game, *known = inspect.signature(type(self).coach).parameters
        for name in settings.keys() - known:
            raise InputError(unknown("setting in learner_settings:", name, ["trace", *known]))
        return type(self).coach(self, game, **settings)

    def arrays(self) -> dict[str, Array]:
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.state_dict().items()}
