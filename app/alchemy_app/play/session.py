"""One game between a person and agents, or among agents alone. It reads no input and writes no output."""

import copy
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from alchemy_agents.core.agent import Agent, ForfeitError
from alchemy_agents.core.records import Record, record_line, transcript_path
from alchemy_agents.core.storage import write_text
from alchemy_agents.interop.journal import journal_of
from alchemy_agents.registry import make_agent
from alchemy_app.guides import guide_for
from alchemy_app.guides.base import Aim
from alchemy_app.play.bookmarks import Bookmarks, read_bookmarks, read_transcript, write_bookmarks
from alchemy_env import AlchemyEnv, Game, IllegalActionError, InputError
from alchemy_env.errors import whole_number
from alchemy_env.jit.rng import derive_seed

HUMAN = "human"


class Told(NamedTuple):
    """A move that was made, in words for the person."""

    ply: int  # its place in the game's actions
    seat: int
    kind: str
    cards: tuple[str, ...]
    text: str


class Session:
    """`seats` names an agent for each seat, and `HUMAN` for at most one. `actions` are the moves of a saved game.

    It is for one thread at a time.
    """

    def __init__(
        self,
        game: Game,
        seats: Sequence[str],
        seed: int,
        actions: Sequence[int] = (),
        skips: Sequence[tuple[int, int]] = (),
    ) -> None:
        if len(seats) != game.num_players or seats.count(HUMAN) > 1:
            raise InputError(f"name {game.num_players} players, of whom at most one is a person")
        self.game, self.seats, self.seed, self.guide = game, tuple(seats), seed, guide_for(game)
        self.seat = seats.index(HUMAN) if HUMAN in seats else None
        self.rivals = {
            seat: make_agent(name, game, derive_seed(seed, seat)) for seat, name in enumerate(seats) if name != HUMAN
        }
        self.names = [self.rivals[seat].name if seat in self.rivals else HUMAN for seat in range(len(seats))]
        self.env = self.env_after(())
        self.opening = self.guide.opening(self.env.snapshot())
        self.story: list[Told] = []
        self._story_start = len(actions)  # the index of the earliest move that it covers
        self.forfeit: int | None = None  # the seat that gave the game up
        self._choices: list[int] = []  # how many moves had been made at each of the person's choices
        self._skips = _before(skips, len(actions))  # where each fast-forward began and ended, in moves made
        self._twins: dict[int, Agent] = {}
        self.aim = Aim()
        self._spent: list[tuple[int, Aim]] = []  # what moves have taken from the aim
        self._threats: list[str] = []  # that the person could see when the latest fast-forward began
        is_midway, skipped = False, {index for start, end in self._skips for index in range(start + 1, end)}
        for index, action in enumerate(actions):
            if self.awaits_person and not is_midway and index not in skipped:
                self._choices.append(index)
            is_midway = self._is_quiet(action)
            self.env.step(action)
        self._recall()

    @classmethod
    def resume(cls, record: Record, seats: Sequence[str], file: Path | None = None) -> Self:
        """`file` is where the record was saved. Its bookmarks lie beside it."""
        marks = Bookmarks(record.seed) if file is None else read_bookmarks(file, record.seed)
        session = cls(record.game, seats, record.seed, record.actions, marks.skips)
        session.forfeit = record.forfeit
        if session.seat is not None:
            session.set_aim(marks.aim)
            session._spent = [each for each in marks.spent if each[0] < len(record.actions)]
        if file is not None:
            read_transcript(file, record.seed, journal_of(session.env))
        return session

    @cached_property
    def adviser(self) -> Agent:
        try:
            return make_agent(self.guide.hint_agent, self.game)
        except InputError:  # shipped weights may not fit a variant of their game
            return make_agent(self.guide.stand_in, self.game)

    @property
    def in_progress(self) -> bool:
        return self.env.in_progress and self.forfeit is None

    @property
    def mover(self) -> int:
        return self.env.seat(self.env.agent_selection)

    @property
    def awaits_person(self) -> bool:
        """The person has a choice to make. A forced move is made by `advance`."""
        return self.in_progress and self.mover == self.seat and len(self._legal()) > 1

    @property
    def last_choice(self) -> int | None:
        """How many moves had been made when the person last chose; an undo goes back there."""
        return self._choices[-1] if self._choices else None

    @property
    def can_undo(self) -> bool:
        return bool(self._choices)

    @property
    def can_skip(self) -> bool:
        return self.awaits_person and self.real_choice() is None

    def real_choice(self) -> str | None:
        """Why `skip` would not decide for the person here."""
        move = self.guide.routine_move(self.env, self.aim) if self.awaits_person else None
        return move if isinstance(move, str) else None

    def why_stopped(self) -> str | None:
        """Why a fast-forward does not go on from here."""
        reasons = [*self._new_threats(), self.real_choice()] if self.awaits_person else []
        return ", and ".join(filter(None, reasons)) or None

    def set_aim(self, aim: Aim) -> None:
        if self.seat is None:
            raise InputError("you are only watching this game")
        self.aim = self.guide.checked_aim(self.env, self.seat, aim)

    def moves(self) -> list[int]:
        """The person's legal moves, without the steps that only lead to one."""
        legal = self._legal() if self.awaits_person else []
        return self.guide.order(self.game, [action for action in legal if not self._is_quiet(action)])

    def steps(self) -> list[int]:
        """The person's legal quiet moves."""
        return [action for action in self._legal() if self._is_quiet(action)] if self.awaits_person else []

    def play(self, actions: Sequence[int]) -> list[Told]:
        """Make one whole move for the person: any quiet steps and the move that they lead to. All or nothing."""
        self._before_last(actions)
        self._choices.append(len(self.env.actions))
        told = [told for action in actions if (told := self._step(action))]
        if told[-1].kind == self.guide.aimed_kind and self.aim.target in told[-1].cards:
            self._spent.append((told[-1].ply, Aim(self.aim.target)))
            self.aim = self.aim._replace(target=None)
        return told

    def consider(self, actions: Sequence[int]) -> None:
        """Raise unless `play` would take this move, and something could come of it."""
        if objection := self.guide.objection(self._before_last(actions), actions[-1]):
            raise InputError(objection)

    def advance(self) -> Iterator[Told]:
        """Make the agents' moves and the person's forced ones, one as each is asked for, up to a choice or the end."""
        while self.in_progress and not self.awaits_person:
            try:
                action = self._legal()[0] if self.mover == self.seat else self.rivals[self.mover].act_legally(self.env)
            except ForfeitError:
                self.forfeit = self.mover
                self.story.append(Told(len(self.env.actions), self.mover, "forfeit", (), "forfeit the game"))
                yield self.story[-1]
                return
            if told := self._step(action):
                yield told

    def skip(self) -> Iterator[Told]:
        """Like `advance`, but make the person's routine moves too. One `undo` takes all of it back."""
        self._require_person()
        if reason := self.real_choice():
            raise InputError(reason)
        self._choices.append(start := len(self.env.actions))
        self._skips.append((start, start))
        self._threats = self.guide.threats(self.env, self.mover)
        yield from self.skip_on()

    def skip_on(self) -> Iterator[Told]:
        """Go on with a `skip` that was broken off at this very move."""
        if not self._skips or self._skips[-1][1] != len(self.env.actions):
            raise InputError("no fast-forward is under way")
        for told in self._routine():
            self._skips[-1] = self._skips[-1][0], len(self.env.actions)
            yield told

    def undo(self) -> str:
        """Go back to the person's last choice, and say what was taken back."""
        if not self.can_undo:
            raise InputError("there is nothing to undo")
        choice = self._choices.pop()
        if any(start == choice for start, _ in self._skips):
            words = "the fast-forward"
        else:
            self._recall(choice)
            own, *later = (told for told in self.story if told.ply >= choice and told.kind != "forfeit")
            words = f"your move ({own.text})" + f" and {len(later)} more after it" * bool(later)
        self.rewind(choice)
        self.forfeit = None
        return f"took back {words}"

    def rewind(self, moves: int) -> None:
        kept = self.env.actions[:moves]
        self.env.reset(seed=self.seed)
        for action in kept:
            self.env.step(action)
        journal_of(self.env)  # forgets what was said with the moves that were taken back
        self.story = [told for told in self.story if told.ply < moves]
        self._story_start = min(self._story_start, moves)
        self._recall()
        self._skips = _before(self._skips, moves)
        while self._spent and self._spent[-1][0] >= moves:
            _, (target, keep) = self._spent.pop()
            self.aim = Aim(target or self.aim.target, self.aim.keep + keep)
        if self.seat is not None:
            self.set_aim(self.aim)

    def hint(self) -> tuple[list[int], str]:
        """The adviser's move for the person, and the same in words."""
        self._require_person()
        return self.guide.advice(self.as_seen(), self.adviser, self.seat)

    def twin(self, seat: int) -> Agent:
        """A second copy of a seat's agent, which can be asked anything without changing how that one plays."""
        if seat not in self._twins:
            self._twins[seat] = make_agent(self.seats[seat], self.game)
        self._twins[seat].rng = np.random.default_rng(0)
        return self._twins[seat]

    def as_seen(self) -> AlchemyEnv:
        """The position with all that the mover cannot know dealt afresh, so that no advice can depend on it."""
        trial = AlchemyEnv(self.game)
        trial.reset(seed=0, options={"snapshot": self.env.determinize(self.env.agent_selection, 0)})
        return trial

    def env_after(self, actions: Sequence[int]) -> AlchemyEnv:
        """A new environment with this game's deal."""
        env = AlchemyEnv(self.game)
        env.reset(seed=self.seed)
        for action in actions:
            env.step(action)
        return env

    def save(self, file: Path) -> None:
        """Write the game so far as a record, with a transcript beside it if a language model has played."""
        env, journal = self.env, journal_of(self.env)
        file.parent.mkdir(parents=True, exist_ok=True)
        write_bookmarks(file, Bookmarks(self.seed, self._skips, self.aim, self._spent))
        write_text(
            file, record_line(self.game, self.seed, self.names, env.actions, env.positions.states[0], self.forfeit)
        )
        if journal.exchanges:
            write_text(transcript_path(file), journal.transcript_line(self.seed, self.names))

    def _routine(self) -> Iterator[Told]:
        yield from self.advance()
        while self.awaits_person and not self._new_threats():
            if isinstance(action := self.guide.routine_move(self.env, self.aim), str):
                return
            if told := self._step(action):
                yield told
            yield from self.advance()

    def _new_threats(self) -> list[str]:
        return [threat for threat in self.guide.threats(self.env, self.mover) if threat not in self._threats]

    def _before_last(self, actions: Sequence[int]) -> AlchemyEnv:
        """A copy of the game in which all but the last action of a whole, legal move are made."""
        self._require_person()
        actions = [whole_number("an action", action, 0, len(self.game.moves) - 1) for action in actions]
        if not actions or self._is_quiet(actions[-1]) or not all(map(self._is_quiet, actions[:-1])):
            raise InputError("make one whole move at a time")
        trial = copy.deepcopy(self.env)
        for action in actions:
            if not trial.positions.legal[0, action]:
                raise IllegalActionError(self.guide.refusal(trial, action))
            if self._is_quiet(action):
                trial.step(action)
        return trial

    def _require_person(self) -> None:
        if not self.awaits_person:
            raise InputError("it is not your move" if self.in_progress else "the game is over")

    def _legal(self) -> list[int]:
        return [int(action) for action in np.flatnonzero(self.env.positions.legal[0])]

    def _is_quiet(self, action: int) -> bool:
        return self.game.moves[action].kind in self.guide.quiet_kinds

    def _step(self, action: int) -> Told | None:
        told, ply, kept = self._told(self.env, action), len(self.env.actions), Counter(self.aim.keep)
        self.env.step(action)
        if kept:
            self.set_aim(self.aim)
        if gone := tuple((kept - Counter(self.aim.keep)).elements()):
            self._spent.append((ply, Aim(None, gone)))
        if told is not None:
            talks = told.seat in self.rivals and self.rivals[told.seat].talks
            if talks and (said := journal_of(self.env).messages.get(ply)):
                told = told._replace(text=f'{told.text}, saying "{said}"')
            self.story.append(told)
        return told

    def _told(self, env: AlchemyEnv, action: int) -> Told | None:
        """A move that is about to be made; None for a quiet step."""
        if self._is_quiet(action):
            return None
        before, seat = env.snapshot(), env.seat(env.agent_selection)
        move = self.game.move(self.game.view(before, self.seat), action)
        text = self.guide.report(self.game, before, action, self.seat)
        return Told(len(env.actions), seat, move.kind, move.cards, text)

    def _recall(self, start: int | None = None) -> None:
        """Extend the story back to a move; by default, as far as the log goes. A long game's whole story is slow."""
        actions = self.env.actions
        start = max(0, len(actions) - self.guide.log_moves) if start is None else start
        if start < self._story_start:
            env, earlier = self.env_after(actions[:start]), []
            for action in actions[start : self._story_start]:
                earlier.append(self._told(env, action))
                env.step(action)
            self.story, self._story_start = [*filter(None, earlier), *self.story], start


def _before(skips: Sequence[tuple[int, int]], moves: int) -> list[tuple[int, int]]:
    return [(start, min(end, moves)) for start, end in skips if start < moves]
