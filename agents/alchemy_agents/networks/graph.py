"""A network as plain data, for a class that another program cannot import, such as one from a notebook.

It is a list of tensor operations from a fixed set. Nothing in it names a module, so opening it runs no foreign code.
"""

import logging
import math
import operator
import warnings
from collections.abc import Mapping
from functools import reduce
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from alchemy_agents.core.user_code import FAILURES
from alchemy_agents.networks.actor import Actor, at_rest
from alchemy_agents.networks.blueprint import Blueprint
from alchemy_agents.networks.contract import Output
from alchemy_env import Batch, Game, sample_legal

_ON_TENSORS = """
abs add addmm alias amax amin arange argmax avg_pool1d batch_norm bmm cat chunk clamp clamp_max clamp_min clone concat
contiguous conv1d conv2d cos cumsum detach div dropout einsum elu embedding eq exp expand expand_as flatten full
full_like gather ge gelu group_norm gru_cell gt hardtanh index index_select layer_norm le leaky_relu lerp
lift_fresh_copy linalg_vector_norm linear log log1p log_softmax lstm_cell lt masked_fill matmul max max_pool1d maximum
mean min minimum mish mm mul narrow ne neg new_full new_ones new_zeros one_hot ones ones_like permute pow reciprocal
relu repeat reshape rms_norm rnn_relu_cell rnn_tanh_cell rsqrt rsub scaled_dot_product_attention scatter select selu
sigmoid sign silu sin slice softmax softplus split split_with_sizes sqrt square squeeze stack sub sum sym_size t tanh
to transpose type_as unbind unflatten unsqueeze view view_as where zeros zeros_like
""".split()  # noqa: SIM905
_ON_NUMBERS = {each.__name__: each for each in (operator.getitem, operator.add, operator.mul, operator.floordiv)}
_MOST_CONSTANTS = 100_000
# Exporting takes a second, and a run saves often.
_latest: WeakKeyDictionary[Actor, dict[str, Any]] = WeakKeyDictionary()


