"""What a person's game needs to know about one game, in the terminal and in the browser."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

from alchemy_agents.core.agent import Agent
from alchemy_agents.core.kit import kit_for
from alchemy_agents.evaluation.review import Annotator
from alchemy_env import AlchemyEnv, Game, InputError, make_game


class Setting(NamedTuple):
    """A game option that the browser offers."""

    name: str
    label: str
    values: Sequence[int | str]
    default: int | str
    notes: Sequence[str] = ()  # on each value
    shapes_agents: bool = True  # if not, only the default is tried for an agent that cannot play the chosen value


class Aim(NamedTuple):
    """What a person wants of fast-forward."""

    target: str | None = None  # what to work toward; None is each next step to the goal
    keep: tuple[str, ...] = ()  # cards not to part with, a name for each copy


class Guide(Annotator):
    """The defaults suit a game whose moves are all picked from a list."""

    hint_agent = "mcts:2000"
    stand_in = "mcts:2000"  # gives the hints where `hint_agent` does not fit the cards or options
    help: tuple[str, ...] = ()
    quiet_kinds: tuple[str, ...] = ()  # moves that are only steps toward another, and are not listed or narrated
    typed_kinds: tuple[str, ...] = ()  # moves that are too many to list
    landmark_kinds: tuple[str, ...] = ()  # moves that a skip still narrates, and that a review jumps between
    aimed_kind = ""  # the move that reaches the target of an `Aim`, by naming it among its cards

    title = ""
    blurb = ""
    rules: tuple[tuple[str, str], ...] = ()  # headings and paragraphs
    card_sets: dict[str, str] = {}  # a line on "default", and on each other built-in set
    levels: dict[str, str] = {}  # the opponents that have a title, the weakest first
    log_moves = 200  # how many of the latest moves the log holds
    board = "plain"  # the module in web/static/boards that draws `scene`

    def rules_of(self, game: Game) -> tuple[tuple[str, str], ...]:
        """`rules`, and those that depend on the game's options."""
        return self.rules

    def opponents(self, game: Game) -> dict[str, str]:
        """The agents to offer, the weakest first, each with a line that says what it is."""
        return {
            "random": "It picks any legal move.",
            kit_for(game).knowledge.styles[0]: "A scripted player.",
            "mcts:400": "Monte Carlo tree search with 400 simulations a move.",
            **dict.fromkeys(self.levels, "One of this game's levels."),
        }

    def label(self, agent: str) -> str:
        """What to call an agent."""
        return f"Level {list(self.levels).index(agent) + 1}: {self.levels[agent]}" if agent in self.levels else agent

    def opening(self, deal: dict[str, Any]) -> list[tuple[int, str]]:
        """The lines of the log that come before the first move, each with its seat. Every seat may read them."""
        return []

    def narrate(self, game: Game, snapshot: dict[str, Any], action: int, reader: int | None) -> str:
        """A move that the seat `reader` may choose, in words. `report` has the words for one that is made."""
        return game.explain(snapshot, action)

    def outcome(self, env: AlchemyEnv, action: int) -> str:
        """What a listed move would lead to, if that is public."""
        return ""

    def refusal(self, env: AlchemyEnv, action: int) -> str:
        """Why the mover may not take an action. The rules have decided that already; this only finds the words."""
        return "the rules do not allow that move now"

    def objection(self, env: AlchemyEnv, action: int) -> str | None:
        """Why a legal move is sure to come to nothing, as the mover can tell."""
        return None

    def advice(
        self, env: AlchemyEnv, adviser: Agent, reader: int | None, first: int | None = None
    ) -> tuple[list[int], str]:
        """The adviser's next whole move, from `first` on: any quiet steps and the move that they lead to; and words."""
        trial, actions = copy.deepcopy(env), [adviser.act(env) if first is None else first]
        while env.game.moves[actions[-1]].kind in self.quiet_kinds:
            trial.step(actions[-1])
            actions.append(adviser.act(trial))
        return actions, self.report(env.game, trial.snapshot(), actions[-1], reader)

    # Fast-forward.

    def routine_move(self, env: AlchemyEnv, aim: Aim) -> int | str:
        """The move that `skip` makes for the person; or, where there is a real choice, words that name it."""
        return "this game has no routine moves to skip"

    def threats(self, env: AlchemyEnv, seat: int) -> list[str]:
        """Words for each rival that `seat` can see to be about to win. A new one stops the fast-forward."""
        return []

    def checked_aim(self, env: AlchemyEnv, seat: int, aim: Aim) -> Aim:
        """`aim`, without the cards that the seat does not hold."""
        if aim != Aim():
            raise InputError("this game has nothing to aim at")
        return aim

    def course(self, env: AlchemyEnv, seat: int, aim: Aim) -> dict[str, Any] | None:
        """What the board shows of a person's aim, as JSON data."""
        return None

    # The terminal.

    def position(self, game: Game, snapshot: dict[str, Any], reader: int | None) -> str:
        return game.text(snapshot, reader)

    def notes(self, env: AlchemyEnv) -> list[str]:
        """Lines to show under the position."""
        return []

    def order(self, game: Game, actions: list[int]) -> list[int]:
        """Listed moves in the order in which they are numbered."""
        return actions

    def menu(self, env: AlchemyEnv, actions: list[int]) -> list[str]:
        """The lines that list `actions`, numbered from 1."""
        snapshot, outcomes = env.snapshot(), [self.outcome(env, action) for action in actions]
        return [
            f"{number:3}. {env.game.explain(snapshot, action)}" + f"  [{outcome}]" * bool(outcome)
            for number, (action, outcome) in enumerate(zip(actions, outcomes, strict=True), 1)
        ]

    def parse(self, env: AlchemyEnv, line: str) -> list[int] | None:
        """The actions that a typed command stands for; None if it is no command of this game."""
        return None

    # The browser.

    def settings(self, game: Game) -> list[Setting]:
        """The options to offer for a new game with `game`'s cards."""
        return []

    def with_cards(self, game: str, file: str) -> Game:
        """A game with the cards of a user's file, and options that suit them."""
        return make_game(game, cards=file)

    def legend(self, game: Game) -> dict[str, Any]:
        """What the board needs that never changes in a game, as JSON data."""
        return {}

    def scene(self, game: Game, snapshot: dict[str, Any], viewer: int | None) -> dict[str, Any]:
        """What the board draws, as JSON data. It is sent to `viewer`, so it must come from that seat's view."""
        return {"text": game.text(snapshot, viewer)}
