"""How a study's tasks fail, and the terms on which they run anywhere."""

from typing import Any

from alchemy_agents.core.user_code import AgentError

RETRIES = 2


class WorkerError(RuntimeError):
    """A task raised, or its worker died on every try."""


class StudyError(AgentError, WorkerError):
    """Some of a study's tasks failed. The others are stored, and the same call tries the failed ones again."""

    def __init__(self, message: str, failures: dict[str, Exception] | None = None, partial: Any = None) -> None:
        super().__init__(message)
        self.failures = failures or {}  # by task
        self.partial = partial  # what the study returns, from the tasks that finished; None if none did


def worker_died(task: str) -> WorkerError:
    return WorkerError(f"the worker for {task} died {RETRIES + 1} times; the other tasks are kept")
