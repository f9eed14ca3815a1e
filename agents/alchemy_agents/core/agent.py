"""What an agent is, what it is given, and how a user's own policy becomes one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from alchemy_agents.core.user_code import AgentError, guarding
from alchemy_env import AlchemyEnv, Batch, Game, IllegalActionError, InputError
from alchemy_env.core.aec import ONLY_ROW
from alchemy_env.core.positions import Positions, integers
from alchemy_env.errors import shown
from alchemy_env.jit.fields import Array, copy_records
from alchemy_env.jit.rng import SEED_BITS, derive_seed

# In place of an action, from an agent that `talks`: its seat gives the game up.
FORFEIT = -2


class ForfeitError(AgentError):
    """An agent gave its game up, where only an action could be returned."""


class OutageError(AgentError):
    """The service behind an agent did not answer. That is nobody's loss, and the game can go on later."""


@dataclass(frozen=True)
class Decisions:
    """What a user's policy is given: a row for each game in which it has to decide."""

    observation: Array
    action_mask: Array  # bool
    player: Array  # the seat
    game: Array  # an id that stays the same for a whole game
    first: Array  # this is that seat's first decision in that game

    def __len__(self) -> int:
        return len(self.player)


Policy: TypeAlias = Callable[[Decisions], Any]


@dataclass
class History:
    """One game so far, shared by its agents. Whoever runs the game adds the actions, and agents add the rest."""

    start: Array  # the first position, as a length-1 array of states
    actions: list[int] = field(default_factory=list)
    notes: dict[str, Any] = field(default_factory=dict)  # what agents have worked out from the actions
    journal: Any = None  # what language models were asked and said, once one of them has played

    def catch_up(self, actions: list[int]) -> None:
        """Take these as the game's actions. What came with moves that were taken back is forgotten."""
        if actions[: len(self.actions)] != self.actions:
            self.notes = {}
            if self.journal is not None:
                self.journal.forget_from(_shared_length(self.actions, actions))
        self.actions = list(actions)


def _shared_length(old: Sequence[int], new: Sequence[int]) -> int:
    return next((index for index, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), len(new))


_histories: WeakKeyDictionary[AlchemyEnv, History] = WeakKeyDictionary()


def history_of(env: AlchemyEnv) -> History:
    """The history of the game in `env`, up to date. It outlasts an undo, which resets to the same deal."""
    start, history = env._start, _histories.get(env)
    if start is None:
        raise RuntimeError("call reset() first")
    if history is None or history.start.tobytes() != start.tobytes():
        history = _histories[env] = History(copy_records(start))
    history.catch_up(env.actions)
    return history


@dataclass(frozen=True)
class Request:
    """Some rows of `positions` that await a move. Built-in agents read the states; policies never get them."""

    positions: Positions
    rows: Array
    game_ids: Array
    first: Array
    histories: Sequence[History] = ()  # one a row, for an agent that `reads_history`

    def decisions(self) -> Decisions:
        positions, rows = self.positions, self.rows
        seats = positions.states["player"][rows].astype(np.int64)
        return Decisions(positions.observe(rows), positions.legal[rows], seats, self.game_ids, self.first)


class Assessment(NamedTuple):
    """What an agent makes of a position, for the seat that decides."""

    probabilities: Array  # by action id
    value: float | None  # the expected return, from -1 to 1; None from an agent that evaluates no positions


class Transcriber(Protocol):
    """What a match needs from an agent that `talks`."""

    def keeping_answers(self, settings: object) -> AbstractContextManager[Any]: ...
    def tally(self, history: History, seat: int) -> dict[str, Any]: ...
    def transcript_line(self, history: History, seed: int, agents: Sequence[str]) -> str: ...


