"""The games in progress. Each one's file is the truth: it is written after every move, and read again if it changes."""

import logging
import secrets
import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from alchemy_agents.core.journal import OutageError
from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.user_code import AgentError
from alchemy_agents.play.session import Session
from alchemy_agents.play.thoughts import thoughts_of
from alchemy_agents.web.library import Library, stamp_of
from alchemy_env import AlchemyEnv, Game, InputError
from alchemy_env.formats.files import content_hash
from alchemy_env.jit.fields import NOBODY

_KEPT_TABLES = 8
_STORY_LINES = 120
_LIKELIEST = 5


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

    def change(self, revision: str, change: Callable[[Session], object]) -> dict[str, Any]:
        """The state after `change`. If it was asked of an older state, or the rules refuse it, the state says so."""
        if revision != self.revision:
            return self.state() | {"stale": True}
        before, problem = self._progress(), {}
        try:
            change(self.session)
        except (InputError, AgentError) as error:
            problem = {"refused": self._safe_words(error) if isinstance(error, AgentError) else str(error)}
        finally:
            if self._progress() != before:
                self.save()
        return self.state() | problem

    def advance(self, revision: str, moves: int) -> dict[str, Any]:
        return self.change(revision, lambda session: list(islice(session.advance(), moves)))

    def state(self) -> dict[str, Any]:
        """All that the page shows. Nothing in it may depend on what the person cannot see."""
        session, env, guide = self.session, self.session.env, self.session.guide
        snapshot, winner = env.snapshot(), int(env.positions.states["winner"][0])
        moves = [
            [action, guide.narrate(session.game, snapshot, action, session.seat), guide.outcome(env, action)]
            for action in session.moves()
        ]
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
            "story": [told._asdict() for told in session.story[-_STORY_LINES:]],
        }

    def thoughts(self) -> list[dict[str, Any]]:
        """An agent's view of the choice at hand, and of the last one that an agent made, unless that is a secret."""
        session, found = self.session, []
        if session.awaits_person:
            found.append(self._thoughts(session.as_seen(), next(iter(session.rivals)), None))
        last = next((told for told in reversed(session.story) if told.seat in session.rivals), None)
        if last is not None and last.kind != "forfeit" and not self._keeps_secrets:
            env = session.env_after(session.env.actions[: last.ply])
            found.append(self._thoughts(env, last.seat, session.env.actions[last.ply]))
        return found

    def _thoughts(self, env: AlchemyEnv, thinker: int, played: int | None) -> dict[str, Any]:
        session, snapshot = self.session, env.snapshot()
        entry = {"agent": session.names[thinker], "seat": env.seat(env.agent_selection), "played": played}
        if (thoughts := thoughts_of(session.twin(thinker), env)) is None:
            return entry | {"moves": None}
        odds = thoughts.probabilities
        moves = [
            [int(action), session.guide.narrate(session.game, snapshot, int(action), session.seat), float(odds[action])]
            for action in np.argsort(-odds, kind="stable")[:_LIKELIEST]
            if odds[action] >= 0.005
        ]
        return entry | {"moves": moves, "value": thoughts.value, "method": thoughts.method}

    def _progress(self) -> tuple[int, int | None]:
        return len(self.session.env.actions), self.session.forfeit

    def _safe_words(self, error: Exception) -> str:
        if not self._keeps_secrets or isinstance(error, OutageError):
            return str(error)
        # Such a message can list the agent's legal moves, and with them its hand.
        logging.getLogger(__name__).error("%s", error)
        return "an agent failed to move; the server's terminal says why"


class Tables:
    """Threads may share it: each table is used by one at a time."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._open: OrderedDict[Path, Table] = OrderedDict()
        self._locks: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)
        self._lock = threading.Lock()

    def start(self, game: Game, seats: Sequence[str], seed: int, actions: Sequence[int] = ()) -> str:
        """Begin a game between agents from the list, and return its key."""
        session = Session(game, [self._library.picked_agent(name, game) for name in seats], seed, actions)
        name = f"{game.name}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}.jsonl"
        table = Table(session, self._library.saves / name)
        table.save()
        self._keep(table)
        return self._library.key_of(table.path)

    @contextmanager
    def using(self, key: str) -> Iterator[Table]:
        path = self._library.path_of(key)
        with self._lock:
            lock = self._locks[path]
        with lock:
            table = self._open.get(path)
            if table is None or table.stamp != stamp_of(path):
                table = self._load(path)
            self._keep(table)
            yield table

    def _load(self, path: Path) -> Table:
        record, games = self._library.record(path, 1)
        if games > 1 or path.parent != self._library.saves:
            raise InputError("this file is not a saved game; review it, and play on from there")
        seats = [self._library.saved_agent(name, record.game) for name in record.agents]
        return Table(Session.resume(record, seats), path)

    def _keep(self, table: Table) -> None:
        with self._lock:
            self._open[table.path] = table
            self._open.move_to_end(table.path)
            if len(self._open) > _KEPT_TABLES:
                self._open.popitem(last=False)
