"""The processes that train one network together.

Each plays its share of the games, and works out the gradients of those. The first, the leader, adds them up, steps the
optimiser and hands out the new weights. So all play from the newest weights, and a seed repeats the run.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from alchemy_agents.core.threads import ONE_THREAD
from alchemy_agents.core.user_code import AgentError

Part = TypeVar("Part")
_PIPE_BYTES = 2**20  # so that a network's weights go in one piece


class Line(NamedTuple):
    """The pipes between two processes."""

    inward: IO[bytes]
    outward: IO[bytes]

    def send(self, message: object) -> None:
        with suppress(OSError):  # the next `receive` says why the other end has gone
            self.outward.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
            self.outward.flush()

    def receive(self) -> Any:
        try:
            message = pickle.load(self.inward)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise AgentError("one of the training's processes has died; go on with --resume --threads 1") from None
        if isinstance(message, Exception):
            raise message
        return message


class Crew:
    """One process's end of it. By default it is alone. The leader has a line to each helper, and they to it."""

    def __init__(self, place: int = 0, size: int = 1, lines: Sequence[Line] = ()) -> None:
        self.place, self.size, self._lines = place, size, lines

    def gather(self, own: Part) -> list[Part]:
        """Everyone's part for the leader, and its own for a helper."""
        if self.place:
            self._lines[0].send(own)
            return [own]
        return [own, *(line.receive() for line in self._lines)]

    def hand_out(self, own: Part) -> Part:
        """The leader's."""
        if self.place:
            return self._lines[0].receive()  # type: ignore[no-any-return]
        for line in self._lines:
            line.send(own)
        return own

    def pooled(self, own: Tensor) -> Tensor:
        """Everyone's rows, for everyone."""
        return torch.from_numpy(self.hand_out(np.concatenate(self.gather(own.numpy())))) if self.size > 1 else own

    def hand_out_weights(self, network: nn.Module) -> None:
        if self.size > 1:
            own = [each.numpy() for each in network.state_dict().values()]
            for array, leaders in zip(own, self.hand_out(own), strict=True):
                array[...] = leaders

    def step(self, network: nn.Module, optimise: Callable[[], object]) -> None:
        """The leader calls `optimise` with the mean of everyone's gradients, and all get the result."""
        if self.size > 1:
            own = {name: each.grad.numpy() for name, each in network.named_parameters() if each.grad is not None}
            for theirs in self.gather(own)[1:]:
                for name, gradient in own.items():
                    gradient += theirs[name]
            for gradient in own.values():
                gradient /= self.size
        if self.place == 0:
            optimise()
        self.hand_out_weights(network)


@contextmanager
def leading(orders: Sequence[object]) -> Iterator[Crew]:
    """Start a process of `training.helper` for each order. They also end if this process is killed."""
    # Not `multiprocessing`, which would run the user's script again, or fork a process that has threads.
    command = [sys.executable, "-P", "-m", "alchemy_agents.training.helper"]
    environment = os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    ends: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    helpers: list[Any] = []
    try:
        for _ in orders:
            # In a session of its own, so that Ctrl-C reaches only the leader.
            helpers.append(
                subprocess.Popen(command, env=environment, start_new_session=True, pipesize=_PIPE_BYTES, **ends)
            )
        lines = [Line(helper.stdout, helper.stdin) for helper in helpers]
        for place, (line, order) in enumerate(zip(lines, orders, strict=True), 1):
            line.send((place, len(orders) + 1, order))
        yield Crew(0, len(orders) + 1, lines)
    finally:
        for helper in helpers:
            with suppress(OSError), helper:
                helper.kill()
