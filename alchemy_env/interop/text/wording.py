"""How one game is put into words for a language model."""

from collections.abc import Sequence
from functools import singledispatch

from alchemy_env.core.game import Game, View
from alchemy_env.core.positions import Positions
from alchemy_env.interop.text.replies import Choice
from alchemy_env.render.words import seat_name


class Wording:
    """The defaults suit any game that has a text view. All texts are made from a seat's view alone."""

    steps: tuple[str, ...] = ()  # kinds of move that only lead up to another, within one reply
    unlisted: tuple[str, ...] = ()  # those, and kinds with too many moves to list
    # First words of moves, besides the kinds of the game's own.
    verbs: tuple[str, ...] = ()

    def __init__(self, game: Game) -> None:
        self.game = game

    def rules(self) -> str:
        return self.game.explain_card_set(self.game.cards)

    def first_words(self) -> list[str]:
        """What moves start with, for a model that is shown no list of them."""
        return list(dict.fromkeys(move.kind for move in self.game.moves))

    def position(self, view: View, legal: Sequence[int]) -> str:
        return self.game.view_text(view)

    def spellings(self, view: View, action: int) -> list[str]:
        """The ways to write a move. The first is the one that is listed."""
        return [self.game.action_names[action]]

    def event(self, before: View, action: int, after: View) -> list[str]:
        """Lines that tell the viewer of a move. Those of a move that can carry a message start with it."""
        return [f"{seat_name(before['player'], before['viewer'])}: {self.spellings(before, action)[0]}"]

    def read_unlisted(self, words: str, view: View, trial: Positions) -> Choice | None:
        """The choice that words outside the list stand for, if any. It may be tried out on `trial`."""
        return None

    def unlisted_choices(self, view: View) -> dict[str, Choice]:
        """Words outside the list that a constrained model may choose from. Those that are not legal are dropped."""
        return {}

    def write(self, view: View, action: int) -> str | None:
        """The reply that ends in this action; None for a step toward a later one, or what no reply says."""
        return self.spellings(view, action)[0]


@singledispatch
def wording_for(game: Game) -> Wording:
    """A game's wording. `wording_for.register(GameClass, WordingClass)` gives a new game its own."""
    return Wording(game)
