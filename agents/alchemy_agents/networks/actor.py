"""A network at work: from raw observations, through its encoder, to masked probabilities and values."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, TypeVar
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from alchemy_agents.core.user_code import AgentError, guarding
from alchemy_agents.networks.blueprint import Blueprint
from alchemy_agents.networks.contract import Output, misfits, traits_of
from alchemy_agents.networks.probabilities import masked_softmax
from alchemy_env import Game, InputError
from alchemy_env.core.positions import Positions
from alchemy_env.errors import shown
from alchemy_env.jit.fields import Array

Module = TypeVar("Module", bound=nn.Module)


class NotFiniteError(AgentError):
    """A network gave NaN or infinity."""


@contextmanager
def at_rest(network: nn.Module) -> Iterator[None]:
    """Hold a network on the CPU and in evaluation mode, and then leave it as it was."""
    modes = {layer: layer.training for layer in network.modules()}
    device = next((each.device for each in network.parameters()), "cpu")
    try:
        network.cpu().eval()
        yield
    finally:
        network.to(device)
        for layer, mode in modes.items():
            layer.training = mode


def copy_of(module: Module) -> Module:
    """`deepcopy`, which alone refuses the results that a layer keeps from its last pass, as `weight_norm`'s do."""
    kept = tree_leaves([vars(layer) for layer in module.modules()])
    results = [each for each in kept if isinstance(each, Tensor) and not each.is_leaf]
    return copy.deepcopy(module, {id(each): each.detach().clone() for each in results})


class Prediction(NamedTuple):
    """An `Output` as NumPy arrays, with the mask applied."""

    probabilities: Array
    value: Array
    state: Any
    outlook: Any


