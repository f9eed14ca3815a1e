"""Random Duel card sets, for training on some sets and testing on others."""

from collections.abc import Sequence
from itertools import count
from typing import Any, TypeVar

from alchemy_env.duel.cards import CardSet
from alchemy_env.duel.state import CHARACTERS
from alchemy_env.errors import whole_number
from alchemy_env.jit.rng import derive_seed

Choice = TypeVar("Choice")
_LADDER = (("lead", "copper"), ("copper", "silver"), ("silver", "gold"))


class _Dice:
    """Hashed draws, so that a seed's set never depends on a library's generator."""

    def __init__(self, seed: int) -> None:
        self._draws = (derive_seed("duel cards", seed, index) for index in count())

    def roll(self, low: int, high: int) -> int:
        return low + next(self._draws) % (high - low + 1)

    def pick(self, choices: Sequence[Choice]) -> Choice:
        return choices[self.roll(0, len(choices) - 1)]


def random_cards(seed: int) -> CardSet:
    """The card set of this seed.

    Any deal of it can be won: the transmutes lead from Lead to gold, and of the seven cards on the table at
    least three collect Energy and two collect Lead at no cost.
    """
    dice = _Dice(whole_number("seed", seed, 0))
    transmutes = [
        {"pay": {"energy": dice.roll(3 + rung, 4 + rung), metal: dice.roll(2, 3)}, "gain": {product: 1}}
        for rung, (metal, product) in enumerate(_LADDER)
    ]
    staples = ["energy"] * 5 + ["lead"] * 4
    cards = []
    for character in CHARACTERS:
        staple = staples.pop(dice.roll(0, len(staples) - 1))
        ends = [[_collect(dice, staple)], [_any_action(dice)]]
        for end in ends:
            if dice.roll(1, 3) == 1:
                end.append(_any_action(dice))
        top = dice.roll(0, 1)
        cards.append({"character": character, "top": ends[top], "bottom": ends[1 - top]})
    return CardSet.model_validate({"transmutes": transmutes, "cards": cards})


def _collect(dice: _Dice, item: str) -> dict[str, Any]:
    amount = dice.roll(2, 5) if item == "energy" else dice.roll(1, 3)
    side_effects = [
        {},
        {},
        {},
        {"rival_gains": {dice.pick(("energy", "lead")): 1}},
        {"rival_loses": {"energy": 1}},
    ]
    return {"type": "collect", "gain": {item: amount}, **dice.pick(side_effects)}


def _any_action(dice: _Dice) -> dict[str, Any]:
    kind = dice.pick(("energy", "energy", "lead", "both", "steal", "transmute", "transmute", "trade"))
    if kind == "both":
        return {"type": "collect", "gain": {"energy": dice.roll(1, 3), "lead": 1}}
    if kind == "steal":
        return {"type": "steal", "take": {dice.pick(("energy", "lead")): dice.roll(1, 2)}}
    if kind in ("transmute", "trade"):
        metal, product = dice.pick(_LADDER if kind == "transmute" else _LADDER[:2])
        cost, reward = ("pay", "gain") if kind == "transmute" else ("give", "get")
        return {"type": kind, cost: {"energy": dice.roll(1, 4), metal: dice.roll(2, 3)}, reward: {product: 1}}
    return _collect(dice, kind)
