"""Running independent tasks on local processes or on a Ray cluster, with the same results.

A task is a pickled function call that carries all it needs, and its result comes back to the driver. One
whose worker dies is tried again; one that fails is reported after the others have finished.
"""

import importlib
import io
import math
import os
import pickle
import signal
import threading
import warnings
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import chain, islice
from multiprocessing import Pipe, current_process
from multiprocessing.connection import Connection
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import cloudpickle
import loky

from alchemy_agents.core.agent import OutageError
from alchemy_agents.core.threads import ONE_THREAD
from alchemy_agents.core.user_code import FAILURES, AgentError, current_folder_importable, failure, pack_with_code
from alchemy_env import GAMES, InputError
from alchemy_env.errors import import_extra, whole_number

MAX_WORKERS, RETRIES = 1024, 2
# What a task asks Ray for unless these variables say otherwise. Ray schedules by them, and enforces neither.
_REQUESTS = {"ALCHEMY_TASK_MEMORY_GB": 1.0, "ALCHEMY_TASK_GPUS": 0.0}
_QUEUED_PER_CPU = 2  # more than can run, so that a cluster which scales sees the demand

Task: TypeAlias = Callable[[], Any]
Outcomes: TypeAlias = Generator[tuple[str, Any], None, None]
_live_classes = WeakValueDictionary[int, type]()


class WorkerError(RuntimeError):
    """A task raised, or its worker died on every try."""


class StudyError(AgentError, WorkerError):
    """Some of a study's tasks failed. The others are stored, and the same call tries the failed ones again."""

    def __init__(self, message: str, failures: dict[str, Exception] | None = None, partial: Any = None) -> None:
        super().__init__(message)
        self.failures = failures or {}  # by task
        self.partial = partial  # what the study returns, from the tasks that finished; None if none did


def _worker_died(task: str) -> WorkerError:
    return WorkerError(f"the worker for {task} died {RETRIES + 1} times; the other tasks are kept")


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


def worker_count(workers: int | None) -> int:
    """By default one a core. A pool's worker may start no processes, so it does the tasks itself."""
    count = loky.cpu_count() if workers is None else whole_number("workers", workers, 0, MAX_WORKERS)
    return 0 if current_process().daemon else int(count)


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
    count = worker_count(workers)
    # A game of the user's own registers itself on import, which a fresh worker has yet to do.
    modules = sorted({rules.__module__ for rules in GAMES.values()})
    named = tasks.items() if isinstance(tasks, Mapping) else tasks
    travels = ray is not None or count > 0
    jobs = ((name, partial(_job, name, modules, cloudpickle.dumps(task) if travels else task)) for name, task in named)
    if ray is not None:
        outcomes = _on_ray(jobs, ray)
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


def _job(name: str, modules: list[str], task: bytes | Task) -> Any:
    """Do a task, which is pickled if it travelled. Returns its error, as a type that the driver is sure to unpickle."""
    try:
        with current_folder_importable():
            for module in modules:
                with suppress(ImportError):  # a node may lack a game that this task does not need
                    importlib.import_module(module)
            return (task if callable(task) else pickle.loads(task))()
    except FAILURES as error:
        kind = next((each for each in (InputError, OutageError, AgentError) if isinstance(error, each)), None)
        return WorkerError(f"{name} failed with {failure(error)}") if kind is None else kind(str(error))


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
                    yield name, _worker_died(name)
                else:
                    again.append((name, job))
    finally:
        for executor in [*idle, *(executor for *_, executor in running.values())]:
            executor.shutdown(kill_workers=True)
        held.close()
        lifeline.close()


def _on_ray(jobs: Iterator[tuple[str, Task]], address: str) -> Outcomes:
    """Yield each job's name with its result, or with a `WorkerError` that says how Ray lost it."""
    memory, gpus = map(_request, _REQUESTS)
    if (first := next(jobs, None)) is None:
        return
    jobs = chain([first], jobs)
    with _joined(address) as ray:
        wanted = {"num_cpus": 1, "num_gpus": gpus, "memory": int(memory * 2**30)}
        held = ray.cluster_resources()
        if gpus > held.get("GPU", 0) or wanted["memory"] > held.get("memory", 0):
            warnings.warn(f"the tasks wait for a node with {memory:g} GiB and {gpus:g} GPUs to join", stacklevel=2)
        remote = ray.remote(**wanted, max_retries=RETRIES, runtime_env={"env_vars": ONE_THREAD})(_call)
        running: dict[Any, str] = {}
        try:
            while True:
                room = _QUEUED_PER_CPU * max(1, int(ray.cluster_resources().get("CPU", 0))) - len(running)
                running |= {remote.remote(job): name for name, job in islice(jobs, max(0, room))}
                if not running:
                    return
                (done,), _ = ray.wait(list(running))
                name = running.pop(done)
                try:
                    result = ray.get(done)
                except ray.exceptions.RayError as error:
                    result = explain(name, error)
                yield name, result
        finally:
            for reference in running:
                ray.cancel(reference, force=True)


def explain(task: str, error: Exception) -> WorkerError:
    """One of Ray's errors as a line that says what to do about it."""
    from ray import exceptions

    if isinstance(error, exceptions.RayTaskError):
        return WorkerError(f"{task} failed on its node with {failure(error.cause)}; is this release installed there?")
    if isinstance(error, exceptions.OutOfMemoryError):
        return WorkerError(f"Ray stopped {task} since its node ran out of memory; raise ALCHEMY_TASK_MEMORY_GB")
    if isinstance(error, exceptions.TaskCancelledError):
        return WorkerError(f"{task} was cancelled on the cluster")
    if isinstance(error, exceptions.ObjectLostError):
        return WorkerError(f"the result of {task} was lost with its node")
    if isinstance(error, exceptions.WorkerCrashedError | exceptions.NodeDiedError):
        return _worker_died(task)
    return WorkerError(f"Ray could not run {task}: {failure(error)}")


def _call(job: Callable[[], Any]) -> Any:
    return job()


def _request(variable: str) -> float:
    try:
        amount = float(os.environ.get(variable, _REQUESTS[variable]))
    except ValueError:
        amount = math.nan
    if not 0 <= amount < math.inf:
        raise InputError(f"{variable} must be a number of at least 0, not {os.environ[variable]!r}")
    return amount


@contextmanager
def _joined(address: str) -> Iterator[Any]:
    """The `ray` module, connected. The connection and the environment are afterwards as they were."""
    quiet = {"RAY_USAGE_STATS_ENABLED": "0"}
    if address.startswith("127.0.0.1:"):
        # For a cluster on this machine, spare Ray its search for an outward-facing address.
        quiet["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    added = {name: value for name, value in quiet.items() if name not in os.environ}
    os.environ.update(added)
    try:
        ray = import_extra("ray", "ray")
        if ray.is_initialized():
            yield ray
            return
        try:
            ray.init(address, log_to_driver=False, logging_level="error")
        except (ConnectionError, ImportError, RuntimeError, ValueError) as error:
            hint = "from outside the cluster, the address is ray://HOST:10001"
            raise InputError(f"cannot join the Ray cluster at {address} ({failure(error)}); {hint}") from None
        try:
            yield ray
        finally:
            ray.shutdown()
    finally:
        for name in added:
            os.environ.pop(name, None)