class Graph(nn.Module):
    """Plays from raw observations as the network did that `record` was given."""

    def __init__(self, graph: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        self._graph, self.has_outlook = graph, graph["has_outlook"]
        self._constants = {name: torch.tensor(data, dtype=_read(kind, {})) for name, data, kind in graph["constants"]}
        self._tensors = dict(tensors)

    def state_dict(self) -> dict[str, Any]:  # type: ignore[override]
        return self._tensors

    def forward(self, *inputs: Tensor) -> Output:
        values: dict[str, Any] = {name: self._tensors[key] for name, key in self._graph["weights"].items()}
        values |= self._constants | dict(zip(self._graph["inputs"], inputs, strict=True))
        for name, operation, arguments, keywords in self._graph["nodes"]:
            named = {key: _read(each, values) for key, each in keywords.items()}
            values[name] = _function(operation)(*_read(arguments, values), **named)
        return Output(*_read(self._graph["outputs"], values))


class RememberingGraph(Graph):
    def initial_state(self, rows: int) -> Tensor:
        return torch.tensor(self._graph["initial_state"]).expand(rows, -1)


def actor_from(graph: Mapping[str, Any], tensors: Mapping[str, Tensor], blueprint: Blueprint, game: Game) -> Actor:
    return Actor((RememberingGraph if "initial_state" in graph else Graph)(graph, tensors), blueprint, game)


def _function(operation: str) -> Any:
    if operation in _ON_NUMBERS:
        return _ON_NUMBERS[operation]
    library, name, overload = operation.split(".")
    if library != "aten" or name.removesuffix("_") not in _ON_TENSORS or overload.startswith("_"):
        raise ValueError(f"it uses {operation}")
    return reduce(getattr, (name, overload), torch.ops.aten)


def _read(data: Any, values: Mapping[str, Any]) -> Any:
    match data:
        case list():
            return [_read(each, values) for each in data]
        case {"node": name}:
            return values[name]
        case {"float": text}:
            return float(text)
        case {"torch": name} if isinstance(
            found := vars(torch)[name], torch.dtype | torch.layout | torch.memory_format
        ):
            return found
    return data


def _written(value: Any) -> Any:
    match value:
        case list() | tuple():
            return [_written(each) for each in value]
        case torch.fx.Node():
            return {"node": value.name}
        case torch.dtype() | torch.layout() | torch.memory_format():
            return {"torch": str(value).removeprefix("torch.")}
        case torch.device():
            return "cpu"
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case None | int() | float() | str():
            return value
    raise ValueError(f"it uses {value}")


class _Whole(nn.Module):
    def __init__(self, actor: Actor) -> None:
        super().__init__()
        self.actor = actor

    def forward(self, observations: Tensor, *state: Tensor) -> tuple[Any, ...]:
        return tuple(self.actor.run(self.actor.encode(observations), None, *state))


def record(actor: Actor, game: Game) -> dict[str, Any] | None:
    """The graph of a network; None if it does more than a graph can hold."""

    def holds(graph: dict[str, Any] | None) -> bool:
        tensors = actor.network.state_dict()
        return graph is not None and plays_alike(plain, actor_from(graph, tensors, actor.blueprint, game), game)

    quiet = logging.root.manager.disable
    logging.disable()  # torch explains at length what it cannot export
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad(), at_rest(actor.network):
            plain = Actor(actor.network, actor.blueprint, game)  # in float32, whatever the training's precision
            if not holds(_latest.get(actor)):
                _latest[actor] = _exported(plain, game)
            return _latest[actor] if holds(_latest[actor]) and not actor.traits.has_agent else None
    except FAILURES:
        return None
    finally:
        logging.disable(quiet)


def _exported(actor: Actor, game: Game) -> dict[str, Any]:
    state = [actor.initial_state(5).clone()] if actor.traits.has_memory else []
    inputs = _sample(game)[:5], *state
    sizes: Any = torch.export.ShapesCollection()
    for each in inputs:
        sizes[each] = {0: torch.export.Dim.AUTO}
    program = torch.export.export(_Whole(actor), inputs, dynamic_shapes=sizes)
    graph: dict[str, Any] = {"inputs": [], "weights": {}, "constants": [], "nodes": []}
    graph |= {"has_outlook": actor.traits.has_outlook} | ({"initial_state": state[0][:1].tolist()} if state else {})
    for spec in program.graph_signature.input_specs:
        if spec.target is None:
            graph["inputs"].append(spec.arg.name)
        elif spec.target not in program.constants:
            graph["weights"][spec.arg.name] = spec.target.removeprefix("actor.network.")
        elif (constant := program.constants[spec.target]).numel() <= _MOST_CONSTANTS:
            graph["constants"].append([spec.arg.name, constant.tolist(), _written(constant.dtype)])
    for node in program.graph.nodes:
        if node.op == "output":
            graph["outputs"] = _written(node.args[0])
        elif node.op == "call_function" and "assert" not in str(node.target):
            operation = node.target.__name__ if node.target in _ON_NUMBERS.values() else str(node.target)
            keywords = {key: _written(each) for key, each in node.kwargs.items()}
            graph["nodes"].append([node.name, operation, _written(node.args), keywords])
    return graph


def _sample(game: Game) -> Tensor:
    games, rng = Batch(game, 8), np.random.default_rng(0)
    steps = [games.reset(seed=0)]
    for _ in range(40):
        steps.append(games.step(sample_legal(steps[-1].action_mask, rng)))
    return torch.from_numpy(np.concatenate([step.observation for step in steps[::-8]])).float()


@torch.no_grad()
def plays_alike(one: Actor, other: Actor, game: Game) -> bool:
    """Whether two networks agree on positions from random play, on one row, on many, and on what they recall."""

    def outputs(actor: Actor) -> list[Tensor]:
        encoded = actor.encode(sample, game)
        first = actor.run(encoded)
        found = *first, *actor.run(encoded[:1]), *actor.run(encoded.flip(0), state=first.state)
        return [each for each in found if each is not None]

    sample = _sample(game)
    return all(torch.allclose(*pair, 1e-4, 1e-4) for pair in zip(outputs(one), outputs(other), strict=True))
