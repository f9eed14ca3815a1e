"""Running independent tasks on local processes or on a Ray cluster, with the same results.

A task is a pickled function call that carries all it needs, and its result comes back to the driver. One
whose worker dies is tried again; one that fails is reported after the others have finished.
"""

import importlib
import io
import os
import pickle
import signal
import threading
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import cloudpickle
import loky

from alchemy_agents.core.classes import pack_with_code
from alchemy_agents.core.journal import OutageError
from alchemy_agents.core.threads import ONE_THREAD
from alchemy_agents.core.user_code import FAILURES, AgentError, current_folder_importable, failure
from alchemy_agents.studies.cluster import on_ray
from alchemy_agents.studies.failures import RETRIES, WorkerError, worker_died
from alchemy_env import GAMES, InputError
from alchemy_env.errors import whole_number

__all__ = ["RETRIES", "Task", "WorkerError", "pack", "run_tasks"]

MAX_WORKERS = 1024
Task: TypeAlias = Callable[[], Any]
Outcomes: TypeAlias = Generator[tuple[str, Any], None, None]
_live_classes = WeakValueDictionary[int, type]()


def pack(thing: object, module_name: str, stays: bool) -> bytes:
    """A pickle for a task. It takes one of the user's modules along, unless the task `stays` in this process."""
    if not stays:
        return pack_with_code(thing, module_name)
    _WithLiveClasses(file := io.BytesIO()).dump(thing)
    return file.getvalue()


class _WithLiveClasses(cloudpickle.Pickler):  # type: ignore[misc]
    """Loading a class's copy in its own process would overwrite its methods, with globals frozen as they were."""

    def reducer_override(self, thing: Any) -> Any:
        if not isinstance(thing, type) or thing.__module__.partition(".")[0] in ("builtins", "alchemy_agents"):
            return super().reducer_override(thing)
        _live_classes[id(thing)] = thing
        return _live_class, (id(thing),)


def _live_class(address: int) -> type:
    return _live_classes[address]


def run_tasks(
    tasks: Mapping[str, Task] | Iterable[tuple[str, Task]],
    workers: int | None = None,
    ray: str | None = None,
    *,
    failures: dict[str, Exception] | None = None,
) -> Outcomes:
    """Yield each task's name and result as it finishes. With `workers=0` they run in this process.

    A task is drawn from `tasks`, and packed, only when there is room for it. The errors of failed tasks go into
    `failures` by name; without that, the first is raised once the other tasks have finished.
    """
    count = loky.cpu_count() if workers is None else whole_number("workers", workers, 0, MAX_WORKERS)
    # A game of the user's own registers itself on import, which a fresh worker has yet to do.
    modules = sorted({rules.__module__ for rules in GAMES.values()})
    named = tasks.items() if isinstance(tasks, Mapping) else tasks
    jobs = ((name, _Job(name, modules, cloudpickle.dumps(task))) for name, task in named)
    if ray is not None:
        outcomes = on_ray(jobs, ray)
    else:
        outcomes = _on_processes(jobs, count) if count else ((name, job()) for name, job in jobs)
    failed = {} if failures is None else failures
    with closing(outcomes):
        for name, result in outcomes:
            if isinstance(result, Exception):
                failed[name] = result
            else:
                yield name, result
    if failed and failures is None:
        raise next(iter(failed.values()))


class _Job:
    """A packed task. It returns its error, as one of a few types that the driver is sure to unpickle."""

    def __init__(self, name: str, modules: list[str], payload: bytes) -> None:
        self.name, self.modules, self.payload = name, modules, payload

    def __call__(self) -> Any:
        try:
            with current_folder_importable():
                for module in self.modules:
                    with suppress(ImportError):  # a node may lack a game that this task does not need
                        importlib.import_module(module)
                return pickle.loads(self.payload)()
        except InputError as error:
            return InputError(str(error))
        except OutageError as error:
            return OutageError(str(error))
        except AgentError as error:
            return AgentError(str(error))
        except FAILURES as error:
            return WorkerError(f"{self.name} failed with {failure(error)}")


def _start_worker(lifeline: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver handles Ctrl-C

    def follow_driver() -> None:
        with suppress(EOFError):
            lifeline.recv()
        os._exit(1)

    threading.Thread(target=follow_driver, daemon=True).start()


def _on_processes(jobs: Iterator[tuple[str, Task]], count: int) -> Outcomes:
    # One executor for each worker: a shared one would lose every running task when one worker dies.
    lifeline, held = Pipe(duplex=False)
    again, deaths = deque[tuple[str, Task]](), Counter[str]()
    idle: list[loky.ProcessPoolExecutor] = []
    running: dict[Future[Any], tuple[str, Task, loky.ProcessPoolExecutor]] = {}
    try:
        while True:
            while len(running) < count and (entry := again.popleft() if again else next(jobs, None)):
                if not idle:
                    idle.append(
                        loky.ProcessPoolExecutor(1, initializer=_start_worker, initargs=[lifeline], env=ONE_THREAD)
                    )
                executor = idle.pop()
                try:
                    running[executor.submit(entry[1])] = *entry, executor
                except loky.BrokenProcessPool:  # it died while idle
                    again.append(entry)
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                name, job, executor = running.pop(future)
                if not isinstance(error := future.exception(), loky.BrokenProcessPool):
                    idle.append(executor)
                    yield name, WorkerError(f"{name} failed with {failure(error)}") if error else future.result()
                    continue
                deaths[name] += 1
                if deaths[name] > RETRIES:
                    yield name, worker_died(name)
                else:
                    again.append((name, job))
    finally:
        for executor in [*idle, *(executor for *_, executor in running.values())]:
            executor.shutdown(kill_workers=True)
        held.close()
        lifeline.close()
