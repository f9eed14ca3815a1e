"""Duel for language models. Moves name cards, not slots, so that they read the same from both sides."""

from collections.abc import Sequence
from functools import lru_cache

from alchemy_env.core.game import View
from alchemy_env.core.moves import Move
from alchemy_env.duel.cards import Action, Card
from alchemy_env.duel.game import Duel
from alchemy_env.duel.state import ACTIONS_PER_TURN, CAPACITY, CHARACTERS
from alchemy_env.duel.text import ABILITIES, effect, facing, marks
from alchemy_env.interop.text.wording import Wording, wording_for
from alchemy_env.render.words import seat_name, title

_RULES = """\
The game is Duel. Whoever first makes Gold wins; if {max_turns} turns pass without it, nobody does. Nothing is hidden.
You hold 0 to {capacity} each of Energy, Lead, Copper and Silver, and work your way up through them by transmuting.
Two of nine cards are the players' characters. The other seven lie in your row (2), the center (3) and the rival's \
row (2). A card has actions on both ends, and you can play only the end that faces you.

Your turn is one rotation and then {actions} actions, one reply each:
- rotate CARD: turn round a card in your row or the center, but not the one with the token. The token moves to it.
- play CARD N: take action N of a card in your row or the center. Each card can be played once a turn.
- swap CARD CARD: exchange a card in either player's row with a center card. Both are then locked: the rival cannot \
swap them next turn.
- transmute N: use one of your character's transmutes, as often as you can pay.
- ability, free_swap CARD CARD: use your character's ability, if it is one that you choose to use.
You must take all {actions} actions if you can; end_turn is listed when you may stop.
Plain gains stop at {capacity} and losses at 0. A transmute or trade must be paid in full and its yield must fit. The \
rival cannot refuse a trade, but needs the goods and the room.

The characters, each with its transmutes and with the two ends of its card:
{cards}"""
_ASKING = "The Thief's and the Silversmith's Energy is optional: they are asked to take_energy N or decline_energy."


def _numbered(actions: Sequence[Action]) -> str:
    return " ".join(f"({number}) {effect(action)}" for number, action in enumerate(actions, 1))


@lru_cache(maxsize=64)
def _card_texts(game: Duel) -> dict[str, tuple[str, str, str]]:
    """Each character's transmutes, and the top and the bottom of its card."""

    def texts(card: Card) -> tuple[str, str, str]:
        transmutes = _numbered(game.cards.transmutes_of(card.character)).replace("transmute ", "")
        return transmutes, _numbered(card.top), _numbered(card.bottom)

    return {card.character: texts(card) for card in game.cards.cards}


@lru_cache(maxsize=4096)
def _spellings(move: Move) -> list[str]:
    if not move.cards:
        return [move.name]
    plain = " ".join([move.kind, *move.cards])
    if move.number is not None:
        return [f"{plain} {move.number}", plain, move.name]
    orders = [joint.join(cards) for cards in (move.cards, move.cards[::-1]) for joint in (" ", " with ", " and ")]
    return [*(f"{move.kind} {cards}" for cards in orders), move.name]


class DuelWording(Wording):
    game: Duel

    def rules(self) -> str:
        lines = []
        for name in CHARACTERS:
            card = self.game.cards.card(name)
            lines += [
                f"{title(name)} {ABILITIES[name]}.",
                f"  Transmutes: {self._transmutes(name)}",
                f"  One end: {_numbered(card.top)}. The other: {_numbered(card.bottom)}",
            ]
        if "take_energy" in self.game.action_layout:
            lines.append(_ASKING)
        limit = self.game.options["max_turns"]
        return _RULES.format(max_turns=limit, capacity=CAPACITY, actions=ACTIONS_PER_TURN, cards="\n".join(lines))

    def position(self, view: View, legal: Sequence[int]) -> str:
        me = view["viewer"]
        lines = [f"Duel, turn {view['turn'] + 1} of {self.game.options['max_turns']}. The first to make Gold wins."]
        for seat in (me, 1 - me):
            name = view["characters"][seat]
            held = ", ".join(f"{count} {title(item)}" for item, count in view["inventories"][seat].items())
            lines += [
                f"{seat_name(seat, me)} holds {held}. The {title(name)} {ABILITIES[name]}.",
                f"  Transmutes: {self._transmutes(name)}",
            ]
        rows = {"Your row": view["homes"][me], "Center": view["center"], "Rival's row": view["homes"][1 - me]}
        for row, cards in rows.items():
            lines += [f"{row}:", *(self._card(view, card) for card in cards)]
        if view.get("asked"):
            return "\n".join([*lines, "Your ability offers you Energy. Take some of it, or decline."])
        left = f"Actions left this turn: {view['actions_left']}."
        return "\n".join([*lines, left if view["rotated"] else f"You have yet to rotate a card. {left}"])

    def spellings(self, view: View, action: int) -> list[str]:
        return list(_spellings(self.game.move(view, action)))

    def event(self, before: View, action: int, after: View) -> list[str]:
        (line,), move, seat = super().event(before, action, after), self.game.move(before, action), before["player"]
        if move.kind not in ("play", "transmute") or move.number is None:
            return [line]
        own = self.game.cards.transmutes_of(before["characters"][seat])
        actions = facing(self.game, before, move.cards[0], seat) if move.cards else own
        return [f"{line} ({effect(actions[move.number - 1])})"]

    def _transmutes(self, character: str) -> str:
        return _card_texts(self.game)[character][0]

    def _card(self, view: View, card: str) -> str:
        _, top, bottom = _card_texts(self.game)[card]
        mine, theirs = (top, bottom) if view["top_faces"][card] == view["viewer"] else (bottom, top)
        noted = f" ({', '.join(found)})" if (found := marks(view, card)) else ""
        return f"  {card}{noted}, facing you: {mine}. Other end: {theirs}"


wording_for.register(Duel, DuelWording)
