"""Opus for a person: recipes within reach, trades in one line, reasons for refusals, and skipping routine turns."""

import re
from collections import Counter
from functools import lru_cache
from typing import Any

from alchemy_agents.core.kit import kit_for
from alchemy_agents.games.opus.chances import OpusAnnotator
from alchemy_app.guides import routine
from alchemy_app.guides.base import Aim, Guide, Setting
from alchemy_app.guides.ways import ways_to
from alchemy_env import AlchemyEnv, Game, InputError, make_game
from alchemy_env.core.game import View
from alchemy_env.core.moves import Move
from alchemy_env.errors import unknown
from alchemy_env.formats.files import known_name, plain_name
from alchemy_env.opus.cards import load_cards
from alchemy_env.opus.game import GOAL
from alchemy_env.opus.state import HAND_LIMIT, MAX_COPIES, MAX_PLAYERS, OFFER_MODES
from alchemy_env.opus.text import recipe
from alchemy_env.render.words import listed, title

_TRADE_EXAMPLE = "trade 2 fire, table azoth for mixing with player_1"
_TRADE = re.compile(r"trade\s+(.+?)\s+for\s+(.+?)(?:\s+(?:with|to)\s+(?:all|everyone|(?:player[_ ]?)?(\d)))?")
_CARDS = re.compile(r"(?:(\d{1,9})\s+)?(?:(table|hand)\s+)?(.+)")
_OFFERING = ("give", "ask", "offer", "propose")
# More than half of all wins take the last two productions in one turn.
_NEAR = {1: "one production", 2: "two productions"}


