"""Duel in words: cards, positions and moves."""

from typing import Any

from alchemy_env.duel.cards import Action, CardSet
from alchemy_env.duel.game import Duel
from alchemy_env.duel.state import CHARACTERS, ITEMS, SLOTS
from alchemy_env.words import amounts, ending, seat_name, title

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
_ABILITY_MOVES = {
    "chemist": "turn 1 Energy into 1 Lead (free)",
    "miner": "mine 3 Lead",
    "smelter": "smelt 1 Silver into 4 Copper",
}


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


def slots(snapshot: dict[str, Any], seat: int) -> dict[str, str]:
    """The card in each slot, named from that seat's side."""
    cards = [*snapshot["homes"][seat], *snapshot["center"], *snapshot["homes"][1 - seat]]
    return dict(zip(SLOTS, cards, strict=True))


def facing(game: Duel, snapshot: dict[str, Any], card: str, seat: int) -> tuple[Action, ...]:
    printed = game.cards.card(card)
    return printed.top if snapshot["top_faces"][card] == seat else printed.bottom


def marks(snapshot: dict[str, Any], card: str) -> list[str]:
    return ["token"] * (snapshot["token"] == card) + [
        key for key in ("locked", "swapped", "played") if card in snapshot[key]
    ]


def status(game: Duel, snapshot: dict[str, Any], viewer: int | None) -> str:
    if ended := ending(snapshot, game.options["max_turns"], viewer):
        return f"Game over: {ended}"
    left = snapshot["actions_left"]
    task = f"has {left} action{'s' * (left != 1)} left" if snapshot["rotated"] else "is to rotate a card"
    return f"Turn {snapshot['turn'] + 1}: {seat_name(snapshot['player'], viewer)} {task}"


def position(game: Duel, snapshot: dict[str, Any], viewer: int | None) -> str:
    near = snapshot["player"] if viewer is None else viewer

    def player(seat: int) -> list[str]:
        character = snapshot["characters"][seat]
        transmutes = " | ".join(effect(t).removeprefix("transmute ") for t in game.cards.transmutes_of(character))
        return [
            f"{seat_name(seat, viewer)}, the {title(character)}: {ABILITIES[character]}",
            "  " + "   ".join(f"{title(item)} {snapshot['inventories'][seat][item]}" for item in ITEMS),
            f"  {transmutes}",
        ]

    lines, cards = [*player(1 - near), ""], slots(snapshot, near)
    for slot in (*SLOTS[5:], *SLOTS[2:5], *SLOTS[:2]):
        card = cards[slot]
        lines.append(f"{slot:8}{title(card)}" + "".join(f" [{mark}]" for mark in marks(snapshot, card)))
        for seat, arrow in ((1 - near, "^"), (near, "v")):
            who = "you" if seat == viewer else f"player_{seat}"
            lines.append(f"{'':8}{arrow} {who + ':':10}" + " | ".join(map(effect, facing(game, snapshot, card, seat))))
    return "\n".join([*lines, "", *player(near), "", status(game, snapshot, viewer)])


def move(game: Duel, snapshot: dict[str, Any], action: int) -> str:
    kind, *words = game.action_names[action].split()
    seat = snapshot["player"]
    character, cards = snapshot["characters"][seat], slots(snapshot, seat)
    if kind == "rotate":
        turned = " | ".join(map(effect, facing(game, snapshot, cards[words[0]], 1 - seat)))
        return f"rotate {title(cards[words[0]])} to face: {turned}"
    if kind in ("swap", "free_swap"):
        row = "own" if words[0].startswith("own") else "rival's"
        return f"{kind.replace('_', ' ')} {title(cards[words[0]])} ({row} row) with {title(cards[words[1]])}"
    if kind == "play":
        played = facing(game, snapshot, cards[words[0]], seat)[int(words[1]) - 1]
        return f"play {title(cards[words[0]])}: {effect(played)}"
    if kind == "transmute":
        return effect(game.cards.transmutes_of(character)[int(words[0]) - 1])
    return _ABILITY_MOVES[character] if kind == "ability" else "end the turn"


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
