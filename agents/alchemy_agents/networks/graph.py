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

import torch
from torch import Tensor, nn

from alchemy_agents.core.user_code import FAILURES
from alchemy_agents.networks.actor import Actor
from alchemy_agents.networks.blueprint import Blueprint
from alchemy_agents.networks.contract import Output
from alchemy_agents.networks.probe import Probe
from alchemy_agents.networks.seeding import seeded
from alchemy_env import Game

_ON_TENSORS = """
abs add addmm alias amax amin arange argmax avg_pool1d batch_norm bmm cat chunk clamp clamp_max clamp_min clone concat
contiguous conv1d conv2d cos cumsum detach div dropout einsum elu embedding eq exp expand expand_as flatten full
full_like gather ge gelu group_norm gru_cell gt hardtanh index index_select layer_norm le leaky_relu lerp
lift_fresh_copy linalg_vector_norm linear log log1p log_softmax lstm_cell lt masked_fill matmul max max_pool1d maximum
mean min minimum mish mm mul narrow ne neg new_full new_ones new_zeros one_hot ones ones_like permute pow reciprocal
relu repeat reshape rms_norm rnn_relu_cell rnn_tanh_cell rsqrt rsub scaled_dot_product_attention scatter select selu
sigmoid sign silu sin slice softmax softplus split split_with_sizes sqrt square squeeze stack sub sum sym_size t tanh
to transpose type_as unbind unflatten unsqueeze view view_as where zeros zeros_like _weight_norm dot mv vdot
addcmul pad
""".split()  # noqa: SIM905
_ON_NUMBERS = {each.__name__: each for each in (operator.getitem, operator.add, operator.mul, operator.floordiv)}
_MOST_CONSTANTS = 100_000


class Graph(nn.Module):
    """Plays from raw observations as the network did that `record` was given."""

    def __init__(self, graph: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        self._graph, self.has_outlook = graph, graph["has_outlook"]
        self._constants = {name: torch.tensor(data, dtype=_read(kind, {})) for name, data, kind in graph["constants"]}
        self._tensors = dict(tensors)

    def state_dict(self, **_: Any) -> dict[str, Any]:  # type: ignore[override]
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
        output = self.actor.run(self.actor.encode(observations), None, *state)
        return output.logits, output.value, output.state, output.outlook


def record(actor: Actor, game: Game, probe: Probe, earlier: dict[str, Any] | None) -> dict[str, Any] | None:
    """The graph of a network on the CPU; None if it does more than a graph can hold. An `earlier` one may still do."""

    def holds(graph: dict[str, Any]) -> bool:
        return probe.holds_for(actor_from(graph, actor.network.state_dict(), actor.blueprint, game), game)

    if actor.traits.has_agent:
        return None
    # Exporting patches the whole process, so it must not overlap with another thread's.
    with seeded(0), warnings.catch_warnings(action="ignore"), torch.no_grad():
        quiet = logging.root.manager.disable
        logging.disable()  # torch explains at length what it cannot export
        try:
            if earlier is not None and holds(earlier):
                return earlier
            graph = _exported(actor, torch.from_numpy(probe.observations).float())
            return graph if holds(graph) else None
        except FAILURES:
            return None
        finally:
            logging.disable(quiet)


def _exported(actor: Actor, observations: Tensor) -> dict[str, Any]:
    state = [actor.initial_state(len(observations)).clone()] if actor.traits.has_memory else []
    inputs = observations, *state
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
