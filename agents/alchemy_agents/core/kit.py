"""All that the agents' package knows about one version of one game."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from alchemy_agents.core.agent import Agent, Request
from alchemy_agents.core.knowledge import Knowledge
from alchemy_agents.core.tasks import Task
from alchemy_env import Game, InputError
from alchemy_env.catalog import game_id
from alchemy_env.core.positions import Positions
from alchemy_env.jit.fields import Array

# It marks some actions for each row of a request, as bools that broadcast to rows × actions.
Selector: TypeAlias = Callable[[Request], Array]


class SlotMap(NamedTuple):
    """A game's interchangeable card slots, for networks that share weights among them."""

    spans: list[tuple[int, int]]  # the start and stop of each part of an observation that goes slot by slot
    rows: list[int]  # how many consecutive slots make up each row
    links: list[tuple[int, int, int]]  # an action, a slot that it names, and the slot's role in it


@dataclass(frozen=True)
class Kit:
    """What agents need to know of a game. Only `knowledge` is required; `core/kit.py` explains each field."""

    knowledge: Knowledge
    # A subclass of `evaluation.review.Annotator`, for reviews. The app's `Guide` is one that serves the app too.
    guide: type[Any] | None = None
    # Further agents, by the word that their names start with: "engine" also makes "engine-v0:1000".
    # Each is made from its whole name as typed, the game and a seed.
    agents: Mapping[str, Callable[[str, Any, int], Agent]] = field(default_factory=dict)
    # Built-in networks by name, each as "module:Class" so that torch is imported only when one is used.
    networks: Mapping[str, str] = field(default_factory=dict)
    # The files of the preset for a run that names none, in order; by default `presets` has it. It is given the
    # settings "learner" and "options.cards", if they are set.
    defaults: Callable[[Mapping[str, Any]], Sequence[Path]] = lambda _settings: ()
    # The shipped policies' files by versioned name. The first is what `ppo` means in the game given.
    policies: Callable[[Any], Mapping[str, Path]] = lambda _game: {}
    # The game's own columns of `decisions_frame`, from the positions before the moves, their rows and the actions.
    columns: Callable[[Positions, Array, Array], dict[str, Any]] = lambda *_: {}
    # From the version as typed ("-v1" or None), the budget, the guide and a seed: its own search, or None for a tree.
    guided_search: Callable[[str | None, int, Any, int], Agent | None] = lambda *_: None
    random_cards: Callable[[int], Any] | None = None
    # Sets of moves that depend on the position, by lower-case name, for `forbid`, `force` and `intervene`.
    behaviours: Callable[[Any], Mapping[str, Selector]] = lambda _game: {}
    ladder: Callable[[Any], list[dict[str, Any]]] = lambda _game: []  # options for easier games, the easiest first
    # From the games of a batch to a function of positions and rows: each seat's steps toward the goal, rows × seats.
    progress: Callable[[Any], Callable[[Positions, Array], Array]] | None = None
    slots: SlotMap | None = None
    presets: Path | None = None  # a folder of NAME.toml, each described by its first line
    # The game's own tables for `balance`, from a `decisions_frame` and the cards.
    balance: Callable[[Any, Any], dict[str, Any]] | None = None
    counters: Callable[[Any], Sequence[str]] = lambda _game: ()  # further scripted responses, for `exploitability`
    # Classes like `SearchAgent` by version, the newest first, for a game whose tree search has more than "-v0".
    tree_searches: Mapping[str, Callable[..., Agent]] = field(default_factory=dict)
    tasks: Sequence[Task] = ()  # of the benchmark
    # The weights files of the tasks' test opponents, by `provenance.fingerprint`. They play as "heldout-v1:STEM".
    test_opponents: Mapping[str, Path] = field(default_factory=dict)


_kits: dict[str, Kit] = {}


def register_kit(game: str, kit: Kit) -> None:
    """Let every agent, trainer and command work with a registered game, such as "duel_v1"."""
    if _kits.setdefault(game_id(game), kit) is not kit:
        raise InputError(f"{game_id(game)} has a kit already")


def kit_for(game: Game | str) -> Kit:
    key = game_id(game) if isinstance(game, str) else game.id
    if key not in _kits:
        raise InputError(f"{key} has no kit; pass one to alchemy_agents.register_kit")
    return _kits[key]
