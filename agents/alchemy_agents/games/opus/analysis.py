"""What analyses need to know of Opus: its named sets of moves, and its own columns of `decisions_frame`."""

from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from alchemy_agents.core.agent import Request
from alchemy_agents.core.kit import Selector
from alchemy_env import Game
from alchemy_env.core.positions import Positions
from alchemy_env.jit.fields import Array
from alchemy_env.opus.game import Opus
from alchemy_env.opus.planning import plan_from


def _hoarding(card: int, copies: int, request: Request) -> Array:
    """Discards of another card, with at least that many copies of this one in the hand."""
    positions, rows = request.positions, request.rows
    discards = positions.game.action_layout["discard"]
    marks = np.zeros((len(rows), positions.legal.shape[1]), np.bool_)
    marks[positions.states["hands"][rows, positions.states["player"][rows], card] >= copies, discards] = True
    marks[:, discards.start + card] = False
    return marks


class _Accepting:
    """Accepting the offer of a seat that alone has the fewest productions to go, or of one that alone has the most."""

    def __init__(self, sign: int) -> None:
        self._sign, self._steps = sign, cache(lambda game, table: len(plan_from(game.setup, list(table))))

    def __call__(self, request: Request) -> Array:
        positions, accept = request.positions, request.positions.game.action_layout["accept"].start
        marks = np.zeros((len(request.rows), positions.legal.shape[1]), np.bool_)
        for index in np.flatnonzero(positions.legal[request.rows, accept]):
            marks[index, accept] = self._stands_out(positions, request.rows[index])
        return marks

    def _stands_out(self, positions: Positions, row: int) -> bool:
        state = positions.states[row]
        game, tables = positions.games[state["setup"]], state["tables"][: positions.game.num_players]
        steps = [self._sign * self._steps(game, table.tobytes()) for table in tables]
        return bool(steps.pop(state["active"]) < min(steps))


def behaviours(game: Opus) -> dict[str, Selector]:
    named: dict[str, Selector] = {"help the leader": _Accepting(1), "help the last": _Accepting(-1)}
    for card, name in enumerate(game.cards.names):
        named |= {f"keep {name}": partial(_hoarding, card, 1), f"hoard {name}": partial(_hoarding, card, 2)}
    return {name.lower(): selector for name, selector in named.items()}


@lru_cache(maxsize=8)
def _cards_of_actions(game: Game) -> Array:
    return np.array([move.cards[0] if move.cards else None for move in game.moves], object)


def columns(positions: Positions, rows: Array, actions: Array) -> dict[str, Any]:
    """The card that the move names, whose turn it is, and the size of the mover's hand."""
    states = positions.states
    return {
        "card": _cards_of_actions(positions.game)[actions],
        "active": states["active"][rows].astype(np.int64),
        "round": states["turn"][rows] // positions.game.num_players + 1,
        "hand_size": states["hand_sizes"][rows, states["player"][rows]].astype(np.int64),
    }
