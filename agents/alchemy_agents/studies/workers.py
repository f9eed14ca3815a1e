"""Running independent tasks on local processes or on a Ray cluster, with the same results.

A task is a pickled function call that carries all it needs, and its result comes back to the driver. One
whose worker dies is tried again; one that keeps failing is reported after the others have finished.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeAlias

import cloudpickle

from alchemy_agents.core.agent import Agent, PolicyAgent
from alchemy_env import InputError
from alchemy_env.errors import whole_number

RETRIES = 2
Outcomes: TypeAlias = Iterator[tuple[str, Any]]


class WorkerError(RuntimeError):
    """A task's worker died on every try."""


def pack_agent(agent: Agent) -> bytes:
    """An agent with its weights. A user's policy takes its module's code along, if that can be pickled."""
    module = sys.modules.get(getattr(agent.policy, "__module__", "")) if isinstance(agent, PolicyAgent) else None
    if module is not None:
        cloudpickle.register_pickle_by_value(module)
        try:
            return bytes(cloudpickle.dumps(agent))
        except (pickle.PicklingError, TypeError):
            pass  # it holds a lock or an open file, say, so the workers must import it themselves
        finally:
            cloudpickle.unregister_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(agent))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(f"the agent {agent.name} cannot be sent to a worker: {error}") from None


def run_tasks(tasks: Mapping[str, Callable[[], Any]], workers: int | None = None, ray: str | None = None) -> Outcomes:
    """Yield each task's name and result as it finishes. With `workers=0` they run in this process."""
    count = _usable_cores() if workers is None else whole_number("workers", workers, 0, 1024)
    payloads = {name: pickle.dumps(task) for name, task in tasks.items()}
    if not payloads:
        return
    if ray is not None:
        outcomes = _on_ray(payloads, ray)
    elif count:
        outcomes = _on_processes(payloads, count)
    else:
        outcomes = ((name, _run(payload)) for name, payload in payloads.items())
    failures = []
    for name, result in outcomes:
        if isinstance(result, Exception):
            failures.append(result)
        else:
            yield name, result
    if failures:
        raise failures[0]


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _run(payload: bytes) -> Any:
    try:
        return pickle.loads(payload)()
    except Exception as error:
        return error


def _died(name: str) -> WorkerError:
    return WorkerError(f"the worker for {name} died {RETRIES + 1} times; the other tasks are kept")


def _start_worker() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"  # as on Ray: the tasks fill the cores, not torch's threads
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver handles Ctrl-C

    def follow_driver() -> None:
        if (driver := multiprocessing.parent_process()) is not None:
            driver.join()
            os._exit(1)

    threading.Thread(target=follow_driver, daemon=True).start()


def _on_processes(payloads: dict[str, bytes], count: int) -> Outcomes:
    # One pool for each worker: a shared pool would lose every running task when one worker dies.
    waiting, deaths = deque(payloads), Counter[str]()
    idle: list[ProcessPoolExecutor] = []
    running: dict[Future[Any], tuple[str, ProcessPoolExecutor]] = {}
    context = multiprocessing.get_context("spawn")
    try:
        while waiting or running:
            while waiting and len(running) < count:
                pool = idle.pop() if idle else ProcessPoolExecutor(1, context, _start_worker)
                try:
                    running[pool.submit(_run, payloads[waiting[0]])] = waiting[0], pool
                    waiting.popleft()
                except BrokenProcessPool:
                    pool.shutdown()
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                name, pool = running.pop(future)
                idle.append(pool)
                if not isinstance(future.exception(), BrokenProcessPool):
                    yield name, future.result()
                    continue
                deaths[name] += 1
                if deaths[name] > RETRIES:
                    yield name, _died(name)
                else:
                    waiting.append(name)
    finally:
        for pool in [*idle, *(pool for _, pool in running.values())]:
            # Before Python 3.14 there is no public way to stop a running task.
            for process in list((pool._processes or {}).values()):
                process.kill()
            pool.shutdown()


def _on_ray(payloads: dict[str, bytes], address: str) -> Outcomes:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if address.startswith("127.0.0.1:"):
        # For a cluster on this machine, spare Ray its search for an outward-facing address.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    try:
        import ray
    except ImportError:
        raise InputError('--ray needs Ray: pip install ".[ray]" in the repository') from None
    joined = not ray.is_initialized()
    if joined:
        try:
            ray.init(address, log_to_driver=False, logging_level="error")
        except (ConnectionError, ValueError) as error:
            raise InputError(f"cannot join the Ray cluster at {address}: {str(error).splitlines()[0]}") from None
    try:
        remote = ray.remote(num_cpus=1, max_retries=RETRIES)(_run)
        running = {remote.remote(payload): name for name, payload in payloads.items()}
        while running:
            (done,), _ = ray.wait(list(running))
            name = running.pop(done)
            try:
                yield name, ray.get(done)
            except ray.exceptions.RayError:
                yield name, _died(name)
    finally:
        if joined:
            ray.shutdown()
