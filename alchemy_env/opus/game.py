"""Opus, as the generic layers see it."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Self

from alchemy_env.core.game import MAX_TURN_LIMIT, Game
from alchemy_env.core.kernels import Rules
from alchemy_env.core.packing import Packing
from alchemy_env.errors import InputError, unknown, whole_number
from alchemy_env.formats.files import FilePath, known_name
from alchemy_env.jit.fields import fields_of, values_of
from alchemy_env.opus import consistency, counting, observation, rules, scrambling, snapshot
from alchemy_env.opus.cards import BUILT_IN, DEFAULT_FILE, CardSet, load_cards
from alchemy_env.opus.names import as_listed
from alchemy_env.opus.planning import plan_from
from alchemy_env.opus.state import MAX_OFFERS_LIMIT, MAX_PLAYERS, OFFER_MODES, STARTING_HAND, STATE_DTYPE, State
from alchemy_env.opus.tables import Production, build_setup, list_moves, list_productions

MAX_OFFERS = 2
MAX_ROUNDS = 3000
OFFERS = "bundles"
GOAL = "resurrected_lapis"  # of a card set that names none


class Opus(Game):
    name = "opus"
    version = 0
    rules = Rules(
        rules.deal,
        rules.list_legal,
        rules.apply,
        observation.observe,
        observation.reveal,
        counting.determinize,
        consistency.find_fault,
        scrambling.scramble,
    )
    state_dtype = STATE_DTYPE
    faults = consistency.FAULTS
    snapshot_model = snapshot.Snapshot
    views = "alchemy_env.opus"
    default_cards_file = DEFAULT_FILE
    built_in_cards = BUILT_IN
    load_cards = staticmethod(load_cards)
    cards: CardSet

    def __init__(
        self,
        cards: FilePath | CardSet | None = None,
        num_players: int = 2,
        max_offers: int = MAX_OFFERS,
        max_rounds: int = MAX_ROUNDS,
        goal: str | None = None,
        offers: str = OFFERS,
    ) -> None:
        self.cards = load_cards(cards)
        self.cards_hash = self.cards.hash
        self.offers = known_name("kind of offers", offers, OFFER_MODES)
        if goal is None:
            goal = self.cards.goal or as_listed(GOAL, self.cards.substance_names)
            if goal not in self.cards.substance_names:
                problem = unknown("goal", goal, self.cards.substance_names)
                raise InputError(f"{problem} (these cards name no goal: give one as an option, or in their file)")
        self.num_players = whole_number("num_players", num_players, 2, MAX_PLAYERS)
        self.options = {
            "num_players": self.num_players,
            "max_offers": whole_number("max_offers", max_offers, 0, MAX_OFFERS_LIMIT),
            "max_rounds": whole_number("max_rounds", max_rounds, 1, MAX_TURN_LIMIT),
            "goal": self.cards.checked_goal(goal),
        }
        if (size := sum(self.cards.copies.values())) <= STARTING_HAND * self.num_players:
            raise InputError(f"a deck of {size} cards is too small to deal to {self.num_players} players")
        self.moves, self.action_layout = list_moves(self.cards, self.offers)
        self.productions = list_productions(self.cards)  # by action id
        self.setup = build_setup(self.cards, self.action_layout, **self.options)
        self.observation, self.full_state = observation.layouts(self.cards, self.num_players)
        by_seat = dict.fromkeys(("hands", "known", "tables", "last_offers", "held"), self.num_players)
        self.packing = Packing(STATE_DTYPE, by_seat | {"pile": size, "shown": size})
        if self.offers != OFFERS:
            self.options["offers"] = self.offers

    def replace(self, **changes: Any) -> Self:
        """The same game with other `cards` or options. New cards bring their own goal, unless one was chosen."""
        if "cards" in changes and self.options["goal"] == (self.cards.goal or GOAL):
            cards = load_cards(changes["cards"])
            goal = cards.goal or (self.options["goal"] if self.options["goal"] in cards.substance_names else GOAL)
            changes = {"goal": goal} | changes | {"cards": cards}
        return super().replace(**changes)

    def shortest_plan(self, table: Mapping[str, int] | None = None) -> list[Production]:
        """The fewest productions that lead to the goal from `table`, by default an empty one."""
        return list(_shortest_plan(self, tuple(table.items()) if table else ()))

    def cards_needed(self, table: Mapping[str, int]) -> Counter[str]:
        """All that the shortest plan from `table` plays from the hand."""
        return sum((Counter(step.from_hand) for step in self.shortest_plan(table)), Counter())

    def describe(self, state: State) -> dict[str, Any]:
        return snapshot.describe(values_of(state), self.num_players, self.cards)

    def fill(self, state: State, parsed: snapshot.Snapshot, seed: int) -> None:
        snapshot.fill(state, fields_of(self.setup), parsed, self.cards, seed)

    def conceal(self, snapshot: dict[str, Any], viewer: int | None) -> dict[str, Any]:
        """`hands` holds the cards that the viewer knows of, and `hidden` counts each hand's others."""
        hands = list(snapshot["hands" if viewer is None else "known"])
        if viewer is not None and 0 <= viewer < len(hands):
            hands[viewer] = snapshot["hands"][viewer]
        hidden = [sum(hand.values()) - sum(seen.values()) for hand, seen in zip(snapshot["hands"], hands, strict=True)]
        public = {key: value for key, value in snapshot.items() if key not in ("draw_pile", "rng", "reshuffle")}
        return public | {"hands": hands, "hidden": hidden, "draw_pile_size": len(snapshot["draw_pile"])}

    def events(self, before: State, action: int, after: State) -> list[dict[str, Any]]:
        events = super().events(before, action, after)
        if events[0]["type"] in ("offer", "propose", "withdraw", "accept", "decline"):
            events[0] |= {
                "proposer": int(before.active),
                "offer": snapshot.describe_bundle((before if before.offer_cards else after).offer, self.cards),
            }
        if after.reshuffles != before.reshuffles:
            events.append({"type": "reshuffle", "turn": int(after.turn), "player": int(after.active)})
        return events


@lru_cache(maxsize=1024)  # text and pictures ask at every move, and tables seldom change
def _shortest_plan(game: Opus, table: tuple[tuple[str, int], ...]) -> list[Production]:
    counts = dict(table)
    plan = plan_from(game.setup, [counts.get(name, 0) for name in game.cards.substance_names])
    return [game.productions[action] for action in plan]
