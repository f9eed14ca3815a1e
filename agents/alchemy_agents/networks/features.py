"""What the games' default networks share: optional memory, an optional central critic, and room for more heads."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from alchemy_agents.networks.contract import Network
from alchemy_env.core.game import Game
from alchemy_env.errors import InputError, shown

# Calls a function of a step's number and its rows' states for each step in turn, and joins the states that it returns.
Scan = Callable[[Callable[[int, Tensor], Tensor]], Tensor]


class ScaledLinear(nn.Linear):
    """A first layer that divides each input by its typical size."""

    scale: Tensor

    def __init__(self, units: Tensor, outputs: int) -> None:
        super().__init__(len(units), outputs)
        self.register_buffer("scale", 1 / units.float())

    def forward(self, input: Tensor) -> Tensor:
        # Scaling the weights is the same as scaling the inputs, so scale whichever are fewer.
        is_exported = torch.jit.is_tracing() or torch.compiler.is_compiling()  # type: ignore[attr-defined, no-untyped-call]
        if not is_exported and input.numel() < self.weight.numel():
            return super().forward(input * self.scale)
        return nn.functional.linear(input, self.weight * self.scale, self.bias)


class FeatureNetwork(Network):
    """A network whose heads all read `width` features.

    `memory` adds a GRU (Cho et al., 2014) to the features. `critic` adds a value for training that also reads the full
    state, as in MAPPO (Yu et al., 2022). A subclass's `forward` calls `features`, `remember` and `extras` in turn.
    """

    _unrolling: tuple[Scan, int] | None = None

    def __init__(self, game: Game, width: int, memory: bool = False, critic: bool = False) -> None:
        super().__init__()
        for name, flag in {"memory": memory, "critic": critic}.items():
            if not isinstance(flag, bool):
                raise InputError(f"network_settings.{name} must be true or false, not {shown(flag)}")
        self.width, self.has_memory, self.has_critic = width, memory, critic
        self.heads: list[nn.Module] = []
        if memory:
            self.gru = nn.GRUCell(width, width)
            # It starts at zero, so that learning begins as it would without memory.
            self.gru_gain = nn.Parameter(torch.zeros(width))
        if critic:
            self.plays_any_table = self.plays_any_layout = False  # the size of the full state depends on both
            self.read_full_state = ScaledLinear(torch.tensor(game.full_state.per_entry("unit")), width)
            self.central_value = nn.Linear(2 * width, 1)
            self.heads.append(self.central_value)

    def features(self, inputs: Tensor) -> Tensor:
        """Rows × `width`, from the inputs of `forward`."""
        raise NotImplementedError

    def extras(self, features: Tensor) -> dict[str, Tensor]:
        """Further heads' outputs by name, which `forward` returns as `Output.extras`."""
        return {}

    def initial_state(self, rows: int) -> Tensor:
        return torch.zeros(rows, self.width)

    def remember(self, features: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """The features with what the GRU recalls, and its next state. Without memory they stay as they are."""
        if not self.has_memory:
            return features, None
        if self._unrolling is None:
            state = self.gru(features.float(), state)
        else:
            scan, steps = self._unrolling
            by_step = features.float().chunk(steps)
            state = scan(lambda step, earlier: self.gru(by_step[step], earlier))
        return features + self.gru_gain * state, state

    @property
    def can_unroll(self) -> bool:
        """Whether only the GRU reads the state. A subclass with its own `forward` may read it anywhere."""
        methods = type(self).forward, type(self).remember, type(self).initial_state
        return all(each.__module__.startswith("alchemy_agents.") for each in methods)

    @contextmanager
    def unrolling(self, scan: Scan, steps: int) -> Iterator[None]:
        """Let `forward` take the rows of all steps at once. That is several times faster than a call for each step."""
        self._unrolling = scan, steps
        try:
            yield
        finally:
            self._unrolling = None

    def critic(self, observation: Tensor, full_state: Tensor) -> Tensor:
        both = torch.cat([self.features(observation), self.read_full_state(full_state).relu()], dim=1)
        values: Tensor = self.central_value(both)
        return values[:, 0]