class OpusGuide(OpusAnnotator, Guide):
    hint_agent = "engine"
    stand_in = "greedy"
    help = (
        f"Draw, trade, produce, then discard down to {HAND_LIMIT}. The first to produce the goal wins.",
        f"{_TRADE_EXAMPLE}: offer a trade. Either side may be 'nothing'; without 'with', everyone is asked.",
        "skip: discard spare cards until you can produce, an offer would help, or a rival is about to win.",
    )
    quiet_kinds = ("give", "ask")
    typed_kinds = ("offer",)
    landmark_kinds = ("produce", "accept")
    aimed_kind = "produce"
    title = "Opus"
    blurb = "Gather elements, trade with your rivals, and climb a tree of recipes. Hands are hidden."
    rules = (
        ("Goal", "Be the first to produce the goal substance. Its recipe needs others, which you produce first."),
        ("A turn", "You draw a card. Then you may trade, then produce, and last you discard, in that order."),
        ("Cards", "There are elements, procedures and substances. A substance in your hand is only a blueprint."),
        (
            "Produce",
            "Play a substance's own card with the procedure and the elements of its recipe, all from your hand. "
            "Substances in the recipe must lie on your table, and are used up. The new one is laid on your table.",
        ),
        ("Trade", "Offer cards for cards. Offers are public, and the first rival to accept makes the trade."),
        (
            "Discard",
            f"With more than {HAND_LIMIT} cards in hand, you discard down to {HAND_LIMIT}, which ends your turn.",
        ),
        ("What is known", "Tables and discards are open. A card in a hand is known once it is offered or traded."),
        (
            "Fast-forward",
            "It takes your routine turns: it discards spare cards and declines offers that do not help. It stops when "
            "you can produce, when an offer would help you, and when a rival is about to win.",
        ),
        (
            "Work toward",
            "Choose a substance, and fast-forward collects its cards and makes the steps that lead to it. "
            "It stops when you can produce that substance.",
        ),
        ("Keep", "Press Keep under a card, and fast-forward neither discards it nor uses it for a step on the way."),
    )
    card_sets = {
        "default": "The full recipe tree. The whole game takes hundreds of rounds; a nearer goal makes it shorter.",
        "market": "A short game of about 20 rounds for three to six players, in which trades decide.",
        "short": "A race of about 30 rounds for two players, with a small deck and a goal of three recipes.",
    }
    board = "opus"

    def rules_of(self, game: Game) -> tuple[tuple[str, str], ...]:
        limit = f"If nobody has won after {game.options['max_rounds']:,} rounds, the game ends with no winner."
        return *self.rules, ("The limit", limit)

    def opponents(self, game: Game) -> dict[str, str]:
        weak = {
            "passive": "It never produces or trades, so you can learn the recipes in peace.",
            "random": "It picks any legal move.",
        }
        scripted = {
            "greedy": "A scripted player that follows its shortest plan, and trades one card for one.",
            "lopsided": "Like greedy, but it offers only trades that favour itself.",
            "mcts:400": "Tree search around greedy's moves, with 400 simulations a move.",
        }
        hoarder = {"hoarder": "Like greedy, but it keeps every copy of one procedure from its rivals."}
        has_plain = "ppo-v2" in kit_for(game).policies(game)
        trained = {"ppo-v2": "A policy network that learnt from wins alone."} if has_plain else {}
        trained |= {
            "ppo-v1": "A policy network that learnt with the help of a planner.",
            "mcts:400+ppo-v1": "A policy network that a planner helps, with 400 simulations a move.",
            "engine": "A value network that tries each move, and foresees who will accept an offer.",
        }
        # On the market there is a way round every procedure, so hoarding one only clogs the hand.
        is_market = game.cards_hash == load_cards("market").hash
        return weak | (hoarder | scripted if is_market else scripted | hoarder) | trained

    def refusal(self, env: AlchemyEnv, action: int) -> str:
        game: Any = env.game
        view, move = env.seat_view(env.agent_selection), game.moves[action]
        hand, table = routine.cards_of(env, view["player"])
        if view["phase"] == "respond":
            return "you lack what the offer asks for" if move.kind == "accept" else "answer the offer first"
        if move.kind in _OFFERING:
            return _unofferable(game, view, move)
        if move.kind in ("accept", "decline", "withdraw"):
            return f"there is no offer to {move.kind}"
        if view["offer"] is not None:
            return "propose or withdraw your offer first"
        if move.kind == "produce" and view["phase"] == "discard":
            return "you have begun to discard, so you can produce again only next turn"
        if move.kind == "produce":
            production = game.productions[action]
            lacks = {"in hand": Counter(production.from_hand) - hand}
            lacks["on your table"] = Counter(production.from_table) - table
            return "you lack " + ", and ".join(f"{listed(cards)} {place}" for place, cards in lacks.items() if cards)
        if move.kind == "end_turn":
            return f"discard down to {HAND_LIMIT} cards, which ends your turn"
        if hand.total() <= HAND_LIMIT:
            return f"you discard only when you hold more than {HAND_LIMIT} cards"
        return f"you hold no {title(move.cards[0])}"

    def objection(self, env: AlchemyEnv, action: int) -> str | None:
        view, move, players = env.seat_view(env.agent_selection), env.game.moves[action], env.game.num_players
        if move.kind not in ("offer", "propose"):
            return None
        offer = view["offer"] or {"ask_hand": {move.cards[1]: 1}, "ask_table": {}}
        seats_on = [move.target] if move.target else range(1, players)
        reasons = [_why_unable(env.game, view, (view["player"] + each) % players, offer) for each in seats_on]
        if not all(reasons):
            return None
        return f"nobody could accept that: {'; '.join(list(dict.fromkeys(reasons))[:2])}"

    def routine_move(self, env: AlchemyEnv, aim: Aim) -> int | str:
        return routine.routine_move(env, aim)

    def threats(self, env: AlchemyEnv, seat: int) -> list[str]:
        game: Any = env.game
        rivals = [rival for rival in range(game.num_players) if rival != seat]
        left = {rival: ways_to(game).length(routine.cards_of(env, rival)[1]) for rival in rivals}
        return [f"player_{rival} is {_NEAR[count]} from winning" for rival, count in left.items() if count in _NEAR]

    def checked_aim(self, env: AlchemyEnv, seat: int, aim: Aim) -> Aim:
        if aim.target not in (None, *env.game.cards.substance_names):
            raise InputError(unknown("substance", aim.target, env.game.cards.substance_names))
        return aim._replace(keep=tuple((Counter(aim.keep) & routine.cards_of(env, seat)[0]).elements()))

    def course(self, env: AlchemyEnv, seat: int, aim: Aim) -> dict[str, Any]:
        game: Any = env.game
        plan = routine.course(game, *routine.cards_of(env, seat), aim)
        end = game.options["goal"] if ways_to(game).ends_with(plan[-1]) or aim.target is None else aim.target
        return aim._asdict() | {"end": end, "plan": [game.productions.index(step) for step in plan]}

    def notes(self, env: AlchemyEnv) -> list[str]:
        game: Any = env.game
        hand, table = routine.cards_of(env, env.seat(env.agent_selection))
        planned, lines = {step.name for step in routine.course(game, hand, table, Aim())}, []
        for production in sorted(game.productions, key=lambda each: each.name not in planned):
            lacking = Counter(production.from_hand) - hand
            if not Counter(production.from_table) - table and (production.name in planned or lacking.total() <= 1):
                need = f"you lack {listed(lacking)}" if lacking else "ready"
                lines.append(f"  {'*' if production.name in planned else ' '} {recipe(production)}: {need}")
        return ["Recipes within reach (* is on your shortest way to the goal):", *lines]

    def parse(self, env: AlchemyEnv, line: str) -> list[int] | None:
        if line.split()[0] != "trade":
            return None
        if not (match := _TRADE.fullmatch(line)):
            raise InputError(f"write a trade like this: {_TRADE_EXAMPLE}")
        game: Any = env.game
        seat, (given, asked, partner) = env.seat(env.agent_selection), match.groups()
        rivals = [other for other in range(game.num_players) if other != seat]
        if partner is not None and int(partner) not in rivals:
            raise InputError(f"your rivals are {', '.join(f'player_{other}' for other in rivals)}")
        gives, asks = _cards_in(game, given), _cards_in(game, asked)
        if game.offers == "pairs":
            if partner is not None or [[place for place, _ in side] for side in (gives, asks)] != [["hand"]] * 2:
                raise InputError("in this game an offer is one hand card for another, to everyone: trade CARD for CARD")
            return [env.action_names.index(f"offer {gives[0][1]} for {asks[0][1]}")]
        if not gives and not asks:
            raise InputError("a trade needs at least one card")
        names = [f"{side} {place} {card}" for side, cards in (("give", gives), ("ask", asks)) for place, card in cards]
        names.append("propose all" if partner is None else f"propose +{(int(partner) - seat) % game.num_players}")
        return [env.action_names.index(name) for name in names]

    def settings(self, game: Any) -> list[Setting]:
        lengths = {name: len(game.replace(goal=name).shortest_plan()) for name in game.cards.substance_names}
        ladder = sorted(lengths, key=lengths.__getitem__)
        steps = [f"{lengths[name]} step{'s' * (lengths[name] != 1)}" for name in ladder]
        return [
            Setting("num_players", "Players", range(2, MAX_PLAYERS + 1), 4 if game.cards.goal else 2),
            Setting("goal", "Goal", ladder, game.options["goal"], steps, shapes_agents=False),
            Setting("offers", "Offers", OFFER_MODES, game.offers, ("any cards", "one for one")),
        ]

    def with_cards(self, game: str, file: str) -> Game:
        cards = load_cards(file)
        goal = cards.goal or (GOAL if GOAL in cards.substance_names else cards.build_order()[-1])
        return make_game(game, cards=cards, goal=goal)

    def legend(self, game: Any) -> dict[str, Any]:
        kinds = {"substance": game.cards.substance_names, "element": game.cards.elements}
        kinds["procedure"] = game.cards.procedures
        return {
            "kinds": {name: kind for kind, names in kinds.items() for name in names},
            "productions": [each._asdict() for each in game.productions],
            "whole_plan": len(game.shortest_plan()),
            "near": max(_NEAR),
            "hand_limit": HAND_LIMIT,
        }

    def scene(self, game: Any, snapshot: dict[str, Any], viewer: int | None) -> dict[str, Any]:
        view: View = game.view(snapshot, viewer)
        plans = [
            () if seat == view["winner"] else _plan(game, tuple(table.items()))
            for seat, table in enumerate(view["tables"])
        ]
        limit = game.options["max_rounds"]
        clock = f"Round {min(view['turn'] // game.num_players + 1, limit)}"
        return view | {"plans": plans, "clock": clock, "limit": f"{limit} round{'s' * (limit != 1)}"}


