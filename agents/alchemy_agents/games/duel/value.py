"""Duel's value network, and how it is taught: in self-play, by the best move plus noise."""

from collections.abc import Callable, Sequence

import numpy as np
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from alchemy_agents.core.agent import Request
from alchemy_agents.games.duel.inputs import INPUTS
from alchemy_agents.games.duel.insight import INSIGHT
from alchemy_agents.games.duel.networks import CardEncoder
from alchemy_agents.networks.contract import Output
from alchemy_agents.networks.value import Coach, Course, Judging, Played
from alchemy_agents.search.insight import InsightAgent, inputs_of, move_scores
from alchemy_agents.search.sparse import Layers, pack
from alchemy_env import Game
from alchemy_env.errors import number
from alchemy_env.jit.fields import Array


class DuelCoach(Coach):
    """It learns values, from -1 to 1. A value is the tanh of the network's score."""

    def __init__(self, network: Judging, game: Game, noise: float = 0.02) -> None:
        super().__init__()
        self.network, self.noise = network, number("learner_settings.noise", noise, 0, 1)
        self._layers: Layers | None = None

    def act(self, request: Request, rng: np.random.Generator) -> tuple[Array, dict[str, Array]]:
        positions, rows = request.positions, request.rows
        self._layers, legal = self._layers or pack(self.network.arrays()), positions.legal[rows]
        values = np.where(legal, np.tanh(move_scores(INSIGHT, self._layers, positions, rows)), -np.inf)
        gumbel = -np.log(rng.standard_exponential(values.shape, np.float32) + 1e-30)
        actions: Array = (values + self.noise * gumbel).argmax(axis=1)
        self.simulated += int(np.count_nonzero(legal))
        played = values[np.arange(len(rows)), actions]
        return actions, {"inputs": inputs_of(INSIGHT, positions, rows), "best": values.max(axis=1), "played": played}

    def course(self, played: Played, rng: np.random.Generator) -> Course:
        """A time limit brings no surprise."""
        notes, seats, self._layers = played.notes, played.seats, None
        self.figures = {"exploration_cost": float((notes["best"] - notes["played"]).mean())}
        link = np.where(seats[1:] == seats[:-1], 1, -1) * ~played.over
        returns = np.take_along_axis(played.returns, seats[:-1, :, None], axis=2)[..., 0]
        end = np.where(returns == 0, notes["played"], returns)
        return Course(notes["inputs"], notes["best"], notes["played"], link, end)

    def loss(self, scores: Tensor, targets: Tensor) -> Tensor:
        """Twice the score is the logit of the winning chance."""
        return binary_cross_entropy_with_logits(2 * scores, (1 + targets.clamp(-1, 1)) / 2)


class ValueNetwork(Judging):
    coach = DuelCoach

    def __init__(self, game: Game, hidden: Sequence[int] = (128, 32)) -> None:
        super().__init__(game, INPUTS.size, hidden)
        self.heads = [self.first, self.last]  # left to Adam: the first layer is a table of embeddings

    def encoder(self, game: Game) -> Callable[[Tensor], Tensor]:
        return CardEncoder(game)

    def forward(self, encoded: Tensor) -> Output:
        return Output(encoded.new_zeros((encoded.shape[0], self.actions)), self.score(encoded[:, : INPUTS.size]).tanh())

    def agent(self, name: str, game: Game, seed: int) -> InsightAgent:
        return InsightAgent(name, game, seed, INSIGHT, self.arrays())
