"""What the generic layers know of a game: one set of cards and options, and how to describe a position."""

import importlib
import importlib.util
import pickle
from abc import ABC
from collections.abc import Mapping
from functools import cache, cached_property, lru_cache
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

import numpy as np
from pydantic import StrictInt

from alchemy_env.core import plain
from alchemy_env.core.kernels import Kernels, Rules, kernels_for
from alchemy_env.core.layout import Layout
from alchemy_env.core.moves import Move
from alchemy_env.core.packing import Packing, as_bytes
from alchemy_env.errors import IllegalActionError, InputError, shown, whole_number
from alchemy_env.formats.files import Format1, Table, content_hash, parse
from alchemy_env.jit.fields import Array, copy_records, fields_of, new_record

if TYPE_CHECKING:
    from PIL.Image import Image

SNAPSHOT_FORMAT = 1
MAX_TURN_LIMIT = 1_000_000
_GUESSES = 32
_NO_CARDS = SimpleNamespace(hash="none")

# A snapshot without all that one seat cannot know. Its key `viewer` is that seat, or None for a spectator of all hands.
View: TypeAlias = dict[str, Any]


class SnapshotHeader(Table):
    """The keys that every game's snapshot has."""

    game: str
    format: Format1
    version: StrictInt = 0
    options: dict[str, Any] | None = None
    cards_hash: str | None = None


