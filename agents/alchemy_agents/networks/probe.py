"""A few positions with a network's outputs, by which weights prove that they still play as they did."""

import base64
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
import torch

from alchemy_agents.networks.actor import Actor
from alchemy_agents.networks.probabilities import sample_actions
from alchemy_agents.networks.seeding import seeded
from alchemy_env import Game
from alchemy_env.core.positions import Positions
from alchemy_env.jit.fields import Array

_POSITIONS, _MOVES_APART = 8, 7
# Far above the rounding of any processor, and below what could show in a match.
_TOLERANCE = 1e-3


class Probe(NamedTuple):
    observations: Array
    masks: Array
    outputs: Array

    @classmethod
    def of(cls, actor: Actor, game: Game) -> "Probe":
        """On positions from random play, each a few moves deeper than the last."""
        positions, rows, rng = Positions([game], _POSITIONS), np.arange(_POSITIONS), np.random.default_rng(0)
        positions.deal(rows, rows)
        if game.rules.scramble is not None:  # random play would never show the inputs of a game's later stages
            positions.scramble(rows[::2])
        for step in range(_MOVES_APART * (_POSITIONS - 1)):
            moving = rows[_MOVES_APART * rows > step]
            positions.move(moving, sample_actions(positions.legal[moving].astype(np.float32), rng))
            if len(over := rows[positions.states["over"]]):
                positions.deal(over, over + step)
        observations, masks = positions.observe(rows), positions.legal[rows]
        return cls(observations, masks, _outputs(actor, game, observations, masks))

    def holds_for(self, actor: Actor, game: Game) -> bool:
        found = _outputs(actor, game, self.observations, self.masks)
        return found.shape == self.outputs.shape and np.allclose(found, self.outputs, _TOLERANCE, _TOLERANCE)

    def as_text(self) -> str:
        return base64.b64encode(zlib.compress(safetensors.numpy.save(self._asdict()))).decode()

    @classmethod
    def from_text(cls, text: str) -> "Probe":
        return cls(**safetensors.numpy.load(zlib.decompress(base64.b64decode(text))))


def _outputs(actor: Actor, game: Game, observations: Array, masks: Array) -> Array:
    """The legal actions' logits and the values: for all rows, for one alone, and with what the network then recalls."""
    with _as_in_play(actor):
        encoded = actor.encode(observations, game).to(actor.device)
        first = actor.run(encoded)
        passes = [
            (first, masks),
            (actor.run(encoded[:1]), masks[:1]),
            (actor.run(encoded.flip(0), state=first.state), masks[::-1]),
        ]
    numbers = []
    for output, legal in passes:
        numbers.append(output.logits.detach().cpu().numpy()[legal])
        numbers += [each.detach().cpu().numpy() for each in (output.value, output.outlook) if each is not None]
    return np.concatenate(numbers)


@contextmanager
def _as_in_play(actor: Actor) -> Iterator[None]:
    """In evaluation mode and in float32, whatever training or the caller has set; and with the same random draws."""
    onednn: Any = torch.backends.mkldnn
    with seeded(0, actor.device), torch.autocast("cpu", enabled=False), torch.no_grad():
        modes, precision = {layer: layer.training for layer in actor.modules()}, (actor.uses_bfloat16, onednn.enabled)
        actor.eval()
        actor.uses_bfloat16 = onednn.enabled = False  # only oneDNN obeys `set_float32_matmul_precision` on a CPU
        try:
            yield
        finally:
            actor.uses_bfloat16, onednn.enabled = precision
            for layer, mode in modes.items():
                layer.training = mode
