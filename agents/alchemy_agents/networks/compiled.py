"""Built-in networks that also run without torch, whose calls cost more than the arithmetic of one row."""

from collections.abc import Callable, Iterable

from torch import nn

from alchemy_agents.networks.contract import Network
from alchemy_env import Game
from alchemy_env.jit.fields import Array


class CompiledNetwork(Network):
    """A user's subclass may change what `encoder` and `forward` do, so these two are never called on one."""

    takes_any_dtype = True

    def on_arrays(self, game: Game) -> Callable[[Array], Array]:
        """What `encoder` does, from int8 to int8."""
        raise NotImplementedError

    def logits_for(self, inputs: Array) -> Array:
        """The logits of `forward` for a single row, on the CPU."""
        raise NotImplementedError


class Views:
    """Layers' weights and biases as arrays that share their memory, and so follow every change."""

    def __init__(self) -> None:
        self._known: tuple[list[int], list[Array]] = [], []

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Views, ()  # copied arrays would share nothing

    def of(self, layers: Iterable[nn.Module]) -> list[Array]:
        tensors = [each for layer in layers for each in layer._parameters.values() if each is not None]
        if (addresses := [each.data_ptr() for each in tensors]) != self._known[0]:
            self._known = addresses, [each.detach().numpy() for each in tensors]
        return self._known[1]
