"""Duel's deal as nine chance nodes: the two characters, and then each place's card with its facing."""

from collections.abc import Collection
from functools import cache
from typing import Any

import numpy as np

from alchemy_env.core.positions import Positions
from alchemy_env.duel.game import Duel
from alchemy_env.duel.state import CARD_COUNT, CHARACTERS, SLOTS
from alchemy_env.interop.openspiel.play import CHANCE, Play

_MOST_DECISIONS_A_TURN = 16  # a rotation, three actions, an ability and the end, with room for choices about Energy
_SEEDS_TO_SEARCH = 2000


@cache
def _seeds() -> dict[tuple[int, ...], int]:
    """For each pair of characters, a seed that deals it."""
    positions, seeds = Positions([Duel()], _SEEDS_TO_SEARCH), np.arange(_SEEDS_TO_SEARCH)
    positions.deal(seeds, seeds)
    return {tuple(pair): seed for seed, pair in enumerate(positions.states["characters"].tolist())}


class DuelPlay(Play):
    """An outcome is a card's id, plus 9 if it is laid with its top end toward seat 1."""

    rules, seats, hides_cards = Duel, range(2, 3), False
    outcome_count, most_chance_nodes = 2 * CARD_COUNT, CARD_COUNT

    def __init__(self, game: Duel) -> None:
        super().__init__(game)
        self.most_decisions = game.options["max_turns"] * _MOST_DECISIONS_A_TURN
        self.dealt: tuple[int, ...] = ()

    @property
    def has_position(self) -> bool:
        return self.player != CHANCE

    def outcomes(self) -> list[tuple[int, float]]:
        gone = {outcome % CARD_COUNT for outcome in self.dealt}
        count = CARD_COUNT if len(self.dealt) < 2 else self.outcome_count
        possible = [outcome for outcome in range(count) if outcome % CARD_COUNT not in gone]
        return [(outcome, 1 / len(possible)) for outcome in possible]

    def outcome_name(self, outcome: int) -> str:
        return _name(len(self.dealt), outcome)

    def resolve(self, outcome: int) -> None:
        self.dealt += (outcome,)
        if len(self.dealt) == CARD_COUNT:
            # The rules set up all that depends on the characters, and only the table is laid here.
            self.deal(_seeds()[self.dealt[:2]])
            facings, cards = np.divmod(self.dealt[2:], CARD_COUNT)
            self.states["table"] = cards
            self.states["top_faces_seat_1"] = facings @ 2 ** np.arange(len(cards))
            self.refresh()

    def outcome_in(self, state: Any) -> int:
        if (place := len(self.dealt) - 2) < 0:
            return int(state["characters"][len(self.dealt)])
        return int(state["table"][place] + CARD_COUNT * (state["top_faces_seat_1"] >> place & 1))

    def recall(self, history: list[tuple[int, int]], seats: Collection[int]) -> list[str]:
        moves = [f"{seat}: {self.game.action_names[action]}" for seat, action in history[CARD_COUNT:]]
        return [_name(step, outcome) for step, outcome in enumerate(self.dealt)] + moves


def _name(step: int, outcome: int) -> str:
    facing, card = divmod(outcome, CARD_COUNT)
    if step < 2:
        return f"player_{step} is {CHARACTERS[card]}"
    place = f"{SLOTS[step - 2]} of player_0 is " if step < CARD_COUNT else ""
    return f"{place}{CHARACTERS[card]}, top toward player_{facing}"
