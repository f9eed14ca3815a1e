"""A game that is played by reading text and replying in text."""

from typing import Any

from alchemy_env.catalog import make_game
from alchemy_env.core.aec import ONLY_ROW, AlchemyEnv
from alchemy_env.core.game import Game
from alchemy_env.errors import InputError, shown
from alchemy_env.interop.text.narrator import Narrator
from alchemy_env.interop.text.replies import TRIES, InvalidReplyError


def forfeit_returns(game: Game, forfeited: int) -> list[float]:
    return [-1.0 if seat == forfeited else 1 / (game.num_players - 1) for seat in range(game.num_players)]


class TextEnv:
    """A game that is played in text, for language models.

    `game` is a name or a game, and the keywords are its options. `list_moves=False` shows no list of moves.
    """

    def __init__(self, game: str | Game, *, list_moves: bool = True, **options: Any) -> None:
        self.list_moves = list_moves
        self.game = game.replace(**options) if isinstance(game, Game) else make_game(game, **options)
        self.env = AlchemyEnv(self.game)  # the same game as numbers; read it, but step only through this class
        self.invalid_replies = [0] * self.game.num_players
        self.forfeited: int | None = None  # a seat
        self.problem: str | None = None  # what was wrong with the last reply

    def reset(self, seed: int | None = None, snapshot: dict[str, Any] | None = None) -> None:
        """Deal a new game, or play on from `snapshot`."""
        self.env.reset(seed, None if snapshot is None else {"snapshot": snapshot})
        self.narrator = Narrator(self.game, self.env.positions.states, asks_forced=True)
        self.invalid_replies, self.forfeited, self.problem = [0] * self.game.num_players, None, None
        self._tries = 0
        self._taught: set[int] = set()

    @property
    def player(self) -> int:
        """The seat that has to reply."""
        return int(self.env.positions.states["player"][0])

    @property
    def done(self) -> bool:
        """Whether the game has ended, by a win, the limit or a forfeit."""
        return bool(self.env.positions.states["over"][0]) or self.forfeited is not None

    @property
    def returns(self) -> list[float]:
        """By seat, and 0 until the end. A seat that forfeits gets −1, and the others share 1."""
        if self.forfeited is None:
            return list(self.env.positions.returns(ONLY_ROW)[0].tolist())
        return forfeit_returns(self.game, self.forfeited)

    def observe(self) -> str:
        """The text for `player`. It starts with the rules, until that seat has replied once."""
        self._require_game()
        observation = self.observation()
        return observation if self.player in self._taught else f"{self.rules(self.player)}\n\n{observation}"

    def rules(self, seat: int) -> str:
        """The rules, as that seat is told them."""
        return self.narrator.rules(seat, self.list_moves)

    def observation(self) -> str:
        """The text for `player`, without the rules."""
        return self.narrator.observation(self.problem, self.list_moves)

    def step(self, reply: str) -> None:
        """Play the move in the reply of `player`. An invalid reply sets `problem`, and the second in a row forfeits."""
        self._require_game()
        if not isinstance(reply, str):
            raise InputError(f"a reply must be a string, not {shown(reply)}")
        self._taught.add(self.player)
        try:
            actions, message = self.narrator.read(reply)
        except InvalidReplyError as error:
            self.problem = str(error)
            self.invalid_replies[self.player] += 1
            self._tries += 1
            self.forfeited = self.player if self._tries == TRIES else None
            return
        self.problem, self._tries = None, 0
        for count, action in enumerate(actions, 1):
            self.env.step(action)
            self.narrator.follow(action, message if count == len(actions) else "")

    def _require_game(self) -> None:
        if self.done:
            raise RuntimeError("the game is over; call reset()")
