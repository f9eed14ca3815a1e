"""Playing and replaying at a prompt."""

import os
import textwrap
import time
from collections.abc import Iterable
from itertools import count, islice
from pathlib import Path
from typing import Any

from alchemy_agents.core.records import Record, read_records
from alchemy_app.guides import guide_for
from alchemy_app.play.roster import is_baseline
from alchemy_app.play.session import HUMAN, Session, Told
from alchemy_env import Game, InputError
from alchemy_env.catalog import game_id
from alchemy_env.errors import unknown
from alchemy_env.formats.files import plain_name, user_path

_COMMANDS = {
    "hint": "what an agent would do",
    "undo": "take back your last move",
    "show": "the table and your moves again",
    "cards": "all the cards in words",
    "save": "save the game; 'save FILE' names the file",
    "quit": "save and leave",
    "help": "this list",
}


class Terminal:
    """A person's prompt for a session. `file` is where it was loaded from; only the `save` command replaces that."""

    def __init__(self, session: Session, file: Path | None = None) -> None:
        self.session, self.game, self.guide, self.file = session, session.game, session.guide, file
        self._saved = list(session.env.actions), session.forfeit

    def run(self) -> None:
        session = self.session
        print(f"You are player_{session.seat}. Type a move's number or name, or 'help'.", *self.guide.help, sep="\n")
        try:
            if not session.env.actions:
                self._tell(Told(0, seat, "deal", (), words) for seat, words in session.opening)
            self._tell(session.advance())
            while session.in_progress:
                print("", self._position(), *self.guide.notes(session.env), sep="\n")
                print(*self.guide.menu(session.env, self._menu()), sep="\n")
                while not self._obey(input("> ")):
                    pass
                self._tell(session.advance())
        except (EOFError, KeyboardInterrupt):
            print()
            # Ctrl-C can land inside a step, so the position is rebuilt from the moves that were completed.
            session.rewind(len(session.env.actions))
        finally:
            if not session.in_progress:
                print("\n" + self._position())
            if session.env.actions and (session.env.actions, session.forfeit) != self._saved:
                self._save(self._new_file())

    def _position(self) -> str:
        return self.guide.position(self.game, self.session.env.snapshot(), self.session.seat)

    def _menu(self) -> list[int]:
        return [action for action in self.session.moves() if self.game.moves[action].kind not in self.guide.typed_kinds]

    def _tell(self, story: Iterable[Told]) -> None:
        for told in story:
            print(f"{'you' if told.seat == self.session.seat else f'player_{told.seat}'}: {told.text}")

    def _obey(self, typed: str) -> bool:
        """Carry out one line. True if the table should be shown again."""
        word, _, rest = typed.strip().partition(" ")
        session = self.session
        try:
            match word.lower():
                case "":
                    return False
                case "quit" | "exit" | "q":
                    raise EOFError
                case "help" | "?":
                    entries = [
                        f"{name}: {text}" for name, text in (*self.guide.rules_of(self.game), *_COMMANDS.items())
                    ]
                    for entry in (*entries, *self.guide.help):
                        print(textwrap.fill(entry, 80, subsequent_indent="  "))
                case "hint":
                    print(f"{self.guide.label(session.adviser.name)} would {session.hint()[1]}")
                case "cards":
                    print(self.game.explain_card_set(self.game.cards))
                case "save":
                    self._save(user_path(rest.strip()) if rest.strip() else self.file or self._new_file())
                case "show":
                    return True
                case "undo":
                    print(f"Undo {session.undo()}.")
                    return True
                case "skip":
                    self._tell(told for told in session.skip() if told.kind in self.guide.landmark_kinds)
                    if reason := session.why_stopped():
                        print(f"Stopped: {reason}")
                    return True
                case _:
                    self._tell(session.play(self._actions(" ".join(typed.lower().split()))))
                    return True
        except InputError as error:
            print(f"Sorry: {error}")
        return False

    def _actions(self, line: str) -> list[int]:
        menu = self._menu()
        known = {plain_name(name): action for action, name in enumerate(self.game.action_names)}
        known |= {str(number): action for number, action in enumerate(menu, 1)}
        if plain_name(line) in known:
            return [known[plain_name(line)]]
        if actions := self.guide.parse(self.session.env, line):
            return actions
        problem = "no such move" if line.isdigit() else unknown("command", line, _COMMANDS)
        raise InputError(f"{problem} (moves are numbered 1 to {len(menu)})")

    def _new_file(self) -> Path:
        stem = f"{self.game.name}-{time.strftime('%Y%m%d-%H%M%S')}"
        files = (Path("runs", "games", f"{stem}{f'-{number}' if number else ''}.jsonl") for number in count())
        return next(file for file in files if not os.path.exists(file))

    def _save(self, file: Path) -> None:
        if file != self.file and os.path.exists(file):
            raise InputError(f"{file} exists; name a new file")
        game, session = self.game, self.session
        try:
            session.save(file)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot save to {file} ({getattr(error, 'strerror', error)})") from None
        self.file, self._saved = file, (list(session.env.actions), session.forfeit)
        command = f"play {game.id if game.version else game.name} --resume" if session.in_progress else "replay"
        own_cards = all(game.load_cards(name).hash != game.cards_hash for name in (None, *game.built_in_cards))
        print(f"Saved. To open it: alchemy {command} {file}" + " --cards YOUR_CARD_FILE" * own_cards)