@lru_cache(256)
def _plan(game: Any, table: tuple[tuple[str, int], ...]) -> tuple[int, ...]:
    """The shortest plan as action ids. Tables seldom change, and a review asks at every move."""
    return tuple(game.productions.index(step) for step in game.shortest_plan(dict(table)))


def _unofferable(game: Game, view: View, move: Move) -> str:
    if not (most := game.options["max_offers"]):
        return "this game is played without trades"
    if view["phase"] != "trade":
        return "offers come before you produce or discard, so you can trade again next turn"
    if view["offers_made"] >= most:
        return f"you have made all {most} offers of this turn" if most > 1 else "you have made this turn's offer"
    if move.kind == "propose":
        return "a trade needs at least one card" if view["offer"] is None else "there is no such rival"
    card, hands = move.cards[0], view["hands"]
    if move.kind == "offer" and card == move.cards[1]:
        return "ask for another card than you give"
    if move.kind == "offer":
        return "your rivals' hands are empty" if card in hands[view["player"]] else f"you hold no {title(card)}"
    place = move.slots[0]
    count = (view["offer"] or {}).get(f"{move.kind}_{place}", {}).get(card, 0)
    if move.kind == "give":
        where = "in hand" if place == "hand" else "on your table"
        return f"you have {f'only {count}' if count else 'no'} {title(card)} {where}"
    if place == "table":
        asked = Counter((view["offer"] or {}).get("ask_table")) + Counter([card])
        return f"no one rival has {listed(asked)} on the table"
    if count == game.cards.copies[card]:
        return f"the deck has only {count} {title(card)}"
    sizes = [sum(hand.values()) + hidden for hand, hidden in zip(hands, view["hidden"], strict=True)]
    return f"no rival holds more than {max(size for seat, size in enumerate(sizes) if seat != view['player'])} cards"


