"""Turns an Opus card set into action ids and the tables that the compiled rules read."""

from itertools import accumulate, product
from typing import NamedTuple

from alchemy_env.core.moves import Move, number_moves, plain_move
from alchemy_env.jit.fields import Array, new_record
from alchemy_env.jit.rng import derive_seed
from alchemy_env.opus import state as s
from alchemy_env.opus.cards import CardSet


class Production(NamedTuple):
    """One `produce` action."""

    name: str
    output: str
    procedure: str
    byproduct: str | None
    from_hand: dict[str, int]
    from_table: dict[str, int]
    number: int  # of the recipe, from 1


def list_productions(cards: CardSet) -> list[Production]:
    productions = []
    for substance in cards.substances:
        output = substance.name
        for number, recipe in enumerate(substance.recipes, 1):
            elements = {name: count for name, count in recipe.inputs.items() if name in cards.elements}
            table = {name: count for name, count in recipe.inputs.items() if name not in elements}
            name, hand = f"produce {output} {number}", {recipe.procedure: 1, output: 1, **elements}
            productions.append(Production(name, output, recipe.procedure, None, hand, table, number))
            if extra := recipe.byproduct:
                both = hand | {extra: 1}
                productions.append(
                    Production(f"{name} with_byproduct", output, recipe.procedure, extra, both, table, number)
                )
    return productions


def list_moves(cards: CardSet, offers: str) -> tuple[tuple[Move, ...], dict[str, slice]]:
    return number_moves(
        {
            "produce": [
                Move(each.name, "produce", tuple(filter(None, (each.output, each.byproduct))), number=each.number)
                for each in list_productions(cards)
            ],
            "discard": [Move(f"discard {name}", "discard", (name,), ("hand",)) for name in cards.names],
            "end_turn": [plain_move("end_turn")],
            **(_pair_moves(cards) if offers == "pairs" else _bundle_moves(cards)),
            **{kind: [plain_move(kind)] for kind in ("accept", "decline")},
        }
    )


def _bundle_moves(cards: CardSet) -> dict[str, list[Move]]:
    additions = {
        f"{side}_{place}": [
            Move(f"{side} {place} {name}", side, (name,), (place,)) for name in offer_names(cards, f"{side}_{place}")
        ]
        for side in ("give", "ask")
        for place in ("hand", "table")
    }
    proposals = [
        Move(f"propose +{seats}" if seats else "propose all", "propose", target=seats) for seats in range(s.MAX_PLAYERS)
    ]
    return additions | {"propose": proposals, "withdraw": [plain_move("withdraw")]}


def _pair_moves(cards: CardSet) -> dict[str, list[Move]]:
    pairs = product(cards.names, repeat=2)
    return {"offer": [Move(f"offer {give} for {ask}", "offer", (give, ask), target=s.EVERYONE) for give, ask in pairs]}


def offer_names(cards: CardSet, part: str) -> tuple[str, ...]:
    """The cards that one part of an offer can hold."""
    return cards.names if part.endswith("hand") else cards.substance_names


def build_setup(
    cards: CardSet, ids: dict[str, slice], num_players: int, max_offers: int, max_rounds: int, goal: str
) -> Array:
    array, setup = new_record(s.SETUP_DTYPE)
    card_id = cards.names.index
    setup.players, setup.max_offers, setup.max_turns = num_players, max_offers, max_rounds * num_players
    setup.goal, setup.recipes_key = card_id(goal), derive_seed(cards.hash, goal)
    setup.kinds, setup.substances = len(cards.names), len(cards.substances)
    setup.deck_size = sum(cards.copies.values())
    setup.copies[: setup.kinds] = list(cards.copies.values())
    setup.order[: setup.substances] = [card_id(name) for name in cards.build_order()]
    setup.rank[: setup.substances] = setup.order[: setup.substances].argsort()

    sizes = [len(offer_names(cards, part)) for part in s.OFFER_PARTS]
    setup.give_table, setup.ask_hand, setup.ask_table, setup.offer_size = accumulate(sizes)
    setup.pairs, setup.add_to_offer = "offer" in ids, ids["end_turn"].stop
    for kind in ("discard", "end_turn", "propose", "withdraw", "accept", "decline"):
        setup[kind] = ids.get(kind, ids["accept"]).start

    for index, production in enumerate(list_productions(cards)):
        setup.first_production[card_id(production.output) + 1] = index + 1
        setup.output[index] = card_id(production.output)
        setup.procedure[index] = card_id(production.procedure)
        setup.byproduct[index] = card_id(production.byproduct) if production.byproduct else s.NO_CARD
        setup.hand_kinds.view("u8")[index] = sum(1 << card_id(name) for name in production.from_hand)
        array["procedures"].view("u8")[0] |= 1 << card_id(production.procedure)
        for counts, needs, wanted in (
            (setup.hand_need_count, setup.hand_needs, production.from_hand),
            (setup.table_need_count, setup.table_needs, production.from_table),
        ):
            counts[index] = len(wanted)
            for place, (name, count) in enumerate(wanted.items()):
                needs[index, place] = card_id(name), count
                setup.most_needed[card_id(name)] = max(setup.most_needed[card_id(name)], count)
    return array