class Agent(ABC):
    """A player of one game. Write `choose`; the rest is optional."""

    evaluator: Any = None  # how search evaluates its leaves with this agent's network, if it can
    actor: Any = None  # the network behind it, to train it further
    trained_for: Mapping[str, Any] = {}  # what its weights record, such as "track" and "steps"
    wrapped: Sequence["Agent"] = ()  # the agents that it plays through, whose provenance it inherits
    code: Sequence[Any] = ()  # the user's functions that it plays through; a study asks them for a `version`
    knows_cards = True  # false for a network that was trained on other cards only
    is_built_in = False  # the user did not make it, so training against it costs nothing
    reads_history = False  # it is given each game's history
    talks = False  # it replies in text, and may forfeit

    def __init__(self, name: str, game: Game, seed: int) -> None:
        self.name = name
        self.game = game
        self.rng = np.random.default_rng(seed)

    @abstractmethod
    def choose(self, request: Request) -> Array:
        """One action for each row."""

    def act(self, env: AlchemyEnv) -> int:
        """The action for whoever decides now in `env`."""
        chosen = self.choose(self.request_for(env))
        action = int(integers(f"the actions of {self.name}", chosen, 1, IllegalActionError)[0])
        if action == FORFEIT and self.talks:
            raise ForfeitError(f"{self.name} forfeits after two invalid replies")
        return action

    def act_legally(self, env: AlchemyEnv) -> int:
        """Like `act`, but whatever the agent raises, and an illegal choice too, is an `AgentError`."""
        with guarding(f"agent {self.name!r}"):
            action = self.act(env)
        legal = env.unwrapped.positions.legal[0]
        if not (0 <= action < len(legal) and legal[action]):
            problem = self.game.illegal(action, legal, env.agent_selection)
            raise AgentError(f"agent {self.name!r} played illegally: {problem}")
        return action

    def assess(self, env: AlchemyEnv) -> Assessment | None:
        """Its move probabilities and value for whoever decides now in `env`; None if it does not show them."""
        return None

    def _positions_in(self, env: AlchemyEnv) -> Positions:
        """Those of an unwrapped `env`, if it holds a decision for this agent."""
        if env.game.layout_hash != self.game.layout_hash:
            raise InputError(f"{self.name} was made for {self.game}, and cannot play {env.game}")
        positions = env.positions
        if not env.in_progress:
            raise InputError("the game is over, so there is nothing to decide; step with None or reset")
        return positions

    def request_for(self, env: AlchemyEnv) -> Request:
        """The decision in `env`, as `choose` takes it."""
        env = env.unwrapped
        positions = self._positions_in(env)
        first = env.agent_selection not in env.decided
        game_id = derive_seed("game id", env.deal_seed)  # the seed itself would give away every hand
        histories = [history_of(env)] if self.reads_history else []
        return Request(positions, ONLY_ROW, np.array([game_id]), np.array([first]), histories)

    def transcriber(self) -> Transcriber | None:
        """The part of it that talks, if any does."""
        return next(filter(None, (inner.transcriber() for inner in self.wrapped)), None)

    def weights(self) -> dict[str, Any] | None:
        """The tensors of the network that it plays with, if it has one of this project's."""
        return self.wrapped[0].weights() if len(self.wrapped) == 1 else None

    def terms(self) -> dict[str, Any]:
        """Settings that bear on its play, and that its name does not show. A study keeps apart agents that differ."""
        return {}

    def positions_searched(self, request: Request) -> int:
        """How many positions it looks ahead at to answer `request`. A run that it teaches pays for them."""
        return sum(inner.positions_searched(request) for inner in self.wrapped)

    def draw_seeds(self, count: int) -> Array:
        """Seeds for compiled code, from the agent's own generator."""
        return self.rng.integers(2**SEED_BITS, size=count)

    def __repr__(self) -> str:
        return f"<agent {self.name} for {self.game.id}>"


class PolicyAgent(Agent):
    """A user's callable from `Decisions` to actions."""

    def __init__(self, name: str, game: Game, seed: int, policy: Policy) -> None:
        super().__init__(name, game, seed)
        self.policy, self.code = policy, [policy]
        self.trained_for = getattr(policy, "trained_for", {})

    def choose(self, request: Request) -> Array:
        actions = self.policy(request.decisions())
        return integers(f"the actions of {self.name}", actions, len(request.rows), IllegalActionError)


def game_of(env: AlchemyEnv | Batch | Game) -> Game:
    game = getattr(getattr(env, "unwrapped", env), "game", env)
    if not isinstance(game, Game):
        raise InputError(f"expected an Alchemy environment, batch or game, not {shown(env)}")
    return game
