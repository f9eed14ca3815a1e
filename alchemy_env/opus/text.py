"""Opus in words: cards, positions and moves."""

import textwrap
from collections import Counter
from typing import Any

from alchemy_env.opus.cards import CardSet
from alchemy_env.opus.game import Opus
from alchemy_env.opus.tables import Production, list_productions
from alchemy_env.words import ending, listed, seat_name, title

_LINE_WIDTH = 100


def recipe(production: Production) -> str:
    made = (production.output, production.procedure, production.byproduct)
    elements = {name: count for name, count in production.from_hand.items() if name not in made}
    extra = f", with {title(production.byproduct)} as a byproduct" if production.byproduct else ""
    inputs = listed(production.from_table | elements)
    return f"{title(production.output)} by {title(production.procedure)} of {inputs}{extra}"


def bundle(offer: dict[str, Any], side: str) -> str:
    """One side of an offer: "give" or "ask"."""
    return listed(offer[f"{side}_hand"] | {f"{name}_(table)": count for name, count in offer[f"{side}_table"].items()})


def open_offer(snapshot: dict[str, Any], viewer: int | None) -> str | None:
    if (offer := snapshot["offer"]) is None:
        return None
    waiting = ", ".join(seat_name(seat, viewer) for seat in offer["waiting"])
    terms = f"{seat_name(snapshot['active'], viewer)} offers {bundle(offer, 'give')} for {bundle(offer, 'ask')}"
    return f"{terms}; to answer: {waiting}" if waiting else f"{terms}; not yet proposed"


def visible_hand(snapshot: dict[str, Any], seat: int, viewer: int | None) -> tuple[dict[str, int], int]:
    """The cards of a hand that the viewer may see, and how many more it holds."""
    hand = snapshot["hands"][seat]
    seen: dict[str, int] = hand if viewer in (None, seat) else snapshot["known"][seat]
    return seen, sum(hand.values()) - sum(seen.values())


def progress(game: Opus, snapshot: dict[str, Any], seat: int) -> tuple[int, int]:
    """The fewest productions that the seat still needs, and how many an empty table needs."""
    to_go = 0 if snapshot["winner"] == seat else len(game.shortest_plan(snapshot["tables"][seat]))
    return to_go, len(game.shortest_plan())


def status(game: Opus, snapshot: dict[str, Any], viewer: int | None) -> str:
    players = game.num_players
    if ended := ending(snapshot, game.options["max_rounds"] * players, viewer):
        return f"Game over: {ended}"
    mover = seat_name(snapshot["player"], viewer)
    return f"Round {snapshot['turn'] // players + 1}: {mover} decides, {snapshot['phase']} phase"


def position(game: Opus, snapshot: dict[str, Any], viewer: int | None) -> str:
    piles = f"Draw pile {len(snapshot['draw_pile'])}, discard pile {sum(snapshot['discard_pile'].values())}"
    lines = [f"Goal: {title(game.options['goal'])}. {piles}."]
    for seat in range(game.num_players):
        seen, hidden = visible_hand(snapshot, seat, viewer)
        hand = ", ".join([listed(seen)] * (bool(seen) or not hidden) + [f"{hidden} hidden"] * bool(hidden))
        to_go, whole = progress(game, snapshot, seat)
        lines += [
            f"{seat_name(seat, viewer)}: {to_go} of {whole} productions to go",
            f"  table: {listed(snapshot['tables'][seat])}",
            f"  hand:  {hand}",
        ]
    if offer := open_offer(snapshot, viewer):
        lines.append(f"Offer: {offer}")
    lines.append(status(game, snapshot, viewer))
    return "\n".join(textwrap.fill(line, _LINE_WIDTH, subsequent_indent=" " * 9) for line in lines)


def move(game: Opus, snapshot: dict[str, Any], action: int) -> str:
    kind, *words = game.action_names[action].split()
    offer = snapshot["offer"]
    if kind == "produce":
        return f"produce {recipe(game.productions[action])}"
    if kind == "discard":
        return f"discard {title(words[0])}"
    if kind in ("give", "ask"):
        return f"{'offer' if kind == 'give' else 'ask for'} {title(words[1])} from the {words[0]}"
    if kind == "propose":
        whom = "everyone" if words[0] == "all" else f"player_{(snapshot['active'] + int(words[0])) % game.num_players}"
        return f"propose to {whom}: give {bundle(offer, 'give')} for {bundle(offer, 'ask')}"
    if kind == "accept":
        return f"accept: get {bundle(offer, 'give')} for {bundle(offer, 'ask')}"
    return "end the turn" if kind == "end_turn" else f"{kind} the offer"


def card_set(cards: CardSet) -> str:
    productions = list_productions(cards)
    recipes = Counter(production.output for production in productions if not production.byproduct)
    lines = [
        f"{sum(cards.copies.values())} cards, {recipes.total()} recipes",
        textwrap.fill(f"Elements: {listed(cards.elements)}", _LINE_WIDTH, subsequent_indent="  "),
        textwrap.fill(f"Procedures: {listed(cards.procedures)}", _LINE_WIDTH, subsequent_indent="  "),
        "Substances (copies):",
    ]
    return "\n".join(lines + [f"  ({cards.copies[each.output]}) {recipe(each)}" for each in productions])
