"""A data-parallel group: the processes that train one network together, on `torch.distributed`.

Each rank plays its share of the games and works out the gradients of those. All then step by the mean gradient.
"""

import io
import math
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.optimizer import Optimizer, register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from alchemy_agents.core.user_code import AgentError
from alchemy_agents.training.transitions import as_array


class PeerError(AgentError):
    """Another process of the group has failed, or is out of step."""


class Group:
    """One process's end of it. By default that process is alone, and every method gives back what it is given."""

    def __init__(self, rank: int = 0, size: int = 1) -> None:
        self.rank, self.size = rank, size
        self.checks_sizes = True  # before each exchange, since a user's learner may get the ranks out of step
        self._averaged: set[Optimizer] = set()  # those whose gradients are the mean already, until their next step

    def backend(self) -> Any:
        """A process group of its own. Torch's global one stays free for the user's program, and for other runs."""
        raise NotImplementedError

    def explain(self, error: RuntimeError) -> Exception:
        """What to raise when the connection has broken."""
        return PeerError(f"one of the training's processes has died ({str(error).splitlines()[0]})")

    def _add_up(self, tensor: Tensor) -> Tensor:
        """The sum over all ranks, in place."""
        if self.checks_sizes and len(set(self._each(tensor.numel()))) > 1:  # Gloo would abort the process
            raise PeerError(
                "the training's processes took different numbers of steps; let the learner decide by "
                "self.group.mean(...), or use threads = 1"
            )
        return self._all_reduce(tensor)

    def _all_reduce(self, tensor: Tensor) -> Tensor:
        backend = self.backend()
        try:
            backend.allreduce([tensor]).wait()
        except RuntimeError as error:
            raise self.explain(error) from None
        return tensor

    def _each(self, number: int) -> list[int]:
        """Every rank's number."""
        return self._all_reduce(number * (torch.arange(self.size) == self.rank)).tolist()

    def sum(self, numbers: Any) -> Any:
        """Of a number, an array or a tensor, over all ranks. The result is NumPy's."""
        own = as_array(numbers)
        return (own if self.size == 1 else self._add_up(torch.tensor(own, dtype=torch.float64)).numpy())[()]

    def mean(self, numbers: Any) -> Any:
        """Like `sum`."""
        return self.sum(numbers) / self.size

    def least(self, number: int) -> int:
        return number if self.size == 1 else min(self._each(number))

    def gather(self, own: Any) -> list[Any]:
        """Every rank's tensors and plain data, in order."""
        if self.size == 1:
            return [own]
        torch.save(own, packed := io.BytesIO())
        lengths = self._each(packed.getbuffer().nbytes)
        pieces = (everything := torch.zeros(sum(lengths), dtype=torch.uint8)).split(lengths)
        pieces[self.rank].copy_(torch.frombuffer(packed.getbuffer(), dtype=torch.uint8))
        self._all_reduce(everything)
        return [
            own if rank == self.rank else torch.load(io.BytesIO(piece.numpy()), "cpu", weights_only=True)
            for rank, piece in enumerate(pieces)
        ]

    def broadcast(self, own: Any = None) -> Any:
        """What rank 0 gives."""
        return self.gather(own if self.rank == 0 else None)[0]

    def average_gradients(self, optimizer: Optimizer) -> None:
        """Replace the gradients of its parameters by their means over all ranks."""
        if self.size == 1:
            return
        self._averaged.add(optimizer)
        parameters = [each for group in optimizer.param_groups for each in group["params"] if each.requires_grad]
        # A layer may be used in one rank's minibatch and not in another's.
        is_used = torch.tensor([float(each.grad is not None) for each in parameters])
        own = [torch.zeros(each.shape) if each.grad is None else each.grad.to_dense().cpu() for each in parameters]
        total = self._add_up(torch.cat([is_used, *(each.flatten() for each in own)]))
        users, *means = total.div_(self.size).split([len(own), *(each.numel() for each in own)])
        for parameter, mean, used in zip(parameters, means, users.tolist(), strict=True):
            parameter.grad = mean.view_as(parameter).to(parameter) if used else None

    @contextmanager
    def averaging(self) -> Iterator[None]:
        """In this block and thread, every optimiser steps by the mean gradient, so a learner's own update can too."""
        if self.size == 1:
            yield
            return
        thread = threading.current_thread()

        def before(optimizer: Optimizer, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            if threading.current_thread() is not thread:
                return None
            if optimizer not in self._averaged:
                self.average_gradients(optimizer)
            if "closure" in keywords:
                return arguments, keywords | {"closure": self._shared(optimizer, keywords["closure"])}
            return (optimizer, *(self._shared(optimizer, each) for each in arguments[1:2]), *arguments[2:]), keywords

        def after(optimizer: Optimizer, *_: object) -> None:
            self._averaged.discard(optimizer)

        with register_optimizer_step_pre_hook(before), register_optimizer_step_post_hook(after):
            yield

    def _shared(self, optimizer: Optimizer, closure: Any) -> Any:
        """A subclass's `step` hands its closure on to its parent's, which may run the hooks again."""
        is_new = callable(closure) and getattr(closure, "func", None) != self._evaluate
        return partial(self._evaluate, optimizer, closure) if is_new else closure

    def _evaluate(self, optimizer: Optimizer, closure: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        """Leaves the mean gradients, and returns the mean loss, so that all ranks make the same line search."""
        self._averaged.discard(optimizer)
        loss = closure(*arguments, **keywords)
        if optimizer not in self._averaged:
            self.average_gradients(optimizer)
        if isinstance(loss, Tensor) and loss.numel() == 1:
            return loss - loss.detach() + self.mean(loss).item()
        return self.mean(loss) if isinstance(loss, float) else loss

    def warn_if_apart(self, network: nn.Module) -> None:
        """An update that goes round the optimisers, or draws weights at random, leaves each rank with its own."""
        if self.size > 1 and self.checks_sizes:
            own = sum(each.detach().abs().sum().item() for each in network.parameters())
            if not math.isclose(self.mean(own), own, rel_tol=1e-6):
                warnings.warn(
                    "the training's processes have different weights after an update, and only the first one's are "
                    "kept; change weights through a torch optimiser or by self.group.mean(...), or use threads = 1",
                    stacklevel=2,
                )
