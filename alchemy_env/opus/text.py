"""Opus in words: cards, positions and moves."""

import textwrap
from collections import Counter
from typing import Any

from alchemy_env.core.game import View
from alchemy_env.opus.cards import CardSet
from alchemy_env.opus.game import Opus
from alchemy_env.opus.tables import Production, list_productions
from alchemy_env.render.words import ending, listed, seat_name, title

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


def open_offer(view: View) -> str | None:
    if (offer := view["offer"]) is None:
        return None
    waiting = ", ".join(seat_name(seat, view["viewer"]) for seat in offer["waiting"])
    terms = f"{seat_name(view['active'], view['viewer'])} offers {bundle(offer, 'give')} for {bundle(offer, 'ask')}"
    return f"{terms}; to answer: {waiting}" if waiting else f"{terms}; not yet proposed"


def progress(game: Opus, view: View, seat: int) -> tuple[int, int]:
    """The fewest productions that the seat still needs, and how many an empty table needs."""
    to_go = 0 if view["winner"] == seat else len(game.shortest_plan(view["tables"][seat]))
    return to_go, len(game.shortest_plan())


def status(game: Opus, view: View) -> str:
    players = game.num_players
    if ended := ending(view, game.options["max_rounds"] * players):
        return f"Game over: {ended}"
    mover = seat_name(view["player"], view["viewer"])
    return f"Round {view['turn'] // players + 1}: {mover} decides, {view['phase']} phase"


def position(game: Opus, view: View) -> str:
    piles = f"Draw pile {view['draw_pile_size']}, discard pile {sum(view['discard_pile'].values())}"
    lines = [f"Goal: {title(game.options['goal'])}. {piles}."]
    for seat in range(game.num_players):
        seen, hidden = view["hands"][seat], view["hidden"][seat]
        hand = ", ".join([listed(seen)] * (bool(seen) or not hidden) + [f"{hidden} hidden"] * bool(hidden))
        to_go, whole = progress(game, view, seat)
        lines += [
            f"{seat_name(seat, view['viewer'])}: {to_go} of {whole} productions to go",
            f"  table: {listed(view['tables'][seat])}",
            f"  hand:  {hand}",
        ]
    if offer := open_offer(view):
        lines.append(f"Offer: {offer}")
    lines.append(status(game, view))
    return "\n".join(textwrap.fill(line, _LINE_WIDTH, subsequent_indent=" " * 9) for line in lines)


def move(game: Opus, view: View, action: int) -> str:
    chosen, offer = game.moves[action], view["offer"]
    if chosen.kind == "produce":
        return f"produce {recipe(game.productions[action])}"
    if chosen.kind == "discard":
        return f"discard {title(chosen.cards[0])}"
    if chosen.kind in ("give", "ask"):
        return f"{'offer' if chosen.kind == 'give' else 'ask for'} {title(chosen.cards[0])} from the {chosen.slots[0]}"
    if chosen.kind == "offer":
        return f"offer everyone {title(chosen.cards[0])} for {title(chosen.cards[1])}"
    if chosen.kind == "propose":
        whom = f"player_{(view['active'] + chosen.target) % game.num_players}" if chosen.target else "everyone"
        return f"propose to {whom}: give {bundle(offer, 'give')} for {bundle(offer, 'ask')}"
    if chosen.kind == "accept":
        return f"accept: get {bundle(offer, 'give')} for {bundle(offer, 'ask')}"
    return "end the turn" if chosen.kind == "end_turn" else f"{chosen.kind} the offer"


def card_set(cards: CardSet) -> str:
    productions = list_productions(cards)
    recipes = Counter(production.output for production in productions if not production.byproduct)
    lines = [
        f"{sum(cards.copies.values())} cards, {recipes.total()} recipes",
        textwrap.fill(f"Elements: {listed(cards.elements)}", _LINE_WIDTH, subsequent_indent="  "),
        textwrap.fill(f"Procedures: {listed(cards.procedures)}", _LINE_WIDTH, subsequent_indent="  "),
        *([f"Goal: {title(cards.goal)}"] if cards.goal else []),
        "Substances (copies):",
    ]
    return "\n".join(lines + [f"  ({cards.copies[each.output]}) {recipe(each)}" for each in productions])
