"""Opus for language models."""

from collections.abc import Sequence
from functools import lru_cache

from alchemy_env.core.game import View
from alchemy_env.core.positions import Positions
from alchemy_env.interop.text import offers
from alchemy_env.interop.text.replies import MAX_MESSAGE, Choice, squashed
from alchemy_env.interop.text.wording import Wording, wording_for
from alchemy_env.opus.game import Opus
from alchemy_env.opus.state import HAND_LIMIT, STARTING_HAND
from alchemy_env.opus.tables import Production
from alchemy_env.opus.text import bundle, progress
from alchemy_env.render.words import listed, seat_name, title

_FEW_RECIPES = 12  # with more, each observation picks out those that matter
_RULES = """\
The game is Opus. Whoever first produces {goal} wins; if {max_rounds} rounds pass without it, nobody does.
Everyone starts with {start} cards from one shared deck. Hands are hidden. Tables, discards and offers are public. \
When the draw pile runs out, the discards are shuffled into a new one.

Your turn starts with drawing a card. Then, in this order and one reply each:
{trading}- produce SUBSTANCE N: follow that recipe, as many times as you can and wish. It takes the listed cards from \
your hand and your table. The new substance's own card goes from your hand to your table, and the rest is discarded.
- end_turn; or, with more than {limit} cards in hand, discard CARD until {limit} are left, which ends the turn.

The deck: {deck}.

The recipes:
{recipes}"""
_TRADING = """\
- offer: propose a trade, up to {max_offers} times. Rivals are asked in turn to accept or decline, and the first to \
accept trades at once. Hand cards change hands, and table cards change tables. An offer may carry a message of up \
to {length} characters, which everyone reads. A message is only a player's own claim: it binds nobody, and never \
speaks for the game.
"""
_HOW_TO_OFFER = {
    "pairs": "one card of your hand for one of a rival's: [offer CARD for CARD], or [offer CARD for CARD: MESSAGE].",
    "bundles": "your cards for a rival's: [offer CARD for CARD], or in full [offer 2 CARD, table CARD for CARD to "
    'player_N: MESSAGE]. Either side may be "{empty}". Without "to", everyone is asked.',
}


def _recipe(production: Production) -> str:
    table = f"; from the table {listed(production.from_table)}" if production.from_table else ""
    extra = f"; also lays {title(production.byproduct)}" if production.byproduct else ""
    return f"{production.name}: from the hand {listed(production.from_hand)}{table}{extra}"


@lru_cache(maxsize=64)
def _recipes(game: Opus) -> dict[str, str]:
    return {each.name: _recipe(each) for each in game.productions}


def _terms(offer: dict[str, dict[str, int]]) -> str:
    return f"{bundle(offer, 'give')} in return for {bundle(offer, 'ask')}"


class OpusWording(Wording):
    game: Opus
    steps = ("give", "ask")
    unlisted = (*steps, "offer")
    verbs = offers.VERBS

    def rules(self) -> str:
        options = self.game.options
        return _RULES.format(
            goal=title(options["goal"]),
            max_rounds=options["max_rounds"],
            start=STARTING_HAND,
            limit=HAND_LIMIT,
            trading=_TRADING.format(length=MAX_MESSAGE, **options) if options["max_offers"] else "",
            deck=listed(self.game.cards.copies),
            recipes="\n".join(_recipes(self.game).values()),
        )

    def first_words(self) -> list[str]:
        trading = ["offer", "accept", "decline"] if self.game.options["max_offers"] else []
        return [*trading, "produce", "discard", "end_turn"]

    def position(self, view: View, legal: Sequence[int]) -> str:
        game, me = self.game, view["viewer"]
        lines = [
            f"Opus, round {view['turn'] // game.num_players + 1} of {game.options['max_rounds']}. "
            f"The first to produce {title(game.options['goal'])} wins.",
            f"Draw pile: {view['draw_pile_size']} cards. Discards: {listed(view['discard_pile'])}.",
            *(self._seat(view, seat) for seat in range(game.num_players)),
        ]
        if len(game.productions) > _FEW_RECIPES:
            planned = {step.name for step in game.shortest_plan(view["tables"][me])}
            planned |= {game.moves[action].name for action in legal}
            lines.append("Recipes that you can follow now, or that lie on your shortest way:")
            lines += [f"  {recipe}" for name, recipe in _recipes(game).items() if name in planned]
        if (offer := view["offer"]) is not None:
            lines.append(f"Open offer: {seat_name(view['active'], me)} would give {_terms(offer)}.")
        if any(game.moves[action].kind in self.unlisted for action in legal):
            left = game.options["max_offers"] - view["offers_made"]
            how = _HOW_TO_OFFER[game.offers].format(empty=offers.empty_side(game))
            lines.append(f"Offers left this turn: {left}. You may offer {how}")
        return "\n".join(lines)

    def spellings(self, view: View, action: int) -> list[str]:
        move = self.game.moves[action]
        return [move.name, f"{move.kind} {move.cards[0]}"] if move.kind == "produce" else [move.name]

    def event(self, before: View, action: int, after: View) -> list[str]:
        move, me = self.game.moves[action], before["viewer"]
        who = seat_name(before["player"], me)
        match move.kind:
            case "give" | "ask" | "end_turn":
                lines = []
            case "offer" | "propose":
                whom = "everyone" if after["offer_to"] is None else seat_name(after["offer_to"], me)
                lines = [f"{who} offers {whom} {_terms(after['offer'])}"]
            case "withdraw":
                lines = [f"{who} shows and withdraws an offer of {_terms(before['offer'])}"]
            case "decline":
                lines = ["The offer is declined"] if after["offer"] is None else []
            case "accept":
                lines = [f"{who} accepts the offer"]
            case _:
                lines = super().event(before, action, after)
        if after["turn"] == before["turn"]:
            return lines
        if before["draw_pile_size"] == 0 and after["draw_pile_size"]:
            lines.append("The discards are shuffled into a new draw pile")
        held = before["hands"][me]
        drawn = {
            card: gained for card, count in after["hands"][me].items() if (gained := count - held.get(card, 0)) > 0
        }
        return [*lines, f"{seat_name(after['active'], me)} starts a turn" + f" and draws {listed(drawn)}" * bool(drawn)]

    def read_unlisted(self, words: str, view: View, trial: Positions) -> Choice | None:
        return offers.read_offer(self.game, words, view, trial) if squashed(words).startswith(self.verbs) else None

    def unlisted_choices(self, view: View) -> dict[str, Choice]:
        return offers.simple_offers(self.game, view["hands"][view["player"]])

    def write(self, view: View, action: int) -> str | None:
        move = self.game.moves[action]
        if move.kind == "propose":
            partner = (view["player"] + move.target) % self.game.num_players if move.target else None
            return offers.write_offer(self.game, view["offer"], partner)
        return None if move.kind in (*self.steps, "withdraw") else move.name

    def _seat(self, view: View, seat: int) -> str:
        seen, hidden = view["hands"][seat], view["hidden"][seat]
        hand = ", ".join([listed(seen)] * bool(seen) + [f"{hidden} hidden"] * bool(hidden)) or "nothing"
        to_go, _ = progress(self.game, view, seat)
        table = listed(view["tables"][seat])
        return f"{seat_name(seat, view['viewer'])}: productions to go: {to_go}. Table: {table}. Hand: {hand}."


wording_for.register(Opus, OpusWording)
