"""The minibatches that sb3-contrib's update reads."""

from collections.abc import Generator, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer, MaskableRolloutBufferSamples

from alchemy_env.jit.fields import NOBODY, Array


class Encoded(NamedTuple):
    """Observations that have been through the network's encoder, and any further arguments for it."""

    inputs: torch.Tensor
    more: tuple[torch.Tensor, ...]


class SeatBuffer(MaskableRolloutBuffer):
    """The learner sets its arrays, each steps × games. They keep their small types, to keep minibatches cheap."""

    rng: np.random.Generator
    inputs: list[Array]  # the encoded observations, and the network's further arguments
    advice: Array  # a teacher's action where one was asked for, or else NOBODY

    def reset(self) -> None:
        """There is nothing to allocate."""

    def get(self, batch_size: int | None = None) -> Generator[MaskableRolloutBufferSamples, None, None]:  # type: ignore[override]
        fields = [self.actions, self.values, self.log_probs, self.advantages, self.returns, self.action_masks]
        places = np.arange(self.actions.size)
        for *batch, returns, masks in self._shuffled(fields, places, batch_size or len(places)):
            # The update flattens the values too, so a network's outlook is fitted by the same loss as its critic.
            yield MaskableRolloutBufferSamples._make([*batch, returns.flatten(), masks])

    def get_advice(self, batch_size: int) -> Iterator[list[Any]]:
        """Minibatches of the inputs, masks, teacher's actions and returns where there is advice."""
        if len(places := np.flatnonzero(self.advice != NOBODY)):
            yield from self._shuffled([self.action_masks, self.advice, self.returns], places, batch_size)

    def _shuffled(self, fields: list[Array], places: Array, batch_size: int) -> Iterator[list[Any]]:
        flat = [field.reshape(-1, *field.shape[2:]) for field in (*self.inputs, *fields)]
        for picks in np.array_split(self.rng.permutation(places), max(1, len(places) // batch_size)):
            batch = [torch.from_numpy(field.take(picks, axis=0)).to(self.device) for field in flat]
            yield [Encoded(batch[0], tuple(batch[1 : len(self.inputs)])), *batch[len(self.inputs) :]]
