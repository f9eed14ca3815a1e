"""Running a study's tasks on a Ray cluster."""

import math
import os
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

from alchemy_agents.core.threads import ONE_THREAD
from alchemy_agents.core.user_code import failure
from alchemy_agents.studies.failures import RETRIES, WorkerError, worker_died
from alchemy_env import InputError

# What a task asks Ray for unless these variables say otherwise. Ray schedules by them, and enforces neither.
_REQUESTS = {"ALCHEMY_TASK_MEMORY_GB": 1.0, "ALCHEMY_TASK_GPUS": 0.0}
_QUEUED_PER_CPU = 2  # more than can run, so that a cluster which scales sees the demand


def on_ray(jobs: Iterator[tuple[str, Callable[[], Any]]], address: str) -> Generator[tuple[str, Any], None, None]:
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
        return worker_died(task)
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
        try:
            import ray
        except ImportError:
            raise InputError('--ray needs Ray: pip install ".[ray]" in the repository') from None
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
