"""Duel, as the generic layers see it."""

from typing import Any

from alchemy_env.core.game import MAX_TURN_LIMIT, Game, View
from alchemy_env.core.kernels import Rules
from alchemy_env.core.moves import Move
from alchemy_env.duel import actions, consistency, observation, rules, snapshot
from alchemy_env.duel.cards import BUILT_IN, DEFAULT_FILE, CardSet, load_cards
from alchemy_env.duel.effects import build_setup
from alchemy_env.duel.state import CAPACITY, CHARACTERS, SLOTS, STATE_DTYPE, State
from alchemy_env.errors import whole_number
from alchemy_env.formats.files import FilePath, known_name
from alchemy_env.jit.fields import values_of

MAX_TURNS = 200
MAX_HEAD_START = CAPACITY - 1
OPTIONAL_ENERGY = ("take", "ask")


class Duel(Game):
    name = "duel"
    version = 0
    rules = Rules(
        rules.deal,
        rules.list_legal,
        rules.apply,
        observation.observe,
        observation.reveal,
        rules.determinize,
        consistency.find_fault,
    )
    state_dtype = STATE_DTYPE
    faults = consistency.FAULTS
    snapshot_model = snapshot.Snapshot
    views = "alchemy_env.duel"
    default_cards_file = DEFAULT_FILE
    built_in_cards = BUILT_IN
    load_cards = staticmethod(load_cards)
    cards: CardSet

    def __init__(
        self,
        cards: FilePath | CardSet | None = None,
        max_turns: int = MAX_TURNS,
        optional_energy: str = "take",
        head_start: int = 0,
    ) -> None:
        self.options = {"max_turns": whole_number("max_turns", max_turns, 1, MAX_TURN_LIMIT)}
        self.asks = known_name("value of optional_energy", optional_energy, OPTIONAL_ENERGY) == "ask"
        self.cards = load_cards(cards)
        self.cards_hash = self.cards.hash
        self.num_players = 2
        if head_start := whole_number("head_start", head_start, 0, MAX_HEAD_START):
            self.options["head_start"] = head_start
        self.setup = build_setup(self.cards, max_turns, self.asks, head_start)
        self.moves, self.action_layout = actions.MOVES, actions.ACTION_LAYOUT
        self.observation = self.full_state = observation.LAYOUT
        if self.asks:
            self.options["optional_energy"] = "ask"
            self.moves, self.action_layout = actions.ASKING_MOVES, actions.ASKING_LAYOUT
            self.observation = self.full_state = observation.ASKING_LAYOUT

    def describe(self, state: State) -> dict[str, Any]:
        state = values_of(state)
        return snapshot.describe(state) | (snapshot.describe_question(state) if self.asks else {})

    def fill(self, state: State, parsed: snapshot.Snapshot, seed: int) -> None:
        snapshot.fill(state, parsed, self.options["max_turns"])

    def conceal(self, snapshot: dict[str, Any], viewer: int | None) -> dict[str, Any]:
        """Nothing is hidden."""
        return dict(snapshot)

    def move(self, view: View, action: int) -> Move:
        cards = snapshot.slots(view, view["player"])
        return self.moves[action]._replace(cards=tuple(cards[slot] for slot in self.moves[action].slots))

    def events(self, before: State, action: int, after: State) -> list[dict[str, Any]]:
        (move,) = super().events(before, action, after)
        slots = map(SLOTS.index, self.moves[action].slots)
        return [move | {"cards": [CHARACTERS[rules.card_in(before, before.player, slot)] for slot in slots]}]
