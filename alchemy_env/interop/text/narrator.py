"""Following one game, to write each seat's observations and read its replies."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import compress, zip_longest

import numpy as np

from alchemy_env.core.aec import ONLY_ROW
from alchemy_env.core.game import Game, View
from alchemy_env.core.positions import Positions
from alchemy_env.interop.text.replies import Choice, InvalidReplyError, final_move, harmless, squashed
from alchemy_env.interop.text.wording import wording_for
from alchemy_env.jit.fields import Array
from alchemy_env.render.words import seat_name

MAX_NEWS = 60  # lines; the oldest give way
_HOW_TO_REPLY = (
    "How to reply: think first if you like, then end with one move in square brackets, {example}. After an invalid "
    "reply you are told why and may try once more; a second one in a row forfeits the game."
)


class Narrator:
    """`start` is a length-1 array of states. Unless it `asks_forced` moves, news lasts until a seat's real choice."""

    def __init__(self, game: Game, start: Array, asks_forced: bool = False) -> None:
        self.game, self.wording = game, wording_for(game)
        self.positions = Positions([game], 1)
        self.positions.put(ONLY_ROW, start)
        self.moves_followed = 0
        # From one row of positions to the mask of its legal moves that the deciding seat is allowed.
        self.restriction: Callable[[Positions], Array] | None = None
        self._asks_forced = asks_forced
        self._views = self._look()
        self._news = [deque[str](maxlen=MAX_NEWS) for _ in self._views]
        self._spelt: tuple[list[int], dict[int, list[str]]] | None = None  # the latest list, by its allowed actions
        self._verbs = {move.kind for move in game.moves} | set(self.wording.verbs)

    @property
    def player(self) -> int:
        return int(self.positions.states["player"][0])

    @property
    def legal(self) -> list[int]:
        """The actions with which the deciding seat can start a reply."""
        allowed = self._allowed(self.positions)
        if self.restriction is None or any(self._unlisted()):
            return allowed
        return [action for action in allowed if self.game.moves[action].kind not in self.wording.unlisted] or allowed

    def follow(self, action: int, message: str = "", was_forced: bool = False) -> None:
        mover, earlier = self.player, self._views
        was_asked = not was_forced and (self._asks_forced or self.positions.legal[0].sum() > 1)
        self.positions.move(ONLY_ROW, [action])
        self.moves_followed += 1
        self._views, self._spelt = self._look(), None
        if was_asked:
            self._news[mover].clear()
        for seat, news in enumerate(self._news):
            lines = self.wording.event(earlier[seat], action, self._views[seat])
            if message:
                lines.insert(1, f'{seat_name(mover, seat)} says, in their own words: "{harmless(message)}"')
            news.extend(lines)

    def rules(self, seat: int, list_moves: bool = True) -> str:
        example = f"spelt as above and starting with one of: {', '.join(self.wording.first_words())}"
        how = _HOW_TO_REPLY.format(example="as in the list that ends each observation" if list_moves else example)
        return f"You are player_{seat}, one of {self.game.num_players} players.\n\n{self.wording.rules()}\n\n{how}"

    def observation(self, problem: str | None = None, list_moves: bool = True) -> str:
        """What the seat that decides is told. `problem` is what was wrong with its last reply."""
        parts = [self.news(self.player), self.wording.position(self._views[self.player], self.legal)]
        if problem is not None:
            parts.insert(0, f"Your last reply was invalid: {problem}. Another invalid reply forfeits the game.")
        moves = [f"[{spellings[0]}]" for spellings in self._listed().values()] or self.replies()
        return "\n\n".join([*filter(None, parts), f"Legal moves: {' '.join(moves)}" if list_moves else "Your move?"])

    def replies(self) -> list[str]:
        """Valid replies to choose from: those that are listed, and the simplest of those that are not."""
        return [f"[{words}]" for words in (*(ways[0] for ways in self._listed().values()), *self._unlisted())]

    def news(self, seat: int) -> str:
        lines = self._news[seat]
        return "\n".join(["What has happened:", *(f"- {line}" for line in lines)]) if lines else ""

    def read(self, reply: str) -> Choice:
        """The actions that a reply of the deciding seat stands for. Raises `InvalidReplyError`."""
        listed = self._listed()
        words = final_move(reply, self._verbs, [spellings[0] for spellings in listed.values()])
        if len(matches := [action for action, ways in listed.items() if words == ways[0]]) == 1:
            return Choice((matches[0],))
        for wanted in (squashed(words), squashed(words.partition(":")[0])):  # the second is without a remark
            if len(matches := [action for action, ways in listed.items() if wanted in map(squashed, ways)]) == 1:
                return Choice((matches[0],))
        return self._read_unlisted(words)

    def reply_for(self, action: int) -> str | None:
        """The reply that ends in this action, if one does."""
        words = self.wording.write(self._views[self.player], action)
        return None if words is None else f"[{words}]"

    def _listed(self) -> dict[int, list[str]]:
        allowed = self._allowed(self.positions)
        if self._spelt is None or self._spelt[0] != allowed:
            view, moves, unlisted = self._views[self.player], self.game.moves, self.wording.unlisted
            actions = [each for each in allowed if moves[each].kind not in unlisted]
            self._spelt = allowed, {action: self.wording.spellings(view, action) for action in actions}
        return self._spelt[1]

    def _unlisted(self) -> Iterator[str]:
        if any(self.game.moves[action].kind in self.wording.unlisted for action in self._allowed(self.positions)):
            choices = self.wording.unlisted_choices(self._views[self.player])
            for words in compress(choices, self._are_legal([each.actions for each in choices.values()])):
                if self.restriction is None or self._permits(choices[words]):
                    yield words

    def _are_legal(self, sequences: list[tuple[int, ...]]) -> Array:
        """Plays each sequence of actions on a copy of the position, all side by side."""
        trial, legal = self._trial(len(sequences)), np.ones(len(sequences), np.bool_)
        for actions in map(np.array, zip_longest(*sequences, fillvalue=-1)):
            legal &= (actions < 0) | trial.legal[np.arange(len(actions)), actions]
            rows = np.flatnonzero(legal & (actions >= 0))
            trial.move(rows, actions[rows])
        return legal

    def _read_unlisted(self, words: str) -> Choice:
        choice = self.wording.read_unlisted(words, self._views[self.player], self._trial())
        if choice is None or not self._permits(choice):
            raise InvalidReplyError(f'"{harmless(words, 60)}" is not among the moves that you can make now')
        return choice

    def _permits(self, choice: Choice) -> bool:
        trial = self._trial()
        for action in choice.actions:
            if action not in self._allowed(trial):
                return False
            trial.move(ONLY_ROW, [action])
        return True

    def _allowed(self, positions: Positions) -> list[int]:
        mask = positions.legal[0] if self.restriction is None else self.restriction(positions)
        return list(np.flatnonzero(mask).tolist())

    def _trial(self, count: int = 1) -> Positions:
        trial = self.positions.blank(count)
        trial.put(np.arange(count), self.positions.states)
        return trial

    def _look(self) -> list[View]:
        snapshot = self.game.snapshot(self.positions.states)
        return [self.game.view(snapshot, seat) for seat in range(self.game.num_players)]
