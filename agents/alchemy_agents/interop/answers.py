"""Keeping what language models have answered, so that a match that stopped does not ask them again.

A match is seeded. Played again from its start, it meets the same prompts, up to the one at which it stopped.
"""

import json
import threading
import warnings
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from alchemy_agents.core.command import one_command
from alchemy_agents.core.storage import require_format
from alchemy_agents.interop.journal import Reply
from alchemy_env.formats.files import content_hash

ANSWERS_FORMAT = 1
_open: ContextVar["Answers"] = ContextVar("answers")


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
    back, as when a shorter match follows one that stopped.
    """
    if (outer := _open.get(None)) is not None:
        yield outer
        return
    home = (folder or Path("runs")).absolute()
    answers, had_home = Answers(home / f"answers-{content_hash(settings)}.jsonl"), home.exists()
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
