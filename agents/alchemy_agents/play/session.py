"""One game between a person and agents: the prompt, its commands, undo and saving."""

import os
import time
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import numpy as np

from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.records import record_line
from alchemy_agents.core.storage import write_text
from alchemy_agents.registry import make_agent
from alchemy_env import AlchemyEnv, Game, InputError
from alchemy_env.errors import unknown
from alchemy_env.formats.files import plain_name, user_path
from alchemy_env.jit.rng import derive_seed

HUMAN = "human"
_COMMANDS = {
    "hint": "what an agent would do",
    "undo": "take back your last move",
    "show": "the table and your moves again",
    "cards": "all the cards in words",
    "save": "save the game; 'save FILE' names the file",
    "quit": "save and leave",
    "help": "this list",
}


class Session:
    """`seats` names an agent for each seat, and `HUMAN` for one. `actions` are the moves of a saved game."""

    def __init__(
        self,
        game: Game,
        seats: Sequence[str],
        seed: int,
        actions: Sequence[int] = (),
        file: Path | None = None,
    ) -> None:
        self.seat, self.seed, self.guide = seats.index(HUMAN), seed, kit_for(game).guide()
        self.env = AlchemyEnv(game)
        self.rivals = {
            seat: make_agent(name, game, derive_seed(seed, seat)) for seat, name in enumerate(seats) if name != HUMAN
        }
        self.adviser = make_agent(self.guide.hint_agent, game, derive_seed(seed, "hints"))
        self.file = file  # only the `save` command ever replaces it
        self._saved_actions = list(actions)
        self._choices: list[int] = []  # how many moves had been made at each of the person's choices
        self.env.reset(seed=seed)
        for action in actions:
            if self._is_my_move() and len(self._menu()) > 1 and not self.env.snapshot().get("offer"):
                self._choices.append(len(self.env.actions))
            self.env.step(action)

    def run(self) -> None:
        print(f"You are player_{self.seat}. Type a move's number, or 'help'.", *self.guide.help, sep="\n")
        try:
            while self._play_to_my_choice():
                self._show()
                while not self._obey(input("> ")):
                    pass
        except (EOFError, KeyboardInterrupt):
            print()
            # Ctrl-C can land inside a step, so the position is rebuilt from the moves that were completed.
            self._rewind(len(self.env.actions))
        finally:
            if not self.env.in_progress:
                print("\n" + self.env.game.text(self.env.snapshot(), self.seat))
            if self.env.actions and self.env.actions != self._saved_actions:
                self._save(self._new_file())

    def _new_file(self) -> Path:
        stem = f"{self.env.game.name}-{time.strftime('%Y%m%d-%H%M%S')}"
        files = (Path("runs", "games", f"{stem}{f'-{number}' if number else ''}.jsonl") for number in count())
        return next(file for file in files if not os.path.exists(file))

    def _is_my_move(self) -> bool:
        return self.env.seat(self.env.agent_selection) == self.seat

    def _legal(self) -> list[int]:
        return [int(action) for action in np.flatnonzero(self.env.positions.legal[0])]

    def _is_quiet(self, action: int) -> bool:
        return self.env.game.moves[action].kind in self.guide.quiet_kinds

    def _menu(self) -> list[int]:
        return [action for action in self._legal() if not self._is_quiet(action)]

    def _step(self, action: int, narrate: bool = True) -> None:
        if narrate and not self._is_quiet(action):
            who = "you" if self._is_my_move() else self.env.agent_selection
            print(f"{who}: {self.env.game.explain(self.env.snapshot(), action)}")
        self.env.step(action)

    def _play_to_my_choice(self, skipping: bool = False) -> bool:
        """Let the rivals move, and make the person's forced moves. False once the game is over."""
        env = self.env
        while env.in_progress:
            action: int | None
            if not self._is_my_move():
                action = self.rivals[env.seat(env.agent_selection)].act(env)
            elif len(legal := self._legal()) == 1:
                action = legal[0]
            elif not skipping or (action := self.guide.routine_move(env)) is None:
                return True
            self._step(action, not skipping or env.game.moves[action].kind in ("produce", "accept"))
        return False

    def _show(self) -> None:
        env, snapshot = self.env, self.env.snapshot()
        print("", env.game.text(snapshot, self.seat), *self.guide.notes(env), sep="\n")
        for number, action in enumerate(self._menu(), 1):
            outcome = self.guide.outcome(env, action)
            print(f"{number:3}. {env.game.explain(snapshot, action)}" + f"  [{outcome}]" * bool(outcome))

    def _obey(self, typed: str) -> bool:
        """Carry out one line. True if the table should be shown again."""
        word, _, rest = typed.strip().partition(" ")
        try:
            match word.lower():
                case "":
                    return False
                case "quit" | "exit" | "q":
                    raise EOFError
                case "help" | "?":
                    print(*self.guide.help, *(f"{name}: {text}" for name, text in _COMMANDS.items()), sep="\n")
                case "hint":
                    print(f"{self.adviser.name} would {self.guide.hint(self.env, self.adviser)}")
                case "cards":
                    print(self.env.game.explain_card_set(self.env.game.cards))
                case "save":
                    self._save(user_path(rest.strip()) if rest.strip() else self.file or self._new_file())
                case "show":
                    return True
                case "undo":
                    if not self._choices:
                        raise InputError("there is nothing to undo")
                    self._rewind(self._choices.pop())
                    return True
                case _:
                    self._move(" ".join(typed.lower().split()))
                    return True
        except InputError as error:
            print(f"Sorry: {error}")
        return False

    def _move(self, line: str) -> None:
        env, menu = self.env, self._menu()
        if line == "skip":
            if self.guide.routine_move(env) is None:
                raise InputError("this is a real choice, so there is nothing to skip")
            self._choices.append(len(env.actions))
            self._play_to_my_choice(skipping=True)
            return
        by_text = {str(number): action for number, action in enumerate(menu, 1)}
        by_text |= {plain_name(env.action_names[action]): action for action in menu}
        actions = [by_text[plain_name(line)]] if plain_name(line) in by_text else self.guide.parse(env, line)
        if actions is None:
            problem = "no such move" if line.isdigit() else unknown("command", line, _COMMANDS)
            raise InputError(f"{problem} (moves are numbered 1 to {len(menu)})")
        self._choices.append(len(env.actions))
        for action in actions:
            self._step(action)

    def _rewind(self, moves: int) -> None:
        kept = self.env.actions[:moves]
        self.env.reset(seed=self.seed)
        for action in kept:
            self.env.step(action)

    def _save(self, file: Path) -> None:
        if file != self.file and os.path.exists(file):
            raise InputError(f"{file} exists; name a new file")
        env = self.env
        names = [self.rivals[seat].name if seat in self.rivals else HUMAN for seat in range(env.max_num_agents)]
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            write_text(file, record_line(env.game, self.seed, names, env.actions, env.positions.states[0]))
        except (OSError, ValueError) as error:
            raise InputError(f"cannot save to {file} ({getattr(error, 'strerror', error)})") from None
        self.file, self._saved_actions = file, list(env.actions)
        command = f"play {env.game.name} --resume" if env.in_progress else "replay"
        other_cards = env.game.cards_hash != env.game.load_cards(None).hash
        print(f"Saved. To open it: alchemy {command} {file}" + " --cards YOUR_CARD_FILE" * other_cards)