class Game(ABC):
    """A game with its cards and options. It is immutable and holds no position.

    A subclass sets the attributes that have no default. Its keywords are its `options`, and `cards` if it has any.
    """

    name: ClassVar[str]
    version: ClassVar[int]
    rules: ClassVar[Rules]
    state_dtype: ClassVar[np.dtype[Any]]
    faults: ClassVar[tuple[str, ...]]
    snapshot_model: ClassVar[type[SnapshotHeader] | None] = None  # None: the state's own fields
    views: ClassVar[str | None] = None  # the package whose `text` and `drawing` modules show this game
    default_cards_file: ClassVar[Path]  # only a game with cards needs it
    built_in_cards: ClassVar[tuple[str, ...]] = ()  # further card sets, which `load_cards` knows by name

    cards: Any = None
    cards_hash: str = _NO_CARDS.hash
    options: dict[str, Any] = {}
    num_players: int
    setup: Array = np.zeros(1, [("unused", np.int8)])  # the cards and options as one record, for the compiled rules
    packing: Packing | None = None  # for a state of which most is often unused
    moves: tuple[Move, ...]  # by action id
    observation: Layout
    full_state: Layout

    @cached_property
    def action_layout(self) -> dict[str, slice]:
        """Named runs of action ids; by default, from the first move of each kind to its last."""
        kinds = [move.kind for move in self.moves]
        return {kind: slice(kinds.index(kind), len(kinds) - kinds[::-1].index(kind)) for kind in dict.fromkeys(kinds)}

    @staticmethod
    def load_cards(cards: Any) -> Any:
        """The checked card set that a `cards=` argument means. It has a `hash`."""
        if cards is not None:
            raise InputError(f"this game has no card files, so it cannot take {shown(cards)}")
        return _NO_CARDS

    def describe(self, state: Any) -> dict[str, Any]:
        """The game's own snapshot keys; by default the state's fields, without its seed and its stream `rng`."""
        return plain.describe(state)

    def fill(self, state: Any, parsed: Any, seed: int) -> None:
        """Write a parsed snapshot into a zeroed state."""
        plain.fill(state, parsed, seed)

    def events(self, before: Any, action: int, after: Any) -> list[dict[str, Any]]:
        """The public events of one move."""
        move = self.moves[action]
        return [{"type": move.kind, "turn": int(before.turn), "player": int(before.player), "action": move.name}]

    def conceal(self, snapshot: dict[str, Any], viewer: int | None) -> dict[str, Any]:
        """A copy of `snapshot` without what `viewer` cannot know. A game with hidden cards needs it for any view."""
        return dict(snapshot)

    def view(self, snapshot: dict[str, Any], viewer: int | None) -> View:
        """A position as data, as one seat sees it. Text and pictures are made from this alone."""
        if viewer is not None and type(self).conceal is Game.conceal and type(self).view is Game.view:
            self._require_nothing_hidden(snapshot, whole_number("viewer", viewer, 0, self.num_players - 1))
        return self.conceal(snapshot, viewer) | {"viewer": viewer}

    def _require_nothing_hidden(self, snapshot: dict[str, Any], viewer: int) -> None:
        """What `determinize` can change is hidden."""
        true = self.restore(snapshot, 0)
        for seed in range(_GUESSES):
            guess = copy_records(true)
            self.kernels.determinize_one(guess, self.setup, viewer, seed)
            if guess.tobytes() != true.tobytes() and self.snapshot(guess) != self.snapshot(true):
                raise InputError(f"{self.id} hides cards, and a seat's view would show them: override its `conceal`")

    def move(self, view: View, action: int) -> Move:
        """An action with the cards that it names in this position."""
        return self.moves[action]

    @property
    def id(self) -> str:
        """Its name and version, such as `duel_v0`."""
        return f"{self.name}_v{self.version}"

    @cached_property
    def action_names(self) -> tuple[str, ...]:
        return tuple(move.name for move in self.moves)

    @cached_property
    def kernels(self) -> Kernels:
        return kernels_for(self.rules)

    @cached_property
    def layout_hash(self) -> str:
        """Equal for games whose observations and actions line up, so that one network can play both."""
        parts = [(part.name, part.shape) for part in self.observation.parts]
        return content_hash([self.id, parts, self.action_names])

    def replace(self, **changes: Any) -> Self:
        """The same game with other `cards` or options."""
        return type(self)(**self._keywords() | changes)

    def _keywords(self) -> dict[str, Any]:
        return ({} if self.cards is None else {"cards": self.cards}) | self.options

    def snapshot(self, states: Array, index: int = 0) -> dict[str, Any]:
        """One of `states` as plain JSON data."""
        header = {"game": self.name, "format": SNAPSHOT_FORMAT} | ({"version": self.version} if self.version else {})
        footer = {"options": dict(self.options), "cards_hash": self.cards_hash}
        return header | self.describe(fields_of(states, index)) | footer

    def restore(self, data: object, seed: int) -> Array:
        """A snapshot as a length-1 array of states, after every check."""
        if isinstance(data, Mapping) and data.get("game", self.name) != self.name:
            raise InputError(f"snapshot: it is of the game {shown(data['game'])}, not {self.name!r}")
        if isinstance(data, Mapping) and data.get("version", 0) != self.version:
            raise InputError(f"snapshot: it is of version {shown(data.get('version', 0))}, and this is {self.id}")
        snapshot = parse(
            self.snapshot_model or plain.snapshot_model(SnapshotHeader, self.state_dtype), data, "snapshot"
        )
        for key, value in (snapshot.options or {}).items():
            if key not in self.options or value != self.options[key]:
                raise InputError(f"snapshot: its option {shown(key)} is {shown(value)}; here: {self.options}")
        if snapshot.cards_hash not in (None, self.cards_hash):
            raise InputError(
                f"snapshot: its cards_hash is {shown(snapshot.cards_hash)}, but these cards have "
                f"{self.cards_hash!r}; pass the card file it was made with"
            )
        states, state = new_record(self.state_dtype)
        state.seed = seed
        try:
            self.fill(state, snapshot, seed)
        except InputError as error:
            raise InputError(f"snapshot: {error}") from None
        self.check(states, self.setup, "snapshot")
        return states

    def check(self, states: Array, setups: Array, source: str) -> None:
        """Raise unless every state is one that the compiled rules can safely play on from."""
        if ((states["setup"] < 0) | (states["setup"] >= len(setups))).any():
            raise InputError(f"{source}: it belongs to a card set that this batch does not hold")
        found = np.empty(len(states), np.int64)
        if self.packing is not None and states.dtype == self.packing.dtype:
            packed, spare = as_bytes(np.ascontiguousarray(states)), np.zeros(1, self.state_dtype)
            self.kernels.find_packed_faults(packed, self.packing.spans, spare, as_bytes(spare), setups, found)
        else:
            self.kernels.find_faults(states, setups, found)
        if found.any():
            raise InputError(f"{source}: {self.faults[found[found.nonzero()[0][0]]]}")

    def text(self, snapshot: dict[str, Any], viewer: int | None = None) -> str:
        """A position in words, as the seat `viewer` sees it; None sees everything."""
        return self.view_text(self.view(snapshot, viewer))

    def view_text(self, view: View) -> str:
        """A view in words."""
        return str(self._shows("text").position(self, view))

    def explain(self, snapshot: dict[str, Any], action: int) -> str:
        """What an action does in this position, in words that give away nothing hidden."""
        return str(self._shows("text").move(self, self.view(snapshot, snapshot["player"]), action))

    @classmethod
    def explain_card_set(cls, cards: Any) -> str:
        return str(cls._shows("text").card_set(cards))

    def picture(self, snapshot: dict[str, Any], viewer: int | None = None) -> "Image":
        """A position as a Pillow image, as the seat `viewer` sees it."""
        picture: Image = self._shows("drawing").draw(self, self.view(snapshot, viewer))
        return picture

    @classmethod
    @cache
    def _shows(cls, module: str) -> Any:
        # Loaded on first use, so that playing never waits for Pillow.
        name = f"{cls.views}.{module}"
        return importlib.import_module(name) if cls.views and importlib.util.find_spec(name) else plain

    def illegal(self, action: int, mask: Array, who: str) -> IllegalActionError:
        """The error for an action that `mask` does not allow."""
        count = len(self.action_names)
        name = repr(self.action_names[action]) if 0 <= action < count else f"ids run from 0 to {count - 1}"
        legal = ", ".join(f"{index} ({self.action_names[index]})" for index in np.flatnonzero(mask))
        return IllegalActionError(f"action {action} ({name}) is illegal for {who}; legal: {legal or 'none'}")

    def __reduce__(self) -> tuple[Any, ...]:
        return rebuild_game, (type(self), self._pickled_keywords)

    @cached_property
    def _pickled_keywords(self) -> bytes:
        return pickle.dumps(self._keywords())

    def __deepcopy__(self, _memo: dict[int, Any]) -> Self:
        return self

    def __repr__(self) -> str:
        options = "".join(f"{key}={value!r}, " for key, value in self.options.items())
        return f"{self.id}({options}cards={self.cards_hash})"


@lru_cache(maxsize=64)
def rebuild_game(kind: Any, keywords: bytes) -> Any:
    """Pickles name this function. A game is immutable, so its copies can be one object, which is built once."""
    return kind(**pickle.loads(keywords))