def play(game: Game, opponent: str, seat: int, seed: int) -> None:
    if opponent == HUMAN:
        raise InputError("--opponent must be an agent")
    Terminal(Session(game, [HUMAN if each == seat else opponent for each in range(game.num_players)], seed)).run()


def resume(file: Path, game: str, opponent: str | None, cards: Any) -> None:
    """Go on with a saved game, by default against the agents that it names."""
    record, *others = read_records(file, cards)
    if others or record.agents.count(HUMAN) != 1:
        raise InputError(f"{file} is not a saved game of one person; watch it with alchemy replay")
    if record.game.id != game_id(game):
        raise InputError(f"{file} is a game of {record.game.id}")
    seats = [name if name == HUMAN else opponent or name for name in record.agents]
    # Loading a policy runs its code, which a file from someone else must not be able to ask for.
    foreign = [name for name in seats if ":" in name and not is_baseline(name.partition("+")[0], record.game)]
    if opponent is None and foreign:
        raise InputError(f"{file} was played against {foreign[0]!r}; name it with --opponent to load it")
    Terminal(Session.resume(record, seats, user_path(file)), user_path(file)).run()


def step_through(record: Record, viewer: int | None, pause: bool) -> None:
    """Print each move. With `pause`, show the table too, and wait for Enter, a number of moves, b or q."""
    game, guide, replay, total = record.game, guide_for(record.game), record.replay(), len(record.actions)
    env, target = next(replay), 0 if pause else total
    print(", ".join(f"player_{seat} is {guide.label(agent)!r}" for seat, agent in enumerate(record.agents)))
    for seat, words in guide.opening(env.snapshot()):
        print(f"player_{seat}: {words}")
    while True:
        if target < len(env.actions):
            replay = record.replay()
            env = next(islice(replay, target, None))
        while (done := len(env.actions)) < target:
            words = guide.report(game, env.snapshot(), record.actions[done], viewer)
            print(f"{done + 1}. {env.agent_selection}: {words}")
            next(replay)
        print(f"\n{guide.position(game, env.snapshot(), viewer)}\n")
        if target == total:
            return
        try:
            answer = input(f"[{target}/{total}] Enter: next, 20: twenty on, b: back, q: quit > ").strip().lower()
        except EOFError:
            return
        if answer in ("q", "quit"):
            return
        moves = int(answer) if answer.isdecimal() else {"": 1, "b": -1}.get(answer, 0)
        target = max(0, min(total, target + moves))