def _why_unable(game: Game, view: View, rival: int, offer: dict[str, Any]) -> str:
    """What shows that a rival cannot have all that is asked for; empty if it may."""
    if absent := Counter(offer["ask_table"]) - Counter(view["tables"][rival]):
        return f"player_{rival}'s table lacks {listed(absent)}"
    wanted = Counter(offer["ask_hand"]) - Counter(view["hands"][rival])
    seen = sum(map(Counter, (*view["hands"], *view["tables"], view["discard_pile"])), Counter[str]())
    for card, count in wanted.items():
        if count > (unseen := (copies := game.cards.copies[card]) - seen[card]):
            return f"you can see where {f'{seen[card]} of the' if unseen else 'all'} {copies} {title(card)} cards lie"
    if wanted.total() > view["hidden"][rival]:
        return (
            f"player_{rival} has only {view['hidden'][rival]} hidden cards, and is not known to hold {listed(wanted)}"
        )
    return ""


def _cards_in(game: Game, words: str) -> list[tuple[str, str]]:
    """ "2 fire, table azoth" as each card's place and name."""
    cards = []
    for part in re.split(r"\s*(?:,|\+|\band\b)\s*", words):
        if part != "nothing" and (match := _CARDS.fullmatch(part)):
            count, place, card = match.groups()
            choices = game.cards.substance_names if place == "table" else game.cards.names
            card = known_name("substance" if place == "table" else "card", plain_name(card), choices)
            cards += [(place or "hand", card)] * min(int(count or 1), MAX_COPIES + 1)
    return cards
