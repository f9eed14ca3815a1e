"""Duel's value network, and its learning algorithm: TD(λ) in self-play (Sutton, 1988; Tesauro, 1995).

With a search, the targets are minimax values, and positions inside the tree are learnt too: TreeStrap (Veness et al.,
2009).
"""

from collections.abc import Callable, Sequence

import numpy as np
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from alchemy_agents.core.agent import Request
from alchemy_agents.games.duel.engine import HOOKS
from alchemy_agents.games.duel.inputs import INPUTS
from alchemy_agents.games.duel.policy import CardEncoder
from alchemy_agents.learners.trajectories import Played, Trajectories, ValueAlgorithm
from alchemy_agents.networks.contract import Output
from alchemy_agents.networks.nnue import ValueNetwork
from alchemy_agents.search.lookahead import OnePlyAgent, inputs_of, move_scores
from alchemy_agents.search.minimax import search_all
from alchemy_agents.search.nnue import Layers, pack
from alchemy_env import Game
from alchemy_env.errors import InputError, number, whole_number
from alchemy_env.jit.fields import Array

_MOST_POSITIONS, _MOST_TREE_TARGETS = 100_000, 64


class TreeStrap(ValueAlgorithm):
    """It learns values, from -1 to 1. A value is the tanh of the network's score.

    `search` is the budget for a move, and `lessons` the number of TreeStrap targets taken from each tree.
    """

    def __init__(
        self, network: ValueNetwork, game: Game, noise: float = 0.02, search: int = 0, lessons: int = 0
    ) -> None:
        super().__init__()
        self.network, self.noise = network, number("learner_settings.noise", noise, 0, 1)
        self.search = whole_number("learner_settings.search", search, 0, _MOST_POSITIONS)
        self.tree_targets = whole_number("learner_settings.lessons", lessons, 0, _MOST_TREE_TARGETS)
        if lessons and not search:
            raise InputError("learner_settings.lessons come from a search, so set learner_settings.search too")
        self._layers: Layers | None = None

    def act(self, request: Request, rng: np.random.Generator, withheld: Array | None) -> tuple[Array, dict[str, Array]]:
        positions, rows = request.positions, request.rows
        self._layers, notes = self._layers or pack(self.network.arrays()), {}
        if self.search:
            scores, inner, inner_scores, looked_at = search_all(
                HOOKS, self._layers, positions, rows, self.search, self.tree_targets
            )
            inputs = inputs_of(HOOKS, positions, inner.ravel()).reshape(*inner.shape, HOOKS.most_inputs)
            inputs[np.isnan(inner_scores)] = 0
            notes = {"inner_inputs": inputs, "inner_values": np.tanh(np.nan_to_num(inner_scores))}
        else:
            scores, looked_at = move_scores(HOOKS, self._layers, positions, rows), positions.legal[rows]
        self.simulated += int(looked_at.sum())
        values = np.where(scores > -np.inf, np.tanh(scores), -np.inf)
        gumbel = -np.log(rng.standard_exponential(values.shape, np.float32) + 1e-30)
        actions: Array = (values + self.noise * gumbel).argmax(axis=1)
        notes |= {"best": values.max(axis=1), "played": values[np.arange(len(rows)), actions]}
        return actions, notes | {"inputs": inputs_of(HOOKS, positions, positions.get(rows))}

    def trajectories(self, played: Played, rng: np.random.Generator) -> Trajectories:
        """A time limit brings no TD error."""
        notes, seats, self._layers = played.notes, played.seats, None
        self.metrics = {"exploration_cost": float((notes["best"] - notes["played"]).mean())}
        link = np.where(seats[1:] == seats[:-1], 1, -1) * ~played.over
        returns = np.take_along_axis(played.returns, seats[:-1, :, None], axis=2)[..., 0]
        end = np.where(returns == 0, notes["played"], returns)
        own = Trajectories(notes["inputs"], notes["best"], notes["played"], link, end)
        if not self.tree_targets:
            return own
        # A position inside a tree leads nowhere, so its target is just its searched value.
        values = notes["inner_values"].reshape(len(link), -1)
        inner = notes["inner_inputs"].reshape(*values.shape, -1), values, values, np.zeros(values.shape, int), values
        return Trajectories(*(np.concatenate(both, axis=1) for both in zip(own, inner, strict=True)))

    def loss(self, scores: Tensor, targets: Tensor) -> Tensor:
        """Twice the score is the logit of the winning chance."""
        return binary_cross_entropy_with_logits(2 * scores, (1 + targets.clamp(-1, 1)) / 2)


class PositionNetwork(ValueNetwork):
    algorithm = TreeStrap

    def __init__(self, game: Game, hidden: Sequence[int] = (128, 32), muon_on_inputs: bool = False) -> None:
        super().__init__(game, INPUTS.size, hidden)
        self.heads = [self.last] if muon_on_inputs else [self.first, self.last]

    def encoder(self, game: Game) -> Callable[[Tensor], Tensor]:
        return CardEncoder(game)

    def forward(self, encoded: Tensor) -> Output:
        value = self.score(encoded[:, : INPUTS.size]).tanh()
        return Output(encoded.new_zeros((encoded.shape[0], self.actions)), value)

    def agent(self, name: str, game: Game, seed: int) -> OnePlyAgent:
        return OnePlyAgent(name, game, seed, HOOKS, self.arrays())
