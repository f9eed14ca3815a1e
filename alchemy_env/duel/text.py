"""Duel in words: cards, positions and moves."""

import re

from alchemy_env.core.game import View
from alchemy_env.duel.cards import Action, CardSet
from alchemy_env.duel.game import Duel
from alchemy_env.duel.snapshot import slots
from alchemy_env.duel.state import CENTER, CHARACTERS, ITEMS, SLOTS
from alchemy_env.render.words import amounts, ending, seat_name, title

ABILITIES = {
    "chemist": "may turn 1 Energy into 1 Lead before rotating, for free",
    "craftsman": "gains 1 Energy whenever the rival transmutes with Energy",
    "guild_master": "has one free swap each turn",
    "mage": "gains 1 Energy at the start of each turn",
    "miner": "may spend an action for 3 Lead, once a turn",
    "silversmith": "gains 5 Energy on getting Silver by transmute or trade",
    "smelter": "may spend an action to turn 1 Silver into 4 Copper, once a turn",
    "thief": "takes 1 more Energy with every steal",
    "trader": "gives no Energy in trades",
}
ABILITY_MOVES = {
    "chemist": "turn 1 Energy into 1 Lead (free)",
    "miner": "mine 3 Lead",
    "smelter": "smelt 1 Silver into 4 Copper",
}
ANSWERS = ("decline_energy", "take_energy")
_SIGNS = {"pay": "-", "gain": "+", "take": "steal ", "rival_gains": "rival +", "rival_loses": "rival -"}


def effect(action: Action) -> str:
    if action.type == "transmute":
        return f"transmute {amounts(action.pay)} → {amounts(action.gain)}"
    if action.type == "trade":
        return f"trade {amounts(action.give)} for {amounts(action.get)}"
    verbs = {
        "pay": "pay",
        "gain": "gain",
        "take": "steal",
        "rival_gains": "rival gains",
        "rival_loses": "rival loses",
    }
    return "; ".join(
        f"{verbs[key]} {amounts(items)}" + " (in full)" * (key != "pay" and key in action.required)
        for key, items in action.amounts.items()
    )


def facing(game: Duel, view: View, card: str, seat: int) -> tuple[Action, ...]:
    printed = game.cards.card(card)
    return printed.top if view["top_faces"][card] == seat else printed.bottom


def marks(view: View, card: str) -> list[str]:
    return ["token"] * (view["token"] == card) + [key for key in ("locked", "swapped", "played") if card in view[key]]


def status(game: Duel, view: View) -> str:
    if ended := ending(view, game.options["max_turns"]):
        return f"Game over: {ended}"
    left = view["actions_left"]
    task = f"has {left} action{'s' * (left != 1)} left" if view["rotated"] else "is to rotate a card"
    if view.get("asked"):
        task = "decides whether to take Energy"
    return f"Turn {view['turn'] + 1}: {seat_name(view['player'], view['viewer'])} {task}"


def position(game: Duel, view: View) -> str:
    near = view["player"] if view["viewer"] is None else view["viewer"]

    def player(seat: int) -> list[str]:
        character = view["characters"][seat]
        transmutes = " | ".join(effect(t).removeprefix("transmute ") for t in game.cards.transmutes_of(character))
        return [
            f"{seat_name(seat, view['viewer'])}, the {title(character)}: {ABILITIES[character]}",
            "  " + "   ".join(f"{title(item)} {view['inventories'][seat][item]}" for item in ITEMS),
            f"  {transmutes}",
        ]

    lines, cards = [*player(1 - near), ""], slots(view, near)
    for slot in (*SLOTS[5:], *SLOTS[2:5], *SLOTS[:2]):
        card = cards[slot]
        lines.append(f"{slot:8}{title(card)}" + "".join(f" [{mark}]" for mark in marks(view, card)))
        for seat, arrow in ((1 - near, "^"), (near, "v")):
            who = "you" if seat == view["viewer"] else f"player_{seat}"
            lines.append(f"{'':8}{arrow} {who + ':':10}" + " | ".join(map(effect, facing(game, view, card, seat))))
    return "\n".join([*lines, "", *player(near), "", status(game, view)])