class Actor(nn.Module):
    """Called with raw observations of its game, it gives logits and values.

    A network's memory passes through it as one tensor of rows × numbers, whatever shapes the network gives it.
    """

    verified_by: str | None = None  # a checksum of the stored outputs, if it gave them on loading
    uses_bfloat16 = False  # set by the trainer; weights stay float32
    is_learning = False  # likewise. A stored agent keeps torch's rounding, so that it plays as it did

    def __init__(self, network: nn.Module, blueprint: Blueprint, game: Game | None) -> None:
        super().__init__()
        self.network, self.blueprint, self.game = network, blueprint, game
        self.title, self.traits = f"the network {blueprint.name}", traits_of(network)
        self._parameter_list = list(network.parameters())  # walking the layers for each decision would be slow
        self._encoders: dict[str, Callable[[Tensor], Tensor]] = {}
        if self.traits.has_encoder:
            self._encoder(game)  # now, or exporting the first call would record how it is made
        self.eval()
        if self.traits.has_memory:
            with torch.no_grad():
                form = self._initial_state(1)
                self._state_form = form.clone() if isinstance(form, Tensor) else [each.clone() for each in form]

    @classmethod
    def build(cls, blueprint: Blueprint, game: Game, seed: int = 0) -> "Actor":
        return cls(blueprint.build(game, seed), blueprint, game)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_encoders": {}}

    @property
    def device(self) -> torch.device:
        return self._parameter_list[0].device if self._parameter_list else torch.device("cpu")

    def _encoder(self, game: Game | None) -> Callable[[Tensor], Tensor]:
        if (key := repr(game)) not in self._encoders:
            with guarding(f"the encoder of {self.title}"):
                self._encoders[key] = self.network.encoder(game)  # type: ignore[operator]
        return self._encoders[key]

    def encode(self, observations: Array | Tensor, game: Game | None = None) -> Tensor:
        """What the network reads for these observations. Without an encoder, they stay as they are.

        An encoder may have a method `on_arrays`, which does the same from int8 arrays to arrays, and is quicker.
        """
        if not self.traits.has_encoder:
            return observations if isinstance(observations, Tensor) else torch.from_numpy(observations)
        encoder: Any = self._encoder(game or self.game)
        if isinstance(observations, Tensor):
            return self._encode_tensor(encoder, observations)
        if observations.dtype == np.int8 and hasattr(encoder, "on_arrays"):
            return torch.from_numpy(encoder.on_arrays(observations))
        return self._encode_tensor(encoder, torch.from_numpy(observations)).cpu()

    def _encode_tensor(self, encoder: Callable[[Tensor], Tensor], observations: Tensor) -> Tensor:
        with guarding(f"the encoder of {self.title}"), torch.no_grad():
            try:
                encoded = encoder(observations.float().cpu())
            except RuntimeError:
                if self.device.type == "cpu":
                    raise
                # It uses the network's buffers, which have moved with the network.
                encoded = encoder(observations.float().to(self.device))
        if not isinstance(encoded, Tensor) or encoded.dim() == 0:
            raise InputError(f"the encoder of {self.title} must return a tensor with a row for each observation")
        return encoded

    def encode_rows(self, observations: Array, positions: Positions, rows: Array) -> Tensor:
        """Like `encode`, for games that may differ in cards or options. Only that is read from `positions`."""
        return self.encode_variants(observations, positions.games, positions.states["setup"][rows])

    def encode_variants(self, observations: Array, games: Sequence[Game], setups: Array) -> Tensor:
        """Games whose encoders are equal are encoded in one call."""
        if not self.traits.has_encoder or all(self._encoder(each) == self._encoder(games[0]) for each in games[1:]):
            return self.encode(observations, games[0])
        pieces = [self.encode(observations[setups == each], games[each]) for each in np.unique(setups)]
        return torch.cat(pieces).index_select(0, torch.from_numpy(setups.argsort(kind="stable").argsort()))

    def _initial_state(self, rows: int) -> Any:
        with guarding(f"initial_state of {self.title}"):
            state = self.network.initial_state(rows)  # type: ignore[operator]
        if not all(_has_rows(each, rows) for each in _parts(state)):
            raise InputError(f"initial_state({rows}) of {self.title} must return tensors whose first size is {rows}")
        return state

    def initial_state(self, rows: int) -> Tensor:
        return _packed(self._initial_state(rows)).to(self.device)

    def _call(self, encoded: Tensor, conditioning: Tensor | None, state: Tensor | None) -> Any:
        more: list[Any] = [] if conditioning is None else [conditioning]
        if self.traits.has_memory:
            more.insert(0, self._unpacked(self.initial_state(len(encoded)) if state is None else state))
        return self.network(encoded if self.traits.takes_any_dtype else encoded.float(), *more)

    def _unpacked(self, state: Tensor) -> Tensor | tuple[Tensor, ...]:
        forms = _parts(self._state_form)
        pieces = zip(state.split([form.numel() for form in forms], dim=1), forms, strict=True)
        parts = tuple(piece.reshape(-1, *form.shape[1:]).to(form.dtype) for piece, form in pieces)
        return parts[0] if isinstance(self._state_form, Tensor) else parts

    def run(self, encoded: Tensor, conditioning: Tensor | None = None, state: Tensor | None = None) -> Output:
        """The network's output in float32. Without `state`, a network with memory starts afresh.

        `conditioning` is a last argument for the network's `forward`, with a row for each input.
        """
        with guarding(self.title):
            if self.uses_bfloat16:
                with torch.autocast(encoded.device.type, torch.bfloat16):
                    output = Output(*self._call(encoded, conditioning, state))
            else:
                output = Output(*self._call(encoded, conditioning, state))
            return Output(
                output.logits.float(),
                output.value.float(),
                None if output.state is None else _packed(output.state),
                None if output.outlook is None else output.outlook.float(),
                None if output.extras is None else {name: head.float() for name, head in output.extras.items()},
            )

    def critic(self, encoded: Tensor, full_state: Tensor) -> Tensor:
        inputs = encoded if self.traits.takes_any_dtype else encoded.float()
        with guarding(f"the critic of {self.title}"):
            values: Tensor = self.network.critic(inputs, full_state.float())  # type: ignore[operator]
        return values

    def _from_observations(self, observations: Array | Tensor) -> Output:
        if self.traits.has_memory:
            raise InputError(f"{self.title} has memory, so an observation alone does not give its output")
        return self.run(self.encode(observations).to(self.device))

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        return self._from_observations(observations)[:2]

    def assess(self, observations: Array | Tensor, masks: Array | Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The log-probability of every action, and the values, from raw observations."""
        output = self._from_observations(observations)
        return output.log_probs(None if masks is None else torch.as_tensor(masks, device=self.device)), output.value

    @torch.no_grad()  # not inference mode, whose tensors a network could not cache for the update
    def predict(self, encoded: Tensor | Array, masks: Array, conditioning: Any = None, state: Any = None) -> Prediction:
        """`run` for play: without gradients, and in evaluation mode."""
        if self.training:
            with self.evaluating():
                return self.predict(encoded, masks, conditioning, state)
        device = self.device
        output = self.run(
            torch.as_tensor(encoded, device=device),
            None if conditioning is None else torch.as_tensor(conditioning, device=device),
            None if state is None else torch.as_tensor(state, device=device),
        )
        if self.is_learning:
            probabilities, witnesses, _ = masked_softmax(output.logits.cpu().numpy(), np.asarray(masks))
        else:
            probabilities = output.log_probs(torch.as_tensor(masks, device=device)).softmax(dim=1).cpu().numpy()
            witnesses = probabilities[:, 0]  # softmax spreads a NaN over its row
        value = output.value.cpu().numpy()
        if not math.isfinite(np.vdot(witnesses, value)):
            raise NotFiniteError(f"{self.title} gave NaN or infinity")
        return Prediction(
            probabilities,
            value,
            None if output.state is None else output.state.cpu().numpy(),
            None if output.outlook is None else output.outlook.cpu().numpy(),
        )

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Evaluation mode for a while, even in the middle of an update."""
        was_training = self.training
        self.eval()
        try:
            yield
        finally:
            self.train(was_training)

    def check(self, game: Game) -> None:
        """Refuse a network whose methods have the wrong parameters, or whose outputs have the wrong type or shape."""
        wrong = misfits(self.network)
        with ExitStack() as stack:
            watched = {
                name: stack.enter_context(patch.object(self.network, name, wraps=getattr(self.network, name)))
                for name in wrong
            }
            for count in (1, 3):  # two sizes tell rows from columns
                self._check_rows(game, count)
        for name, parameters in wrong.items():
            if not watched[name].called:  # or else it is a helper of `forward` that happens to have the name
                raise InputError(f"{self.title}: write its {name} as def {name}(self, {parameters}), or rename it")

    def _check_rows(self, game: Game, count: int) -> None:
        positions, rows = Positions([game], count), np.arange(count)
        positions.deal(rows, rows)
        encoded = self.encode(positions.observe(rows), game).to(self.device)
        if len(encoded) != count:
            raise InputError(f"the encoder of {self.title} must return {count} rows here, not {len(encoded)}")
        given = f"{self.title}, given float32 inputs of shape {tuple(encoded.shape)}"
        given += " and a state," if self.traits.has_memory else ","
        with guarding(given), torch.no_grad():
            self._check_output(self._call(encoded.float(), None, None), given, count, len(game.moves))
            if self.traits.has_critic:
                full_state = torch.from_numpy(positions.reveal()).to(self.device)
                if (found := _describe(self.critic(encoded, full_state))) != (count,):
                    raise InputError(f"the critic of {given} must return values of shape {(count,)}, not {found}")

    def _check_output(self, returned: Any, given: str, rows: int, actions: int) -> None:
        expected: dict[str, object] = {"logits": (rows, actions), "values": (rows,)}
        if self.traits.has_memory:
            expected["a state"] = _describe(self._initial_state(rows))
        if self.traits.has_outlook:
            expected["an outlook"] = (rows,)
            if not isinstance(returned, Output):
                raise InputError(f"{given} has an outlook, so it must return Output(logits, value, outlook=...)")
        if isinstance(returned, Output):
            extras = {} if returned.extras is None else returned.extras
            if not isinstance(extras, dict) or not all(_has_rows(head, rows) for head in extras.values()):
                raise InputError(f"{given} must return its extras as a dict of tensors with {rows} rows")
            returned = [each for each in returned[:4] if each is not None]
        if (found := _describe(returned)) != list(expected.values()):
            wanted = ", ".join(f"{name} of shape {shape}" for name, shape in expected.items())
            has_more = isinstance(found, list) and len(found) > len(expected)
            hint = ". A state needs initial_state(self, rows), and an outlook has_outlook = True" * has_more
            raise InputError(f"{given} must return float tensors: {wanted}; it returned {found}{hint}")


def _has_rows(tensor: object, rows: int) -> bool:
    return isinstance(tensor, Tensor) and tensor.shape[:1] == (rows,)


def _parts(state: Any) -> tuple[Any, ...]:
    return tuple(state) if isinstance(state, tuple | list) else (state,)


def _packed(state: Any) -> Tensor:
    return torch.cat([each.unsqueeze(-1).flatten(1).float() for each in _parts(state)], dim=1)


def _describe(output: object) -> object:
    if isinstance(output, tuple | list):
        return [_describe(each) for each in output]
    if not isinstance(output, Tensor):
        return shown(type(output).__name__)
    return tuple(output.shape) if output.is_floating_point() else str(output.dtype)
