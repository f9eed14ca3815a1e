"""A network at work: from raw observations, through its encoder, to masked probabilities and values."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from alchemy_agents.core.user_code import AgentError, guarding
from alchemy_agents.networks.blueprint import Blueprint
from alchemy_env import Game, InputError
from alchemy_env.core.positions import Positions
from alchemy_env.errors import shown
from alchemy_env.jit.fields import Array

_MASKED = -1e8


class NotFiniteError(AgentError):
    """A network gave NaN or infinity."""


def sample_actions(probabilities: Array, rng: np.random.Generator) -> Array:
    """One draw from each row. An action of probability 0 is never drawn."""
    totals = probabilities.cumsum(axis=1)
    draws = rng.random((len(totals), 1), np.float32) * np.float32(0.999999) * totals[:, -1:]
    return np.asarray((totals > draws).argmax(axis=1))


class Actor(nn.Module):
    """Called with raw observations of its game, it gives logits and values."""

    uses_bfloat16 = False  # set by the trainer; weights stay float32

    def __init__(self, network: nn.Module, blueprint: Blueprint, game: Game | None) -> None:
        super().__init__()
        self.network, self.blueprint, self.game = network, blueprint, game
        self.title = f"the network {blueprint.name}"
        self.has_encoder = hasattr(type(network), "encoder")  # a layer called `encoder` is no method
        # Then its values have two columns: the critic's, for a shaped reward, and the expected result of the game.
        self.has_outlook = getattr(network, "has_outlook", False)
        self._encoders: dict[str, Callable[[Tensor], Tensor]] = {}
        if self.has_encoder:
            self._encoder(game)  # now, or tracing the first call would record how it is made
        self.eval()

    @classmethod
    def build(cls, blueprint: Blueprint, game: Game, seed: int = 0) -> "Actor":
        return cls(blueprint.build(game, seed), blueprint, game)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_encoders": {}}

    @property
    def device(self) -> torch.device:
        return next((each.device for each in self.network.parameters()), torch.device("cpu"))

    def _encoder(self, game: Game | None) -> Callable[[Tensor], Tensor]:
        if (key := repr(game)) not in self._encoders:
            with guarding(f"the encoder of {self.title}"):
                self._encoders[key] = self.network.encoder(game)  # type: ignore[operator]
        return self._encoders[key]

    def encode(self, observations: Array | Tensor, game: Game | None = None) -> Tensor:
        """What the network reads for these observations. Without an encoder, they stay as they are."""
        inputs = observations if isinstance(observations, Tensor) else torch.from_numpy(observations)
        if not self.has_encoder:
            return inputs
        with guarding(f"the encoder of {self.title}"), torch.no_grad():
            encoded = self._encoder(game or self.game)(inputs.float())
        if not isinstance(encoded, Tensor) or encoded.dim() == 0:
            raise InputError(f"the encoder of {self.title} must return a tensor with a row for each observation")
        return encoded

    def encode_rows(self, observations: Array, positions: Positions, rows: Array) -> Tensor:
        """Like `encode`, for games that may differ in cards or options. Only that is read from `positions`."""
        if not self.has_encoder or len(positions.games) == 1:
            return self.encode(observations, positions.game)
        setups = positions.states["setup"][rows]
        pieces = [self.encode(observations[setups == each], positions.games[each]) for each in np.unique(setups)]
        return torch.cat(pieces)[torch.from_numpy(setups.argsort(kind="stable").argsort())]

    def run(self, encoded: Tensor, *more: Tensor) -> tuple[Tensor, Tensor]:
        """Logits and values."""
        inputs = encoded if getattr(self.network, "takes_any_dtype", False) else encoded.float()
        with guarding(self.title), torch.autocast(inputs.device.type, torch.bfloat16, enabled=self.uses_bfloat16):
            logits, values = self.network(inputs, *more)
        return logits.float(), values.float()

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        logits, values = self.run(self.encode(observations))
        return logits, values[:, 0] if self.has_outlook else values

    def score(self, encoded: Tensor, masks: Tensor | None = None, *more: Tensor) -> tuple[Tensor, Tensor]:
        """The log-probability of every action, and the values."""
        logits, values = self.run(encoded, *more)
        return (logits if masks is None else torch.where(masks.bool(), logits, _MASKED)).log_softmax(dim=1), values

    def assess(self, observations: Tensor, masks: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """`score` from raw observations, with the critic's values alone."""
        log_probs, values = self.score(self.encode(observations), masks)
        return log_probs, values[:, 0] if self.has_outlook else values

    def predict(self, encoded: Tensor, masks: Array, *more: Array) -> tuple[Array, Array]:
        """Probabilities and values as NumPy arrays, without gradients."""
        with torch.inference_mode():
            device = self.device
            log_probs, values = self.score(*(torch.as_tensor(each, device=device) for each in (encoded, masks, *more)))
            if not (log_probs[:, 0].sum() + values.sum()).isfinite():  # softmax spreads a NaN over its whole row
                raise NotFiniteError(f"{self.title} gave NaN or infinity")
            return log_probs.softmax(dim=1).cpu().numpy(), values.cpu().numpy()

    def check(self, game: Game) -> None:
        """Refuse a network whose outputs have the wrong type or shape. Two sizes tell rows from columns."""
        for count in (1, 3):
            positions, rows = Positions([game], count), np.arange(count)
            positions.deal(rows, rows)
            encoded = self.encode(positions.observe(rows), game)
            if len(encoded) != count:
                raise InputError(f"the encoder of {self.title} must return {count} rows here, not {len(encoded)}")
            given = f"given float32 inputs of shape {tuple(encoded.shape)}"
            with guarding(f"{self.title}, {given},"), torch.no_grad():
                outputs = self.network(encoded.float().to(self.device))
            expected = [(count, len(game.moves)), (count, 2) if self.has_outlook else (count,)]
            found = [_describe(each) for each in outputs] if isinstance(outputs, tuple | list) else _describe(outputs)
            if found != expected:
                raise InputError(
                    f"{self.title}, {given}, must return two float tensors: logits of shape {expected[0]} "
                    f"(rows, actions) and values of shape {expected[1]}; it returned {found}"
                )


def _describe(output: object) -> object:
    if not isinstance(output, Tensor):
        return shown(type(output).__name__)
    return tuple(output.shape) if output.is_floating_point() else str(output.dtype)
