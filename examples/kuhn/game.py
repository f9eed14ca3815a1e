"""The game as environments, batches and records see it."""

from typing import Any

from alchemy_env import Game, Move
from alchemy_env.core.game import MAX_TURN_LIMIT, View
from alchemy_env.errors import whole_number
from alchemy_env.jit.fields import new_record, record_dtype

from .rules import ACTIONS, CARDS, FAULTS, FULL_STATE, OBSERVATION, RULES, Setup, State


class Kuhn(Game):
    name = "kuhn"
    version = 0
    rules = RULES
    state_dtype = record_dtype(State)
    faults = FAULTS
    num_players = 2
    moves = tuple(Move(action, kind=action) for action in ACTIONS)
    observation = OBSERVATION
    full_state = FULL_STATE

    def __init__(self, max_hands: int = 30) -> None:
        self.options = {"max_hands": whole_number("max_hands", max_hands, 1, MAX_TURN_LIMIT)}
        self.setup, fields = new_record(record_dtype(Setup))
        fields.max_hands = max_hands

    def conceal(self, snapshot: dict[str, Any], viewer: int | None) -> dict[str, Any]:
        hands = [card if viewer in (seat, None) else None for seat, card in enumerate(snapshot["hands"])]
        return snapshot | {"hands": hands}

    def view_text(self, view: View) -> str:
        lines = [
            f"player_{seat}: {chips} chips" + ("" if card is None or view["over"] else f", holds the {CARDS[card]}")
            for seat, (chips, card) in enumerate(zip(view["chips"], view["hands"], strict=True))
        ]
        if view["over"]:
            lines.append("Nobody wins" if view["winner"] is None else f"player_{view['winner']} has won")
        else:
            choice = "call or fold" if view["bet"] else "check or bet"
            lines.append(f"Hand {view['turn'] + 1}: player_{view['player']} may {choice}")
        return "\n".join(lines)
