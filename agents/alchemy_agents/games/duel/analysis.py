"""What analyses need to know of Duel: its named sets of moves, and its own columns of `decisions_frame`."""

from typing import Any

import numpy as np

from alchemy_agents.core.agent import Request
from alchemy_agents.core.kit import Selector
from alchemy_env.core.positions import Positions
from alchemy_env.duel import actions as a
from alchemy_env.duel import state as s
from alchemy_env.duel.game import Duel
from alchemy_env.jit.fields import Array

_CENTER = slice(s.CENTER, s.REACHABLE_SLOTS)
_NO_SLOT = -1
_CARD_NAMES = np.array([*s.CHARACTERS, None], object)
_named_slots = [[s.SLOTS.index(slot) for slot in move.slots] for move in a.ASKING_MOVES]
_SLOTS_OF_ACTION = np.array([[*slots, _NO_SLOT, _NO_SLOT][:2] for slots in _named_slots])


def _facing(request: Request, opponent: bool) -> tuple[Array, Array]:
    """Rows × slots × 2, from one player's side: the effects that face that player, and whether it can pay for each."""
    states, each = request.positions.get(request.rows), np.arange(len(request.rows))[:, None, None]
    seats = (states["player"] ^ opponent)[:, None, None]
    places = s.PLACES[seats, np.arange(s.REACHABLE_SLOTS)[:, None]]
    shows_bottom = (states["top_faces_seat_1"][each] >> places & 1) ^ seats
    numbers = states["table"][each, places] * s.EFFECTS_PER_CARD + 2 * shows_bottom + np.arange(2)
    effects = request.positions.setups["effects"][states["setup"][each], states["characters"][each, seats], numbers]
    return effects, (effects[..., s.PAY : s.GAIN] <= states["inventories"][each, seats]).all(axis=-1)


def _as_actions(request: Request, first: int, marked: Array) -> Array:
    marks = np.zeros((len(marked), request.positions.legal.shape[1]), np.bool_)
    marks[:, first : first + marked.shape[1]] = marked
    return marks


def _playing(*types: int) -> Selector:
    def select(request: Request) -> Array:
        marked = np.isin(_facing(request, opponent=False)[0][..., s.TYPE], types)
        return _as_actions(request, a.PLAY, marked.reshape(len(marked), 2 * s.REACHABLE_SLOTS))

    return select


def _denying(request: Request) -> Array:
    """Rotations of a center card that offers the opponent a transmute or a trade that it can pay for now."""
    effects, affordable = _facing(request, opponent=True)
    threats = np.isin(effects[..., s.TYPE], (s.TRANSMUTE, s.TRADE)) & affordable
    return _as_actions(request, a.ROTATE + s.CENTER, np.asarray(threats[:, _CENTER].any(axis=2)))


def behaviours(_game: Duel) -> dict[str, Selector]:
    return {"steal": _playing(s.STEAL), "convert": _playing(s.TRANSMUTE, s.TRADE), "deny": _denying}


def columns(positions: Positions, rows: Array, actions: Array) -> dict[str, Any]:
    """Both characters, their items before the move, and the cards that it names: a swap's home card is `card`."""
    states, each = positions.get(rows), np.arange(len(rows))
    seats, slots = states["player"], _SLOTS_OF_ACTION[actions]
    places = s.PLACES[seats[:, None], slots]
    cards = np.where(slots == _NO_SLOT, s.NO_CARD, states["table"][each[:, None], places])
    shows_bottom = (states["top_faces_seat_1"] >> places[:, 0] & 1) ^ seats
    inventories = states["inventories"].astype(np.int64)
    return {
        "character": _CARD_NAMES[states["characters"][each, seats]],
        "rival_character": _CARD_NAMES[states["characters"][each, 1 - seats]],
        "card": _CARD_NAMES[cards[:, 0]],
        "end": np.array(["top", "bottom", None], object)[np.where(cards[:, 0] == s.NO_CARD, 2, shows_bottom)],
        "center_card": _CARD_NAMES[cards[:, 1]],
        **{item: inventories[each, seats, index] for index, item in enumerate(s.ITEMS)},
        **{f"rival_{item}": inventories[each, 1 - seats, index] for index, item in enumerate(s.ITEMS)},
    }
