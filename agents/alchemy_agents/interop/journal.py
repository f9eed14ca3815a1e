"""What language models were asked and said: in one game for its transcript, and on disk for a match that stopped.

A match is seeded. Played again from its start, it meets the same prompts, so the kept answers take it to where it was.
"""

import json
import threading
import warnings
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from alchemy_agents.core.agent import History, history_of
from alchemy_agents.core.command import one_command
from alchemy_agents.core.storage import require_format
from alchemy_env import AlchemyEnv
from alchemy_env.formats.files import content_hash

TRANSCRIPT_FORMAT, ANSWERS_FORMAT = 2, 1
_open: ContextVar["Answers"] = ContextVar("answers")


class Reply(NamedTuple):
    text: str
    problem: str | None = None  # why it is invalid
    reasoning: str = ""  # what the server sent apart from the text
    served: str = ""  # the model that the server said it ran
    tokens_in: int = 0
    tokens_out: int = 0
    tokens_reasoning: int = 0  # a part of `tokens_out`

    @property
    def tokens(self) -> int:
        return self.tokens_in + self.tokens_out

    def with_cost_of(self, other: "Reply") -> "Reply":
        """This reply, with the tokens of a further request that it took."""
        return self._replace(**{name: getattr(self, name) + getattr(other, name) for name in _COUNTS})


_COUNTS = [name for name in Reply._fields if name.startswith("tokens_")]


class Exchange(NamedTuple):
    move: int  # how many actions had been played
    seat: int
    observation: str
    reply: Reply

    def as_data(self) -> dict[str, Any]:
        details = self.reply._asdict()
        return self._asdict() | {"reply": details.pop("text")} | details


@dataclass
class Journal:
    messages: dict[int, str] = field(default_factory=dict)  # public, by the index of the action that carries each
    rules: dict[int, str] = field(default_factory=dict)  # by seat, as its agent was told them
    exchanges: list[Exchange] = field(default_factory=list)

    def tally(self, seat: int) -> dict[str, Any]:
        """A seat's invalid replies, its tokens, and the models that its server named."""
        replies = [each.reply for each in self.exchanges if each.seat == seat]
        return {
            "invalid": sum(each.problem is not None for each in replies),
            **{name: sum(getattr(each, name) for each in replies) for name in _COUNTS},
            "served": ", ".join(sorted({each.served for each in replies} - {""})),
        }

    def forget_from(self, move: int) -> None:
        self.messages = {index: text for index, text in self.messages.items() if index < move}
        self.exchanges = [each for each in self.exchanges if each.move < move]

    def transcript_line(self, seed: int, agents: Sequence[str]) -> str:
        """All that was asked and answered, as a line of JSON. `seed` and `agents` are those of the game's record."""
        header = {"format": TRANSCRIPT_FORMAT, "seed": seed, "agents": list(agents)}
        rules = [self.rules.get(seat) for seat in range(len(agents))]
        return json.dumps(header | {"rules": rules, "exchanges": [each.as_data() for each in self.exchanges]}) + "\n"


def journal_of(game: History | AlchemyEnv) -> Journal:
    history = game if isinstance(game, History) else history_of(game)
    journal: Journal = history.journal or Journal()
    history.journal = journal
    return journal


class Answers:
    """A file with a line for each answer, which appears with the first. Each is handed back once."""

    def __init__(self, path: Path) -> None:
        self.path, self.resumes = path, path.is_file()
        self._kept = defaultdict[str, deque[Reply]](deque)
        self._lock = threading.Lock()
        for line in path.read_bytes().splitlines() if self.resumes else ():
            try:
                entry = json.loads(line)
                version, question, reply = entry["format"], entry["question"], entry["reply"]
            except (ValueError, LookupError, TypeError):  # cut off by a kill, so that question is asked again
                continue
            require_format(path, version, ANSWERS_FORMAT)
            self._kept[question].append(Reply(**reply))

    @property
    def are_used_up(self) -> bool:
        return not any(self._kept.values())

    def take(self, question: str) -> Reply | None:
        with self._lock:
            return self._kept[question].popleft() if self._kept.get(question) else None

    def add(self, question: str, reply: Reply) -> None:
        line = json.dumps({"format": ANSWERS_FORMAT, "question": question, "reply": reply._asdict()})
        try:
            with self._lock:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                with self.path.open("a", encoding="utf-8") as file:
                    file.write(f"\n{line}")  # on a line of its own even after one that was cut off
        except OSError as error:
            # Stopping here would itself throw away what was paid for.
            warnings.warn(f"cannot keep answers in {self.path}: {error.strerror}", stacklevel=1)


@contextmanager
def keeping_answers(settings: object, folder: Path | None = None) -> Iterator[Answers]:
    """Keep the answers of the work that `settings` describe, until the block ends without an error.

    Within another such block, they go to that one's file. A file stays while it has answers that were not taken
    back, as when a shorter match follows one that stopped. `settings` is None where `folder` holds no other work.
    """
    if (outer := _open.get(None)) is not None:
        yield outer
        return
    home = (folder or Path("runs")).absolute()
    path = home / f"answers-{content_hash(settings)}.jsonl"
    answers, had_home = Answers(next(home.glob("answers-*.jsonl"), path) if settings is None else path), home.exists()
    token = _open.set(answers)
    try:
        with one_command():
            yield answers
    finally:
        _open.reset(token)
    if not answers.are_used_up:
        return
    with suppress(OSError):
        answers.path.unlink()
        if not had_home:
            home.rmdir()


def kept_answers() -> Answers | None:
    return _open.get(None)
