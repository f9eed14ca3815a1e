"""Following one game, to write each seat's observations and read its replies."""

from collections import deque

import numpy as np

from alchemy_env.core.aec import ONLY_ROW
from alchemy_env.core.game import Game, View
from alchemy_env.core.positions import Positions
from alchemy_env.interop.text.replies import Choice, InvalidReplyError, harmless, last_move, squashed
from alchemy_env.interop.text.wording import wording_for
from alchemy_env.jit.fields import Array
from alchemy_env.render.words import seat_name

MAX_NEWS = 60  # lines; the oldest give way
_HOW_TO_REPLY = (
    "How to reply: think first if you like, then write one move in square brackets, as in the list that ends each "
    "observation. Your last bracketed move counts. After an invalid reply you are told why and may try once more; "
    "a second one in a row forfeits the game."
)


class Narrator:
    """`start` is a length-1 array of states. Unless it `asks_forced` moves, news lasts until a seat's real choice."""

    def __init__(self, game: Game, start: Array, asks_forced: bool = False) -> None:
        self.game, self.wording = game, wording_for(game)
        self.positions = Positions([game], 1)
        self.positions.put(ONLY_ROW, start)
        self.moves_followed = 0
        self._asks_forced = asks_forced
        self._views = self._look()
        self._news = [deque[str](maxlen=MAX_NEWS) for _ in self._views]
        self._verbs = {move.kind for move in game.moves} | set(self.wording.verbs)

    @property
    def player(self) -> int:
        return int(self.positions.states["player"][0])

    @property
    def legal(self) -> list[int]:
        return [int(action) for action in np.flatnonzero(self.positions.legal[0])]

    def follow(self, action: int, message: str = "") -> None:
        mover, was_asked, earlier = self.player, self._asks_forced or len(self.legal) > 1, self._views
        self.positions.move(ONLY_ROW, [action])
        self.moves_followed += 1
        self._views = self._look()
        if was_asked:
            self._news[mover].clear()
        for seat, news in enumerate(self._news):
            lines = self.wording.event(earlier[seat], action, self._views[seat])
            if message:
                lines.insert(1, f'{seat_name(mover, seat)} says, in their own words: "{harmless(message)}"')
            news.extend(lines)

    def rules(self, seat: int) -> str:
        players = self.game.num_players
        return f"You are player_{seat}, one of {players} players.\n\n{self.wording.rules()}\n\n{_HOW_TO_REPLY}"

    def observation(self, problem: str | None = None) -> str:
        """What the seat that decides is told. `problem` is what was wrong with its last reply."""
        parts = [self.news(self.player), self.wording.position(self._views[self.player], self.legal)]
        if problem is not None:
            parts.insert(0, f"Your last reply was invalid: {problem}. Another invalid reply forfeits the game.")
        moves = " ".join(f"[{spellings[0]}]" for spellings in self._listed().values())
        return "\n\n".join([*filter(None, parts), f"Legal moves: {moves}"])

    def news(self, seat: int) -> str:
        lines = self._news[seat]
        return "\n".join(["What has happened:", *(f"- {line}" for line in lines)]) if lines else ""

    def read(self, reply: str) -> Choice:
        """The actions that a reply of the deciding seat stands for. Raises `InvalidReplyError`."""
        words, listed = last_move(reply, self._verbs), self._listed()
        whole, without_remark = squashed(words), squashed(words.partition(":")[0])
        for matches in (
            [action for action, ways in listed.items() if words == ways[0]],
            [action for action, ways in listed.items() if whole in map(squashed, ways)],
            [action for action, ways in listed.items() if without_remark in map(squashed, ways)],
        ):
            if len(matches) == 1:
                return Choice((matches[0],))
        trial = self.positions.blank(1)
        trial.put(ONLY_ROW, self.positions.states)
        if (choice := self.wording.read_unlisted(words, self._views[self.player], trial)) is None:
            raise InvalidReplyError(f'"{harmless(words, 60)}" is not among the moves that you can make now')
        return choice

    def reply_for(self, action: int) -> str | None:
        """The reply that ends in this action, if one does."""
        words = self.wording.write(self._views[self.player], action)
        return None if words is None else f"[{words}]"

    def _listed(self) -> dict[int, list[str]]:
        view, moves = self._views[self.player], self.game.moves
        actions = [action for action in self.legal if moves[action].kind not in self.wording.unlisted]
        return {action: self.wording.spellings(view, action) for action in actions}

    def _look(self) -> list[View]:
        snapshot = self.game.snapshot(self.positions.states)
        return [self.game.view(snapshot, seat) for seat in range(self.game.num_players)]
