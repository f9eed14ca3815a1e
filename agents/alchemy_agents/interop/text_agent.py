"""Agents that read a prompt and reply in text."""

from abc import abstractmethod
from collections.abc import Callable
from multiprocessing.pool import ThreadPool
from typing import NamedTuple

import numpy as np

from alchemy_agents.core.agent import Agent, PolicyAgent, Request
from alchemy_agents.core.entrant import Entrant
from alchemy_agents.core.journal import FORFEIT, Exchange, Journal
from alchemy_agents.core.user_code import guarding
from alchemy_env import Game, InputError
from alchemy_env.errors import shown, whole_number
from alchemy_env.interop.text import Choice, InvalidReplyError, Narrator
from alchemy_env.interop.text.replies import TRIES
from alchemy_env.jit.fields import Array

MAX_CONCURRENCY = 64


class Reply(NamedTuple):
    text: str
    problem: str | None = None  # why it is invalid, whatever it says


class Talker(Agent):
    """It is told the rules with every observation, so it needs no memory. Forced moves are made for it."""

    reads_journal = talks = True
    concurrency = 1  # games in which it is asked at once, from as many threads

    @abstractmethod
    def ask(self, rules: str, observation: str) -> Reply: ...

    def choose(self, request: Request) -> Array:
        games = [request.positions.games[index] for index in request.positions.states["setup"][request.rows]]
        if min(self.concurrency, len(games)) == 1:
            return np.array(list(map(self._decide, games, request.journals)))
        # This pool's threads are daemons, so Ctrl-C does not wait for open requests. A SystemExit would hang it.
        with ThreadPool(min(self.concurrency, len(games))) as pool:
            decide = guarding("its function")(self._decide)
            return np.array(pool.starmap(decide, zip(games, request.journals, strict=True), chunksize=1))

    def _decide(self, game: Game, journal: Journal) -> int:
        # An offer is one reply, and may be many actions.
        first, choice = journal.notes.get("choice", (0, Choice(())))
        played = tuple(journal.actions[first:])
        if not 0 < len(played) < len(choice.actions) or played != choice.actions[: len(played)]:
            first, choice, played = len(journal.actions), self._consult(narrator_of(game, journal), journal), ()
            journal.notes["choice"] = first, choice
        if choice.message and len(played) + 1 == len(choice.actions):
            journal.messages[len(journal.actions)] = choice.message
        return int(choice.actions[len(played)])

    def _consult(self, narrator: Narrator, journal: Journal) -> Choice:
        if len(narrator.legal) == 1:
            return Choice(tuple(narrator.legal))
        seat, problem = narrator.player, None
        rules = journal.rules[seat] = narrator.rules(seat)
        for _ in range(TRIES):
            observation = narrator.observation(problem)
            text, problem = self.ask(rules, observation)
            if problem is None:
                try:
                    choice = narrator.read(text)
                except InvalidReplyError as error:
                    problem = str(error)
            journal.exchanges.append(Exchange(len(journal.actions), seat, observation, text, problem))
            if problem is None:
                return choice
        return Choice((FORFEIT,))


def narrator_of(game: Game, journal: Journal) -> Narrator:
    """The game's one narrator, brought up to date."""
    if "narrator" not in journal.notes:
        journal.notes["narrator"] = Narrator(game, journal.start)
    narrator: Narrator = journal.notes["narrator"]
    for move in range(narrator.moves_followed, len(journal.actions)):
        narrator.follow(journal.actions[move], journal.messages.get(move, ""))
    return narrator


class FunctionTalker(Talker, PolicyAgent):
    """As a `PolicyAgent`, it takes its function's code along to workers."""

    def ask(self, rules: str, observation: str) -> Reply:
        reply = self.policy(f"{rules}\n\n{observation}")  # type: ignore[arg-type]
        if not isinstance(reply, str | None):  # chat clients give None for an empty reply
            raise TypeError(f"its reply must be a string, not {shown(reply)}")
        return Reply(reply or "")


class TextAgent(Entrant):
    """Any function from a prompt to a reply. With `concurrency` above 1 it is called from that many threads."""

    def __init__(self, function: Callable[[str], str | None], name: str | None = None, concurrency: int = 1) -> None:
        if not callable(function):
            raise InputError(f"TextAgent needs a function from a prompt to a reply, not {shown(function)}")
        self.function = function
        self.name = str(name or getattr(function, "__name__", type(function).__name__))
        self.concurrency = whole_number("concurrency", concurrency, 1, MAX_CONCURRENCY)

    def enter(self, game: Game, seed: int, name: str | None = None) -> Agent:
        agent = FunctionTalker(name or self.name, game, seed, self.function)  # type: ignore[arg-type]
        agent.concurrency = self.concurrency
        return agent
