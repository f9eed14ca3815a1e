"""Duel for a person: moves by their cards' names, reasons for refusals, and a screen that fits 24 lines."""

import difflib
from collections.abc import Mapping
from typing import Any

from alchemy_agents.games.duel.kit import DuelAnnotator
from alchemy_app.guides.base import Guide, Setting
from alchemy_env import AlchemyEnv, Game, InputError
from alchemy_env.core.game import View
from alchemy_env.core.moves import Move
from alchemy_env.duel import log, text
from alchemy_env.duel.cards import Action
from alchemy_env.duel.game import OPTIONAL_ENERGY
from alchemy_env.duel.snapshot import slots
from alchemy_env.duel.state import CAPACITY, CHARACTERS
from alchemy_env.formats.files import plain_name
from alchemy_env.render.words import amounts, title

_MENU_LINES, _COLUMN = 9, 40
_SWAPS = ("swap", "free_swap")


class DuelGuide(DuelAnnotator, Guide):
    hint_agent = "engine"
    help = (
        "Each turn, rotate one card and then take three actions. The first Gold wins.",
        "Moves have names that never shift: rotate mage, play mage 2, swap mage thief.",
        "E, L, C, S and G are Energy, Lead, Copper, Silver and Gold.",
    )
    title = "Duel"
    blurb = "Two alchemists share seven cards and race from lead to gold. Nothing is hidden."
    rules = (
        ("Goal", "Make Gold before your rival does. Lead becomes Copper, Copper Silver, and Silver Gold."),
        ("Items", f"You hold up to {CAPACITY} each of Energy, Lead, Copper and Silver. Most transmutes burn Energy."),
        ("A turn", "Rotate one card in your row or the center. Then take three actions: play, transmute or swap."),
        ("Cards", "A card has two ends, and you can use only the one that faces you. Rotating exchanges them."),
        ("Play", "Use one action of a card in your row or the center. Each card can be played once a turn."),
        ("Transmute", "Use one of your character's own transmutes, as often as you can pay for it."),
        ("Trades", "A card's trade is forced. If both of you have the items and the room, your rival cannot refuse."),
        ("Swap", "Exchange a center card with one in either home row. Only its owner can use a home row."),
        ("The token", "It lies on the card that was rotated last. That card cannot be rotated on the next turn."),
        ("Locks", "The cards that your rival swapped last turn are locked: you can use them, but not swap them."),
        ("Characters", "Each of you has a character with an ability, which is written beside its name."),
    )
    card_sets = {
        "default": "The standard cards. Some characters are stronger than others.",
        "balanced": "The same cards, with the prices of transmutes tuned so that every character has a fair chance.",
    }
    # The weaker ones err by seeing less far. None of them makes a random move.
    levels = {
        "mcts-v0:12": "Beginner",
        "mcts-v0:1000": "Novice",
        "mcts-v0:12+ppo-v0": "Apprentice",
        "ppo-v1": "Journeyman",
        "engine-v1:15": "Adept",
        "engine-v1:300": "Master",
        "engine-v1:5000": "Magus",
    }
    log_moves = 2000  # a whole game, so that the log adds up to the inventories
    board = "duel"

    def rules_of(self, game: Game) -> tuple[tuple[str, str], ...]:
        lead, turns = 1 + int(game.options.get("head_start", 0)), game.options["max_turns"]
        start = f"Player 0 moves first and has no Lead. To make up for moving second, Player 1 starts with {lead} Lead."
        limit = f"If nobody has made Gold after {turns} turns, counting both players', the game ends with no winner."
        return *self.rules, ("The start", start), ("The limit", limit)

    def opponents(self, game: Game) -> dict[str, str]:
        return {
            "random": "It picks any legal move.",
            "greedy": "A scripted player that takes whatever gains most right now, and makes no plan.",
            "mcts-v0:12": "It tries a dozen short lines of play, and often misses a better one.",
            "mcts-v0:1000": "Tree search that tries 1,000 lines of play, and values them by a rule of thumb.",
            "ppo-v0": "A small policy network that reads any cards, and does not look ahead.",
            "mcts-v0:12+ppo-v0": "A small policy network that also tries a dozen lines of play.",
            "ppo-v1": "A policy network that learnt by playing itself. It does not look ahead.",
            "ppo-v3": "A larger policy network that learnt only from winning and losing. It does not look ahead.",
            "ppo-v2": "A policy network that learnt from the engine. It does not look ahead.",
            "engine-v1:15": "The engine, a value network under minimax search, limited to 15 positions a move.",
            "engine-v1:300": "The engine, searching 300 positions a move.",
            "engine-v1:5000": "The engine, searching 5,000 positions a move.",
            "engine": "The engine that gives hints and reviews games. It is as strong as the last level.",
        }

    def opening(self, deal: dict[str, Any]) -> list[tuple[int, str]]:
        return log.opening(deal)

    def narrate(self, game: Any, snapshot: dict[str, Any], action: int, reader: int | None) -> str:
        if game.moves[action].kind in ("rotate", "take_energy"):
            return log.entry(game, snapshot, action, reader)
        return text.move(game, game.view(snapshot, reader), action)

    def outcome(self, env: AlchemyEnv, action: int) -> str:
        game: Any = env.game
        if game.moves[action].kind not in log.MOVES_WITH_ITEMS:
            return ""
        own, rivals = log.changes_by(game, env.snapshot(), action)
        if own["gold"]:
            return "you win"
        changes = [
            who + ", ".join(f"{count:+} {title(item)}" for item, count in moved.items())
            for who, moved in (("", own), ("rival ", rivals))
            if moved
        ]
        return "; ".join(changes) or "no change"

    def refusal(self, env: AlchemyEnv, action: int) -> str:
        game: Any = env.game
        view = env.seat_view(env.agent_selection)
        move, character = game.move(view, action), view["characters"][view["player"]]
        if move.kind in text.ANSWERS:
            return "that much Energy is not on offer" if view.get("asked") else "no Energy is on offer"
        if view.get("asked"):
            return "first decide about your extra Energy"
        if move.kind == "rotate":
            token = f"{title(move.cards[0])} has the token: your rival has just rotated it"
            return "you have rotated already this turn" if view["rotated"] else token
        if move.kind == "ability" and character not in text.ABILITY_MOVES:
            return f"the {title(character)}'s ability is not a move of its own"
        if move.kind == "free_swap" and character != "guild_master":
            return "only the Guild Master has a free swap"
        if move.kind in ("ability", "free_swap") and view["ability_used"]:
            return "you have used your ability this turn"
        if move.kind == "ability" and character == "chemist":
            return "the Chemist's ability comes before the rotation" if view["rotated"] else "you need 1 Energy"
        if move.kind in _SWAPS and (locked := [card for card in move.cards if card in view["locked"]]):
            return f"{title(locked[0])} is locked: your rival swapped it last turn"
        if not view["rotated"]:
            return "rotate a card first"
        if not view["actions_left"]:
            return "you have no actions left this turn"
        if move.kind == "end_turn":
            return "you must take all three actions"
        if move.kind == "ability":
            return "you need 1 Silver, and room for 4 Copper"
        return _unplayable(game, view, move) if move.number else super().refusal(env, action)

    def position(self, game: Any, snapshot: dict[str, Any], reader: int | None) -> str:
        return text.compact_position(game, game.view(snapshot, reader))

    def order(self, game: Game, actions: list[int]) -> list[int]:
        return sorted(actions, key=lambda action: game.moves[action].kind in _SWAPS)

    def menu(self, env: AlchemyEnv, actions: list[int]) -> list[str]:
        view = env.seat_view(env.agent_selection)
        numbered = {number: env.game.move(view, action) for number, action in enumerate(actions, 1)}
        lines: list[str] = []
        for number, move in numbered.items():
            if move.kind not in _SWAPS:
                outcome = text.abbreviated(self.outcome(env, actions[number - 1]))
                entry = f"{number:2}. {_name(move)}" + f": {outcome}" * bool(outcome)
                if lines and max(len(lines[-1]), len(entry)) < _COLUMN:
                    entry = lines.pop().ljust(_COLUMN) + entry
                lines.append(entry)
        for kind in _SWAPS:
            swaps = {number: move for number, move in numbered.items() if move.kind == kind}
            lines += _swap_lines(swaps, _MENU_LINES - len(lines) - 1)
        return lines

    def parse(self, env: AlchemyEnv, line: str) -> list[int] | None:
        game: Any = env.game
        view, typed, names = env.seat_view(env.agent_selection), plain_name(line), {}
        for action in range(len(game.moves)):
            move = game.move(view, action)
            names[_name(move)] = names[_name(move._replace(cards=move.cards[::-1]))] = action
            if move.kind == "play" and move.number == len(text.facing(game, view, move.cards[0], view["player"])) == 1:
                names[f"play {move.cards[0]}"] = action
        if found := [action for name, action in names.items() if plain_name(name) == typed]:
            return found[:1]
        if typed.startswith(("play", "rotate")) and (
            far := [c for c in view["homes"][1 - view["player"]] if c in typed]
        ):
            raise InputError(f"{title(far[0])} is in your rival's row; swap it to the center first")
        if typed.startswith((*_SWAPS, "play", "rotate", "transmute")):
            close = difflib.get_close_matches(line[:100], names, n=1)
            fix = f"did you mean {close[0]!r}?" if close else "a swap names a home card and a center card"
            raise InputError(f"no such move; {fix if close or 'swap' in typed else 'type a listed name'}")
        return None

    def settings(self, game: Game) -> list[Setting]:
        notes = ("always", "you decide")
        return [
            Setting("optional_energy", "Thief's and Silversmith's Energy", OPTIONAL_ENERGY, "take", notes),
            Setting("head_start", "More Lead for the second seat", (0, 3), 0, ("as printed", "even"), False),
        ]

    def legend(self, game: Game) -> dict[str, Any]:
        def shown(actions: tuple[Action, ...]) -> list[dict[str, Any]]:
            return [each.meaning() | {"text": text.effect(each)} for each in actions]

        cards = {
            name: {
                "top": shown(game.cards.card(name).top),
                "bottom": shown(game.cards.card(name).bottom),
                "transmutes": shown(game.cards.transmutes_of(name)),
                "ability": text.ABILITIES[name],
                "ability_move": text.ABILITY_MOVES.get(name),
            }
            for name in CHARACTERS
        }
        return {"cards": cards, "capacity": CAPACITY}

    def scene(self, game: Any, snapshot: dict[str, Any], viewer: int | None) -> dict[str, Any]:
        view: View = game.view(snapshot, viewer)
        limit = game.options["max_turns"]
        clock = {"clock": f"Turn {min(view['turn'] + 1, limit)}", "limit": f"{limit} turn{'s' * (limit != 1)}"}
        return view | clock | {"slots": slots(view, view["player"])}


