"""Starting the ranks of a data-parallel group, or joining those that `torchrun` has started.

Rank 0 has the run folder, and tells the others what to train.
"""

import itertools
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from typing import Any

import torch

from alchemy_agents.core.threads import ONE_THREAD
from alchemy_agents.core.user_code import AgentError, failure, find_function, is_importable, pack_with_code, standing_in
from alchemy_agents.training.config import Config
from alchemy_agents.training.devices import hardware_for
from alchemy_agents.training.distributed import Group, PeerError
from alchemy_agents.training.learner import learner_class
from alchemy_agents.training.settings import is_built_in_game, splits_evenly
from alchemy_agents.training.signals import HeldSignals
from alchemy_agents.training.trainer import Trainer
from alchemy_env import InputError

dist: Any = torch.distributed  # its stores and backends have no type annotations
_ORDER, _ERROR = "order", "error"  # keys of the store
# A dead rank is noticed at once, by its closed connection. A live one may be waiting for a long callback.
_PATIENCE = timedelta(days=7)
# Rank 0 waits for these imports, a quarter of whose time would go to the garbage collector.
_CHILD = f"import gc; gc.disable(); import {__name__} as module; gc.freeze(); gc.enable(); module.run_as_child()"
_launches = itertools.count()  # under torchrun, a script may train several runs in turn


class GlooGroup(Group):
    """It connects on first use, so that rank 0 sets up its run while the others start. `children` are on loopback."""

    def __init__(
        self, store: Any, rank: int, size: int, children: Sequence[subprocess.Popen[bytes]] | None = None
    ) -> None:
        super().__init__(rank, size)
        self.store, self._children = store, children
        self._backend: Any = None

    def backend(self) -> Any:
        if self._backend is None:
            self._wait_for_all()
            with _new_threads_wait_their_turn():
                self._backend = self._connect()
        return self._backend

    def _connect(self) -> Any:
        if self._children is None:
            return dist.ProcessGroupGloo(self.store, self.rank, self.size, _PATIENCE)
        options = dist.ProcessGroupGloo._Options()  # by default it would listen on the host's own address
        options._timeout, options._threads = _PATIENCE, 1
        options._devices = [dist.ProcessGroupGloo.create_device(hostname="127.0.0.1")]
        return dist.ProcessGroupGloo(self.store, self.rank, self.size, options)

    def _wait_for_all(self) -> None:
        """Gloo's own wait would miss a rank that fails first, and could not be interrupted."""
        self.store.set(f"ready/{self.rank}", "yes")
        while not self.store.check([f"ready/{rank}" for rank in range(self.size)]):
            if self.store.check([_ERROR]) or any(child.poll() is not None for child in self._children or ()):
                raise self.explain(RuntimeError("it never joined"))
            time.sleep(0.01)

    def explain(self, error: RuntimeError) -> Exception:
        if self.store.check([_ERROR]):
            reported: Exception = pickle.loads(self.store.get(_ERROR))
            return reported
        return super().explain(error)

    def close(self) -> None:
        self._backend = None


@contextmanager
def _new_threads_wait_their_turn() -> Iterator[None]:
    """Gloo's threads spin on a lock. If one preempts its holder on a busy core, an exchange takes milliseconds."""
    with ExitStack() as stack:
        with suppress(AttributeError, OSError):  # only Linux has this policy, which threads inherit
            before = os.sched_getscheduler(0), os.sched_getparam(0)
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
            stack.callback(os.sched_setscheduler, 0, *before)
        yield


def torchrun_group() -> GlooGroup | None:
    """The group of this run, if `torchrun` has started several processes for it."""
    if not dist.is_torchelastic_launched() or int(os.environ["WORLD_SIZE"]) == 1:
        return None
    store, rank, size = next(dist.rendezvous("env://", timeout=_PATIENCE))
    prefix = f"alchemy/{os.environ['TORCHELASTIC_RESTART_COUNT']}/{next(_launches)}"
    return GlooGroup(dist.PrefixStore(prefix, store), rank, size)


def _why_not_shared(config: Config) -> str | None:
    if not learner_class(config.learner).data_parallel:
        return f"the learner {config.learner} trains in one process"
    if not splits_evenly(config, config.threads):
        return f"ppo.games and ppo.minibatch must be multiples of the {config.threads} processes"
    return None


@contextmanager
def started(
    config: Config,
    has_checkpoint: bool = False,
    agents: Mapping[str, str] | None = None,
    launched: GlooGroup | None = None,
) -> Iterator[Trainer]:
    """Rank 0's trainer. Its `threads` are processes where that can be, and otherwise torch's."""
    with ExitStack() as stack:
        if launched is not None and (problem := _why_not_shared(config)):
            raise InputError(f"torchrun cannot share this run: {problem}")
        group = launched or (stack.enter_context(_with_children(config.threads)) if _has_children(config) else None)
        if group is None:
            yield Trainer(config, has_checkpoint, agents)
            return
        stack.callback(group.close)
        group.store.set(_ORDER, pickle.dumps((config.model_dump(mode="json"), agents, _packed_code(config))))
        yield Trainer(config, has_checkpoint, agents, group)
        if launched is not None:
            group.broadcast(None)


def _has_children(config: Config) -> bool:
    """A new process knows neither the games that this one has registered, nor the agents of its script."""
    return (
        config.threads > 1
        and _why_not_shared(config) is None
        and is_built_in_game(config)
        and all(map(is_importable, config.agent_names))
        and hardware_for(config)[0] == "cpu"
    )


def _packed_code(config: Config) -> dict[str, bytes]:
    found = {name: find_function(name, "code", {}) for name in config.code}
    try:
        return {name: pack_with_code(each, each.__module__) for name, each in found.items()}
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(f"your code cannot be sent to further processes ({error}); use threads = 1") from None


@contextmanager
def _with_children(size: int) -> Iterator[GlooGroup]:
    # Not `multiprocessing`, which would run the user's script again, or fork a process that has threads.
    environment = os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    with ExitStack() as stack:
        file, children = os.path.join(stack.enter_context(tempfile.TemporaryDirectory()), "store"), []
        for rank in range(1, size):
            child = subprocess.Popen(
                [sys.executable, "-P", "-c", _CHILD, file, str(rank), str(size)],
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # so that Ctrl-C reaches only rank 0
            )
            children.append(stack.enter_context(child))
            stack.callback(child.kill)
        yield GlooGroup(dist.FileStore(file), 0, size, children)


def follow(group: GlooGroup) -> None:
    """Train beside rank 0 until it stops. Whatever fails here is raised there too."""
    try:
        with HeldSignals() as held:
            settings, agents, code = pickle.loads(group.store.get(_ORDER))
            with standing_in(code):
                trainer = Trainer(Config.model_validate(settings), True, agents, group)
                while trainer.follow(held.take):
                    pass
    except PeerError:
        raise
    except Exception as error:
        is_ours = isinstance(error, AgentError | InputError)
        told = error if is_ours else AgentError(f"one of the training's processes failed with {failure(error)}")
        group.store.set(_ERROR, pickle.dumps(told))
        raise
    finally:
        group.close()


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # nothing is ever written, so this returns when the pipe closes
    os._exit(1)


def run_as_child() -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    follow(GlooGroup(dist.FileStore(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), children=()))
