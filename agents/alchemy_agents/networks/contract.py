"""What a network may have, and what it returns."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from alchemy_agents.core.agent import Agent
from alchemy_env import Game, InputError
from alchemy_env.errors import shown

_MASKED = -1e8


class Output(NamedTuple):
    """What a network makes of some rows."""

    logits: Tensor  # rows × actions, before masking
    value: Tensor  # rows: the mover's
    state: Any = None  # of a network with memory: a tensor, or a tuple of tensors, with a row for each
    outlook: Tensor | None = None  # rows: the auxiliary outcome head of a network that declares `has_outlook`
    extras: Mapping[str, Tensor] | None = None  # further heads by name, with a row for each, for `PPO.extra_loss`

    def log_probs(self, action_mask: Tensor | None = None) -> Tensor:
        """Rows × actions. An illegal action has a huge negative number, so its probability times that is 0."""
        logits = self.logits if action_mask is None else torch.where(action_mask.bool(), self.logits, _MASKED)
        return logits.log_softmax(dim=1)


class Network(nn.Module):
    """Made from the game; `forward(inputs)` returns an `Output`. All members here are optional.

    A plain `nn.Module` may have the same members, and may return `(logits, value)`.
    """

    heads: list[Any] | None = None  # the output layers, which Muon leaves to Adam
    plays_any_table = False  # its weights fit any cards and number of players
    plays_any_layout = False  # they fit any options, with the cards that they learnt
    takes_any_dtype = False  # `forward` gets its inputs as they are stored, such as int8
    allows_bfloat16 = False
    assisted = False  # it holds a planner or scripted play, which puts its runs on the assisted track

    def encoder(self, game: Any) -> Callable[[Tensor], Tensor]:
        """A function from observations to the inputs of `forward`. It runs once a step, without gradients."""
        raise NotImplementedError

    def initial_state(self, rows: int) -> Any:
        """The memory of seats that have just been dealt in. `forward` then takes a state, and returns the next."""
        raise NotImplementedError

    def critic(self, observation: Tensor, full_state: Tensor) -> Tensor:
        """A value for each row, from the inputs of `forward` and all that is hidden. Only training calls it."""
        raise NotImplementedError

    def agent(self, name: str, game: Game, seed: int) -> Agent:
        """The player of a network that does not play from its logits."""
        raise NotImplementedError


class Traits(NamedTuple):
    """What one network declares."""

    plays_any_table: bool
    plays_any_layout: bool
    takes_any_dtype: bool
    allows_bfloat16: bool
    has_outlook: bool
    assisted: bool
    has_encoder: bool
    has_memory: bool
    has_critic: bool
    has_agent: bool
    heads: list[Any] | None


_FLAGS = Traits._fields[: Traits._fields.index("has_encoder")]
# Each optional method, with its trait and its parameters.
_METHODS = {
    "encoder": ("has_encoder", ("game",)),
    "initial_state": ("has_memory", ("rows",)),
    "critic": ("has_critic", ("observation", "full_state")),
    "agent": ("has_agent", ("name", "game", "seed")),
}


def traits_of(network: nn.Module) -> Traits:
    """The adapter between `Network` and a plain module, whose layers may be called `encoder`, `critic` or `heads`.

    An instance switches off a method of its class by setting that method's trait, such as `has_memory`, to False.
    """
    flags = {name: bool(getattr(network, name, False)) for name in _FLAGS}
    for name, (trait, _) in _METHODS.items():
        flags[trait] = _has_method(network, name) and _fits(network, name) and getattr(network, trait, True)
    heads = getattr(network, "heads", None)
    return Traits(**flags, heads=heads if isinstance(heads, list) else None)


def _has_method(network: nn.Module, name: str) -> bool:
    return inspect.isfunction(found := getattr(type(network), name, None)) and found is not vars(Network)[name]


def _fits(network: nn.Module, name: str) -> bool:
    try:
        inspect.signature(getattr(network, name)).bind(*_METHODS[name][1])
    except TypeError:
        return False
    return True


def misfits(network: nn.Module) -> dict[str, str]:
    """The methods that have the name of one of `Network`'s and other parameters, each with the right ones."""
    return {
        name: ", ".join(parameters)
        for name, (_, parameters) in _METHODS.items()
        if _has_method(network, name) and not _fits(network, name)
    }


def check_members(network: nn.Module, title: str) -> None:
    """Refuse a member of `Network` that has the wrong type or hides a layer, and state that cannot be saved."""
    for name in _FLAGS:
        if not isinstance(flag := getattr(network, name, False), bool):
            raise InputError(f"{title}: {name} must be True or False, not {shown(flag)}")
    for name in (*_METHODS, "heads"):
        if name in dict(network.named_children()) and hasattr(type(network), name):
            raise InputError(f"{title}: its layer {name} is hidden by the class's member {name}; rename the layer")
    for name, kept in network.state_dict().items():
        if not isinstance(kept, Tensor):
            raise InputError(f"{title}: a weights file holds only tensors, and its {name} is none; use a buffer")
    heads, layers = getattr(network, "heads", None), set(network.modules())
    if isinstance(heads, tuple) or (isinstance(heads, list) and not all(each in layers for each in heads)):
        raise InputError(f"{title}: heads must be a list of its own layers, not {shown(heads)}")
