"""Agents that read a prompt and reply in text."""

import threading
from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import Any, NamedTuple

import numpy as np

from alchemy_agents.core.agent import FORFEIT, Agent, History, PolicyAgent, Request, Transcriber
from alchemy_agents.core.identity import version_of
from alchemy_agents.core.user_code import guarding
from alchemy_agents.evaluation.restricted import NarrowedRequest
from alchemy_agents.interop.journal import Answers, Exchange, Reply, journal_of, keeping_answers, kept_answers
from alchemy_agents.registry import Entrant
from alchemy_env import Game, InputError
from alchemy_env.core.aec import ONLY_ROW
from alchemy_env.core.positions import Positions
from alchemy_env.errors import shown, whole_number
from alchemy_env.formats.files import content_hash
from alchemy_env.interop.text import Choice, InvalidReplyError, Narrator
from alchemy_env.interop.text.replies import TRIES
from alchemy_env.jit.fields import Array

MAX_CONCURRENCY = 64


class Question(NamedTuple):
    rules: str
    observation: str
    replies: list[str]  # the only ones allowed, for an agent that is `constrained`


class Talker(Agent):
    """It is told the rules with every observation, so it needs no memory. Forced moves are made for it."""

    reads_history = talks = True
    concurrency = 1  # games in which it is asked at once, from as many threads
    list_moves, constrained = True, False

    @abstractmethod
    def ask(self, question: Question) -> Reply: ...

    def identity(self) -> Any:
        """Plain data that is equal only for agents that may take over each other's answers; None if there is none."""
        return None

    def count_kept(self, reply: Reply) -> None:
        """It is told of each answer that is taken from a match that stopped."""

    def transcriber(self) -> Transcriber:
        return self

    def keeping_answers(self, settings: object) -> AbstractContextManager[Answers]:
        return keeping_answers(settings)

    def tally(self, history: History, seat: int) -> dict[str, Any]:
        return journal_of(history).tally(seat)

    def transcript_line(self, history: History, seed: int, agents: Sequence[str]) -> str:
        return journal_of(history).transcript_line(seed, agents)

    def choose(self, request: Request) -> Array:
        answers = kept_answers()
        answers = None if answers is None or self.identity() is None else answers
        indices, failed = range(len(request.rows)), threading.Event()
        if min(self.concurrency, len(indices)) == 1:
            return np.array([self._decide(request, index, answers) for index in indices])

        def decide(index: int) -> int:
            try:
                with guarding("its function"):  # a SystemExit would hang the pool
                    return FORFEIT if failed.is_set() else self._decide(request, index, answers)
            except Exception:
                failed.set()  # the pool raises this error once the open requests have been answered
                raise

        # This pool's threads are daemons, so Ctrl-C does not wait for open requests.
        with ThreadPool(min(self.concurrency, len(indices))) as pool:
            return np.array(pool.map(decide, indices, chunksize=1))

    def _decide(self, request: Request, index: int, answers: Answers | None) -> int:
        history, row = request.histories[index], request.rows[index]
        # An offer is one reply, and may be many actions.
        first, choice = history.notes.get("choice", (0, Choice(())))
        played = tuple(history.actions[first:])
        if not 0 < len(played) < len(choice.actions) or played != choice.actions[: len(played)]:
            narrator = narrator_of(request.positions.games[request.positions.states["setup"][row]], history)
            narrator.restriction = partial(_allowed, request, index) if isinstance(request, NarrowedRequest) else None
            choice = self._consult(narrator, history, partial(self._reply, answers, int(request.game_ids[index])))
            first, played = len(history.actions), ()
            history.notes["choice"] = first, choice
        if choice.message and len(played) + 1 == len(choice.actions):
            journal_of(history).messages[len(history.actions)] = choice.message
        return int(choice.actions[len(played)])

    def _consult(self, narrator: Narrator, history: History, ask: Callable[[Question], Reply]) -> Choice:
        move, seat, problem = len(history.actions), narrator.player, None
        if len(legal := narrator.legal) == 1:
            history.notes.setdefault("forced", set()).add(move)
            return Choice(tuple(legal))
        rules = journal_of(history).rules[seat] = self.rules(narrator)
        replies = narrator.replies() if self.constrained else []
        for _ in range(TRIES):
            observation = narrator.observation(problem, self.list_moves)
            reply = ask(Question(rules, observation, replies))
            if (problem := reply.problem) is None:
                try:
                    choice = narrator.read(reply.text)
                except InvalidReplyError as error:
                    problem = str(error)
            journal_of(history).exchanges.append(Exchange(move, seat, observation, reply._replace(problem=problem)))
            if problem is None:
                return choice
        return Choice((FORFEIT,))

    def rules(self, narrator: Narrator) -> str:
        return narrator.rules(narrator.player, self.list_moves)

    def _reply(self, answers: Answers | None, game_id: int, question: Question) -> Reply:
        if answers is None:
            return self.ask(question)
        if (reply := answers.take(key := content_hash([self.identity(), game_id, question]))) is not None:
            self.count_kept(reply)
        else:
            answers.add(key, reply := self.ask(question))
        return reply


def _allowed(request: NarrowedRequest, index: int, positions: Positions) -> Array:
    row = slice(index, index + 1)
    alone = Request(positions, ONLY_ROW, request.game_ids[row], request.first[row], request.histories[row])
    return np.asarray(request.allowed(alone)[0])


def narrator_of(game: Game, history: History) -> Narrator:
    """The game's one narrator, brought up to date."""
    if "narrator" not in history.notes:
        history.notes["narrator"] = Narrator(game, history.start)
    narrator: Narrator = history.notes["narrator"]
    messages, forced = journal_of(history).messages, history.notes.get("forced", ())
    for move in range(narrator.moves_followed, len(history.actions)):
        narrator.follow(history.actions[move], messages.get(move, ""), move in forced)
    return narrator


class FunctionTalker(Talker, PolicyAgent):
    """As a `PolicyAgent`, it takes its function's code along to workers."""

    def terms(self) -> dict[str, Any]:
        return {} if self.list_moves else {"list_moves": False}

    def identity(self) -> Any:
        return None if (version := version_of(self.policy)) is None else [self.name, version]

    def ask(self, question: Question) -> Reply:
        reply = self.policy(f"{question.rules}\n\n{question.observation}")  # type: ignore[arg-type]
        if not isinstance(reply, str | None):  # chat clients give None for an empty reply
            raise TypeError(f"its reply must be a string, not {shown(reply)}")
        return Reply(reply or "")


class TextAgent(Entrant):
    """Any function from a prompt to a reply. With `concurrency` above 1 it is called from that many threads.

    With `list_moves=False`, its prompts do not list the legal moves.
    """

    def __init__(
        self,
        function: Callable[[str], str | None],
        name: str | None = None,
        concurrency: int = 1,
        list_moves: bool = True,
    ) -> None:
        if not callable(function):
            raise InputError(f"TextAgent needs a function from a prompt to a reply, not {shown(function)}")
        self.function, self.list_moves = function, list_moves
        self.name = str(name or getattr(function, "__name__", type(function).__name__))
        self.concurrency = whole_number("concurrency", concurrency, 1, MAX_CONCURRENCY)

    def enter(self, game: Game, seed: int, name: str | None = None) -> Agent:
        """The agent that plays `game` with this function."""
        agent = FunctionTalker(name or self.name, game, seed, self.function)  # type: ignore[arg-type]
        agent.concurrency, agent.list_moves = self.concurrency, self.list_moves
        return agent