def abbreviated(words: str) -> str:
    """ "+2 Energy, +1 Lead" as "+2E +1L"."""
    return re.sub(r"(\d) ([ELCSG])[a-z]+,?", r"\1\2", words)


def _brief(action: Action) -> str:
    if action.type in ("transmute", "trade"):
        return abbreviated(effect(action)).removeprefix(f"{action.type} ").replace(" → ", "→")
    return " ".join(
        " ".join(_SIGNS[key] + abbreviated(amounts({item: count})) for item, count in items.items())
        + " in full" * (key != "pay" and key in action.required)
        for key, items in action.amounts.items()
    )


def compact_position(game: Duel, view: View) -> str:
    """`position` in 13 lines, with each item as its initial."""
    near = view["player"] if view["viewer"] is None else view["viewer"]
    who = [f"player_{seat}" if view["viewer"] is None else "you" if seat == near else "rival" for seat in range(2)]

    def player(seat: int) -> list[str]:
        character = view["characters"][seat]
        items = "  ".join(f"{title(item)} {view['inventories'][seat][item]}" for item in ITEMS)
        transmutes = " | ".join(map(_brief, game.cards.transmutes_of(character)))
        return [f"{who[seat]}, {title(character)}: {ABILITIES[character]}", f"  {items}   {transmutes}"]

    rows = [["row", "card", f"end for {who[near]}", f"end for {who[1 - near]}", ""]]
    for row, cards in (
        (who[1 - near], view["homes"][1 - near]),
        ("center", view["center"]),
        (who[near], view["homes"][near]),
    ):
        for card in cards:
            ends = [" | ".join(map(_brief, facing(game, view, card, seat))) for seat in (near, 1 - near)]
            rows.append([row, card, *ends, " ".join(mark for mark in marks(view, card) if mark != "swapped")])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["{} {}  {}  {}  {}".format(*map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([*player(1 - near), *table, *player(near), status(game, view)])


def move(game: Duel, view: View, action: int) -> str:
    """An action in words, from the side of the view's seat."""
    chosen, seat, reader = game.move(view, action), view["player"], view["viewer"]
    character, names = view["characters"][seat], [title(card) for card in chosen.cards]
    other = "rival" if reader == seat else "you" if reader is not None else f"player_{1 - seat}"

    def told(action: Action) -> str:
        words = effect(action).replace("rival ", f"{other} ")
        return words.replace("you gains", "you gain").replace("you loses", "you lose")

    if chosen.kind == "rotate":
        faced = seat if reader is None else reader
        ends = " | ".join(map(effect, facing(game, view, chosen.cards[0], 1 - faced)))
        return f"rotate {names[0]} to face {'them' if reader is None else 'you'}: {ends}"
    if chosen.kind in ("swap", "free_swap"):
        owner = seat if chosen.slots[0] in SLOTS[:CENTER] else 1 - seat
        row = "your" if owner == reader else "their own" if owner == seat else f"{other}'s"
        return f"{chosen.kind.replace('_', ' ')} {names[0]} ({row} row) with {names[1]}"
    if chosen.kind in ANSWERS:
        verb = "steal" if character == "thief" else "take"
        return f"{verb} {chosen.number} extra Energy" if chosen.number else "decline the extra Energy"
    if chosen.number is None:
        return ABILITY_MOVES[character] if chosen.kind == "ability" else "end the turn"
    if chosen.kind == "play":
        return f"play {names[0]}: {told(facing(game, view, chosen.cards[0], seat)[chosen.number - 1])}"
    return effect(game.cards.transmutes_of(character)[chosen.number - 1])


def card_set(cards: CardSet) -> str:
    def line(label: str, action: Action) -> str:
        return f"  {label:8}{effect(action)}" + " [printed in the rulebook]" * action.printed

    lines = ["Default transmutes", *(line("", transmute) for transmute in cards.transmutes)]
    for name in CHARACTERS:
        card = cards.card(name)
        lines += ["", f"{title(name)}: {ABILITIES[name]}"]
        for label, actions in (("top", card.top), ("bottom", card.bottom), ("own", card.transmutes or ())):
            lines += [line(label, action) for action in actions]
    return "\n".join(lines)
