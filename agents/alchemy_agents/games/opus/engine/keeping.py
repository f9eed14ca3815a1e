"""How long rivals keep scarce cards, counted in the games at the table. Practice then plays by those rates."""

import numpy as np

from alchemy_agents.core.agent import Request
from alchemy_agents.games.opus.engine.holdings import HAND, PLENTY, SCARCITY, SHAPE, TABLE
from alchemy_env.core.positions import Positions
from alchemy_env.jit.fields import NOBODY, Array


class Keeping:
    """Until it has watched any games, kept cards come back with the chance `release` a round, and get no scarcer."""

    def __init__(self, deck_size: int, release: float) -> None:
        self._deck_size, self._release = deck_size, release
        # By a card's scarcity: the rounds that it lasted and the times that it fell; then those rounds times the
        # copies that could still be drawn, and the times that it rose.
        self._tally = np.zeros((4, PLENTY + 1))
        self._latest: dict[Positions, tuple[Array, Array, Array]] = {}  # by game and seat: its id, turn and holding

    def rates(self) -> tuple[Array, Array]:
        """By scarcity, the chance in a round that it falls, and that it rises for each copy that could be drawn."""
        rounds, fell, drawable, rose = self._tally
        falls = self._release + (fell - self._release * rounds) / (rounds + self._deck_size)
        return falls.clip(max=0.5), (rose / (drawable + self._deck_size)).clip(max=0.5 / PLENTY)

    def watch(self, request: Request, holdings: Array) -> None:
        """Count what has changed for the movers since their last decisions."""
        positions, rows = request.positions, request.rows
        if positions not in self._latest:
            seats = len(positions), positions.game.num_players
            self._latest[positions] = np.full(seats, NOBODY), np.zeros(seats), np.zeros((*seats, *SHAPE), np.int8)
        ids, turns, held = self._latest[positions]
        places, turn = (rows, positions.states["player"][rows]), positions.states["turn"][rows]
        goes_on, few = ids[places] == request.game_ids, positions.setups["copies"][0] == PLENTY
        before, now = (each[goes_on][..., few] for each in (held[places], holdings))
        rounds = (turn - turns[places])[goes_on, None] / positions.game.num_players
        ids[places], turns[places], held[places] = request.game_ids, turn, holdings
        level, change = before[:, SCARCITY], now[:, SCARCITY] - before[:, SCARCITY]
        drawable = (PLENTY - level - before[:, HAND] - before[:, TABLE]).clip(0)
        parts = np.broadcast_arrays(rounds, change < 0, rounds * drawable, change > 0)
        self._tally += [np.bincount(level.ravel(), each.ravel(), PLENTY + 1) for each in parts]
