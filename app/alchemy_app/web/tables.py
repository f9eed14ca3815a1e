"""The games in progress. Each one's file is the truth: it is written after every move, and read again if it changes."""

import logging
import secrets
import threading
import time
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from alchemy_agents.core.agent import OutageError
from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.user_code import AgentError
from alchemy_app.play.roster import caveat
from alchemy_app.play.session import Session
from alchemy_app.play.thoughts import thoughts_of
from alchemy_app.web.library import Library
from alchemy_app.web.shelf import stamp_of
from alchemy_env import AlchemyEnv, Game, InputError
from alchemy_env.formats.files import content_hash
from alchemy_env.jit.fields import NOBODY

_KEPT_TABLES = 8
_SKIP_SECONDS = 0.3  # of fast-forward in one request, after which the page shows how it stands and may stop


class Table:
    def __init__(self, session: Session, path: Path) -> None:
        self.session, self.path, self.stamp = session, path, stamp_of(path)
        self._keeps_secrets = session.seat is not None and kit_for(session.game).knowledge.hides_cards

    @property
    def revision(self) -> str:
        """Names this state of the file. An undo does not bring an old name back, and a restart keeps it."""
        return content_hash([self.stamp, self.session.env.actions])

    def save(self) -> None:
        self.stamp = None  # so that a move which could not be saved is forgotten
        self.session.save(self.path)
        self.stamp = stamp_of(self.path)

    def change(self, revision: str, change: Callable[[Session], dict[str, Any] | None]) -> dict[str, Any]:
        """The state after `change`, with what that returns.

        If it was asked of an older state, or the rules refuse it, the state says so.
        """
        if revision != self.revision:
            return self.state() | {"stale": True}
        before = self._progress()
        try:
            answer = change(self.session) or {}
        except (InputError, AgentError) as error:
            answer = {"refused": self._safe_words(error) if isinstance(error, AgentError) else str(error)}
        finally:
            if self._progress() != before:
                self.save()
        return self.state() | answer

    def state(self) -> dict[str, Any]:
        """All that the page shows. Nothing in it may depend on what the person cannot see."""
        session, env, guide = self.session, self.session.env, self.session.guide
        snapshot, winner = env.snapshot(), int(env.positions.states["winner"][0])
        moves = [
            [action, guide.narrate(session.game, snapshot, action, session.seat), guide.outcome(env, action)]
            for action in session.moves()
        ]
        aims = session.seat is not None and session.in_progress
        log_start = len(env.actions) - guide.log_moves
        return {
            "revision": self.revision,
            "seat": session.seat,
            "agents": session.names,
            "mover": session.mover if session.in_progress else None,
            "winner": None if winner == NOBODY else winner,
            "forfeit": session.forfeit,
            "scene": guide.scene(session.game, snapshot, session.seat),
            "moves": moves,
            "steps": session.steps(),
            "can_undo": session.can_undo,
            "can_skip": session.can_skip,
            "last_choice": session.last_choice,
            "course": guide.course(env, session.seat or 0, session.aim) if aims else None,
            "opening": session.opening if log_start <= 0 else [],
            "story": [told._asdict() for told in session.story[-guide.log_moves :]],
            "caveats": {agent.name: words for agent in session.rivals.values() if (words := caveat(agent))},
        }

    def thoughts(self) -> list[dict[str, Any]]:
        """An agent's view of the choice at hand, and of the last one that an agent made, unless that is a secret."""
        session, found = self.session, []
        if session.awaits_person:
            found.append(self._thoughts(session.as_seen(), next(iter(session.rivals)), is_replayed=False))
        last = next((told for told in reversed(session.story) if told.seat in session.rivals), None)
        if last is not None and last.kind != "forfeit" and not self._keeps_secrets:
            actions, start = session.env.actions, last.ply
            while start and session.game.moves[actions[start - 1]].kind in session.guide.quiet_kinds:
                start -= 1
            entry = self._thoughts(session.env_after(actions[:start]), last.seat, is_replayed=True)
            found.append(entry | {"played": actions[last.ply], "words": last.text})
        return found

    def _thoughts(self, env: AlchemyEnv, thinker: int, is_replayed: bool) -> dict[str, Any]:
        session = self.session
        entry = {"agent": session.names[thinker], "seat": env.seat(env.agent_selection), "moves": None}
        twin = session.twin(thinker)
        # An agent with a memory needs the game so far, which a position that was dealt afresh does not have.
        may_ask = is_replayed or not twin.reads_history
        thoughts = thoughts_of(twin, env, session.guide, session.seat) if may_ask else None
        return entry | (thoughts._asdict() if thoughts else {})

    def _progress(self) -> object:
        return len(self.session.env.actions), self.session.forfeit, self.session.aim

    def _safe_words(self, error: Exception) -> str:
        if not self._keeps_secrets or isinstance(error, OutageError):
            return str(error)
        # Such a message can list the agent's legal moves, and with them its hand.
        logging.getLogger(__name__).error("%s", error)
        return "an agent failed to move; the server's terminal says why"