def _name(move: Move) -> str:
    """A name that stays the same wherever the move's cards lie."""
    return " ".join([move.kind, *move.cards, *([str(move.number)] if move.number else [])])


def _swap_lines(swaps: Mapping[int, Move], room: int) -> list[str]:
    """A line for each home card; or, if those need more than `room` lines, one for all."""
    partners: dict[str, list[str]] = {}
    for number, move in swaps.items():
        partners.setdefault(f"{move.kind} {move.cards[0]}", []).append(f"{number:2}. {move.cards[1]:13}")
    if len(partners) <= max(room, 1):
        return [f"    {start:22} {' '.join(ends)}".rstrip() for start, ends in partners.items()]
    return [f"    {swaps[min(swaps)].kind} HOME_CARD CENTER_CARD: any two that are not locked"]


def _unplayable(game: Any, view: View, move: Move) -> str:
    seat, card = view["player"], next(iter(move.cards), None)
    character, own, rivals = view["characters"][seat], view["inventories"][seat], view["inventories"][1 - seat]
    printed = game.cards.transmutes_of(character) if card is None else text.facing(game, view, card, seat)
    if card in view["played"]:
        return f"you have played {title(str(card))} already this turn"
    if move.number is None or move.number > len(printed):
        return f"{title(card or character)} has no action {move.number} for you"
    action = printed[move.number - 1]
    given = {item: count for item, count in action.give.items() if (character, item) != ("trader", "energy")}
    taken = action.get | next((getattr(action, key) for key in ("take", "rival_loses") if key in action.required), {})
    for who, needed, held in (("you need", action.pay | given, own), ("your rival needs", taken, rivals)):
        if lacking := {item: count - held[item] for item, count in needed.items() if count > held[item]}:
            return f"{who} another {amounts(lacking)}"
    return f"it would not fit: nobody holds more than {CAPACITY} of an item"
