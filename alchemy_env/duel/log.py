"""Duel's moves as a log, in which every item that is paid, gained or lost is named once."""

from collections import Counter
from typing import Any, TypeAlias

from alchemy_env.core.aec import AlchemyEnv
from alchemy_env.core.game import View
from alchemy_env.duel import text
from alchemy_env.duel.cards import Action
from alchemy_env.duel.game import Duel
from alchemy_env.render.words import amounts, title

Items: TypeAlias = Counter[str]  # a loss is below zero

MOVES_WITH_ITEMS = ("play", "transmute", "ability", "take_energy")


def entry(game: Duel, snapshot: dict[str, Any], action: int, reader: int | None) -> str:
    """What a move does in this position, in words for the seat `reader`, or for a spectator."""
    view, seat = game.view(snapshot, reader), snapshot["player"]
    move = game.move(view, action)
    if move.kind == "rotate":
        offered = " or ".join(f"“{text.effect(each)}”" for each in text.facing(game, view, move.cards[0], 1 - seat))
        return f"rotate {title(move.cards[0])} so that it offers {'you' if reader == seat else 'them'} {offered}"
    own, rivals = changes_by(game, snapshot, action)
    words = text.move(game, view, action)
    if move.kind in MOVES_WITH_ITEMS:
        words = f"{_heading(game, view, action)}: {_account(game, view, action, own, rivals)}"
    if view["characters"][1 - seat] == "mage":
        at_next_turn = _changes(game, snapshot, action)[1]["energy"] - rivals["energy"]
        if at_next_turn:
            words += f"; then {_rival(view, 'gain')} {at_next_turn} Energy as the Mage"
    return words


def opening(deal: dict[str, Any]) -> list[tuple[int, str]]:
    """The items that the seats hold before the first move, for each seat that holds any."""
    lines = []
    for seat, inventory in enumerate(deal["inventories"]):
        if items := +Counter(inventory):
            lines.append((seat, f"start with {amounts(items)}" + " as the Mage" * ("energy" in items)))
    return lines


def changes_by(game: Duel, before: dict[str, Any], action: int) -> tuple[Items, Items]:
    """What a move itself adds to the mover's items and to the rival's, without the start of the next turn."""
    if game.moves[action].kind not in MOVES_WITH_ITEMS:
        return Counter(), Counter()
    # With two actions left, the turn cannot end. Three are not possible for a seat that is asked after an action.
    return _changes(game, before | {"actions_left": max(before["actions_left"], 2)}, action)


def _changes(game: Duel, before: dict[str, Any], action: int) -> tuple[Items, Items]:
    trial, seat = AlchemyEnv(game), before["player"]
    trial.reset(seed=0, options={"snapshot": before})
    trial.step(action)
    after, sides = trial.snapshot(), []
    for side in (seat, 1 - seat):
        old, new = before["inventories"][side], after["inventories"][side]
        sides.append(Counter({item: new[item] - old[item] for item in old if new[item] != old[item]}))
    if after["winner"] == seat:
        sides[0]["gold"] = 1
    return sides[0], sides[1]


def _heading(game: Duel, view: View, action: int) -> str:
    move = game.move(view, action)
    if move.kind in ("ability", "take_energy"):
        return f"use the {title(view['characters'][view['player']])}'s ability"
    return " ".join([move.kind, *map(title, move.cards)])


def _printed(game: Duel, view: View, action: int) -> Action | None:
    """What the card or the character says, for a play or a transmute."""
    move, seat = game.move(view, action), view["player"]
    if move.number is None or move.kind not in ("play", "transmute"):
        return None
    if move.kind == "play":
        return text.facing(game, view, move.cards[0], seat)[move.number - 1]
    return game.cards.transmutes_of(view["characters"][seat])[move.number - 1]


def _account(game: Duel, view: View, action: int, own: Items, rivals: Items) -> str:
    """The net changes, split into costs, gains and what a character adds."""
    character, rival_character = (view["characters"][seat] for seat in (view["player"], 1 - view["player"]))
    paid, lost, bonus, rivals_bonus = -own, -rivals, Counter[str](), Counter[str]()
    is_steal = character == "thief" and game.moves[action].kind == "take_energy"
    if printed := _printed(game, view, action):
        is_steal, given = printed.type == "steal", Counter(printed.give)
        if character == "trader":
            del given["energy"]
        paid, lost = Counter(printed.pay) + given, Counter(printed.get) or lost
        # Energy beyond what is printed can only come from a character.
        due = Counter(printed.gain | printed.take | printed.get)
        bonus = +Counter(energy=(own + paid)["energy"] - due["energy"])
        rivals_bonus = +Counter(energy=(rivals + lost)["energy"] - (given + Counter(printed.rival_gains))["energy"])
    verb, gained = "steal" if is_steal else "gain", own + paid
    parts = [
        ("pay", paid, ""),
        (verb, gained - bonus, ""),
        (verb, bonus, f" as the {title(character)}"),
        (_rival(view, "gain"), rivals + lost - rivals_bonus, ""),
        (_rival(view, "lose"), lost - gained if is_steal else lost, ", for which there is no room" * is_steal),
        (_rival(view, "gain"), rivals_bonus, f" as the {title(rival_character)}"),
    ]
    return "; ".join(f"{lead} {amounts(items)}{why}" for lead, items, why in parts if items) or "nothing changes"


def _rival(view: View, verb: str) -> str:
    """The mover's rival doing something, as the viewer would say it."""
    if view["viewer"] is None:
        return f"player_{1 - view['player']} {verb}s"
    return f"rival {verb}s" if view["viewer"] == view["player"] else f"you {verb}"