def make_move(session: Session, actions: Sequence[int]) -> None:
    session.play(actions)


def advance(session: Session, moves: int) -> None:
    deque(islice(session.advance(), moves), 0)


def skip(session: Session, goes_on: bool) -> dict[str, Any]:
    """One stretch of a fast-forward."""
    began = time.monotonic()
    for _ in session.skip_on() if goes_on else session.skip():
        if time.monotonic() - began > _SKIP_SECONDS:
            return {"skipping": session.in_progress}
    return {"note": session.why_stopped()}


def undo(session: Session) -> dict[str, Any]:
    return {"note": f"Undo {session.undo()}"}


def hint(session: Session) -> dict[str, Any]:
    actions, words = session.hint()
    return {"hint": {"actions": actions, "text": words, "agent": session.adviser.name}}


class Tables:
    """Threads may share it: each table is used by one at a time."""

    def __init__(self, library: Library) -> None:
        self._library, self._shelf = library, library.shelf
        self._open: OrderedDict[Path, Table] = OrderedDict()
        self._locks: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)
        self._lock = threading.Lock()

    def start(self, game: Game, seats: Sequence[str], seed: int, actions: Sequence[int] | None = None) -> str:
        """Begin a game between agents from the list, and return its key. `actions` are a record's, to play on from."""
        names = [self._library.picked_agent(name, game) for name in seats]
        try:
            session = Session(game, names, seed, actions or ())
        except InputError as error:
            raise InputError(self._library.misfit(names, game, error, is_fixed=actions is not None)) from None
        name = f"{game.name}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}.jsonl"
        table = Table(session, self._shelf.saves / name)
        table.save()
        self._keep(table)
        return self._shelf.key_of(table.path)

    def remove(self, key: str) -> None:
        with self._alone_with(key) as path:  # or a move that is being made would write the file again
            self._shelf.remove(path)

    @contextmanager
    def using(self, key: str) -> Iterator[Table]:
        with self._alone_with(key) as path:
            table = self._open.get(path)
            if table is None or table.stamp != stamp_of(path):
                table = self._load(path)
            self._keep(table)
            yield table

    @contextmanager
    def _alone_with(self, key: str) -> Iterator[Path]:
        path = self._shelf.path_of(key)
        with self._lock:
            lock = self._locks[path]
        with lock:
            yield self._shelf.path_of(key)  # it may have been removed meanwhile

    def _load(self, path: Path) -> Table:
        record, games, is_cut_off = self._library.record(path, 1)
        if games > 1 or is_cut_off or path.parent != self._shelf.saves:
            raise InputError("this file is not a saved game; review it, and play on from there")
        seats = [self._library.saved_agent(name, record.game) for name in record.agents]
        session = Session.resume(record, seats, path)
        session.names = list(record.agents)  # as they were spelt then
        return Table(session, path)

    def _keep(self, table: Table) -> None:
        with self._lock:
            self._open[table.path] = table
            self._open.move_to_end(table.path)
            if len(self._open) > _KEPT_TABLES:
                self._open.popitem(last=False)
