"""An Opus position as plain data, and back."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import BeforeValidator, Field, StrictInt, StrictStr

from alchemy_env.core.game import MAX_TURN_LIMIT, SnapshotHeader
from alchemy_env.errors import InputError
from alchemy_env.formats.files import Table, known_name, plain_keys, plain_name
from alchemy_env.jit.compiled import kernel
from alchemy_env.jit.fields import NOBODY, Array
from alchemy_env.jit.rng import derive_seed
from alchemy_env.opus import state as s
from alchemy_env.opus.cards import CardSet
from alchemy_env.opus.counting import count_fits, forget
from alchemy_env.opus.state import Setup, State
from alchemy_env.opus.tables import offer_names

Seat: TypeAlias = Annotated[StrictInt, Field(ge=0, lt=s.MAX_PLAYERS)]
Cards: TypeAlias = Annotated[
    dict[str, Annotated[StrictInt, Field(ge=0, le=s.MAX_COPIES)]],
    BeforeValidator(partial(plain_keys, what="card")),
]


class Bundle(Table):
    give_hand: Cards = {}
    give_table: Cards = {}
    ask_hand: Cards = {}
    ask_table: Cards = {}


class OpenOffer(Bundle):
    waiting: Annotated[list[Seat], Field(max_length=s.MAX_PLAYERS - 1)] = []


class ClosedOffer(Bundle):
    outcome: Annotated[str, BeforeValidator(partial(known_name, "outcome", choices=s.OUTCOMES))]
    to: Seat | None = None
    taker: Seat | None = None


class Showing(Table):
    seat: Seat
    card: Annotated[str, BeforeValidator(plain_name)]
    left: Annotated[StrictInt, Field(ge=0, le=s.MOST_LEFT)]


class Reshuffle(Table):
    held: Annotated[list[Cards], Field(max_length=s.MAX_PLAYERS)]
    shown: Annotated[list[Showing], Field(max_length=s.MAX_CARDS)]


class Snapshot(SnapshotHeader):
    hands: list[Cards]
    tables: list[Cards]
    draw_pile: Annotated[list[Annotated[str, BeforeValidator(plain_name)]], Field(max_length=s.MAX_CARDS)]
    discard_pile: Cards
    turn: Annotated[StrictInt, Field(ge=0, le=MAX_TURN_LIMIT * s.MAX_PLAYERS)]
    active: Seat
    player: Seat
    phase: Annotated[str, BeforeValidator(partial(known_name, "phase", choices=s.PHASES))]
    offers_made: Annotated[StrictInt, Field(ge=0, le=s.MAX_OFFERS_LIMIT)]
    offer: OpenOffer | None
    winner: Seat | None
    rng: Annotated[StrictStr, Field(pattern="^[0-9a-f]{16}$")] | None = None
    known: list[Cards] | None = None
    last_offers: list[ClosedOffer | None] | None = None
    offer_to: Seat | None = None
    reshuffle: Reshuffle | None = None


def counts_by_name(counts: Array, names: Sequence[str]) -> dict[str, int]:
    return {names[index]: count for index, count in _held(counts[: len(names)].tobytes())}


@lru_cache(maxsize=1024)  # most piles are as they were a move ago
def _held(counts: bytes) -> list[tuple[int, int]]:
    return [(index, count) for index, count in enumerate(counts) if count]


def _counted(key: str, cards: Mapping[str, int], names: Sequence[str]) -> list[int]:
    for name in cards:
        known_name(f"{'substance' if 'table' in key else 'card'} in {key}:", name, names)
    return [cards.get(name, 0) for name in names]


def describe_bundle(offer: Array, cards: CardSet) -> dict[str, Any]:
    bundle = {}
    for part in s.OFFER_PARTS:
        names = offer_names(cards, part)
        bundle[part], offer = counts_by_name(offer, names), offer[len(names) :]
    return bundle


def _fill_bundle(offer: Array, bundle: Bundle, cards: CardSet) -> None:
    counts = [n for part in s.OFFER_PARTS for n in _counted(part, getattr(bundle, part), offer_names(cards, part))]
    offer[: len(counts)] = counts


def describe(state: State, players: int, cards: CardSet) -> dict[str, Any]:
    def seat_at(proposer: int, seats_on: int) -> int | None:
        return int(proposer + seats_on) % players if seats_on else None

    def last_offer(seat: int) -> dict[str, Any] | None:
        if state.last_outcome[seat] == s.NO_OFFER:
            return None
        return describe_bundle(state.last_offers[seat], cards) | {
            "outcome": s.OUTCOMES[state.last_outcome[seat] - s.WITHDRAWN],
            "to": seat_at(seat, state.last_to[seat]),
            "taker": seat_at(seat, state.last_taker[seat]),
        }

    names, waiting = cards.names, state.waiting[: state.waiting_count][::-1].tolist()
    return {
        "hands": [counts_by_name(hand, names) for hand in state.hands[:players]],
        "tables": [counts_by_name(table, cards.substance_names) for table in state.tables[:players]],
        "draw_pile": [names[card] for card in state.pile[: state.pile_size][::-1].tolist()],
        "discard_pile": counts_by_name(state.discards, names),
        "turn": int(state.turn),
        "active": int(state.active),
        "player": int(state.player),
        "phase": s.PHASES[state.phase],
        "offers_made": int(state.offers_made),
        "offer": describe_bundle(state.offer, cards) | {"waiting": waiting} if state.offer_cards else None,
        "winner": None if state.winner == NOBODY else int(state.winner),
        "rng": f"{int(state.rng[0]):016x}",
        "known": [counts_by_name(known, names) for known in state.known[:players]],
        "last_offers": [last_offer(seat) for seat in range(players)],
        "offer_to": seat_at(state.active, state.offer_to),
    } | ({"reshuffle": _describe_reshuffle(state, players, names)} if state.reshuffles else {})


def _describe_reshuffle(state: State, players: int, names: Sequence[str]) -> dict[str, Any]:
    showings = state.shown[: state.shown_count].tolist()
    return {
        "held": [counts_by_name(held, names) for held in state.held[:players]],
        "shown": [{"seat": seat, "card": names[card], "left": left} for seat, card, left in showings],
    }


def fill(state: State, setup: Setup, snapshot: Snapshot, cards: CardSet, seed: int) -> None:
    players = int(setup.players)
    for key in ("hands", "tables", "known", "last_offers"):
        if (entries := getattr(snapshot, key)) is not None and len(entries) != players:
            raise InputError(f"{key} has {len(entries)} entries, but this game has {players} players")
    _fill_cards(state, snapshot, cards)
    _fill_offers(state, snapshot, cards)
    state.turn, state.active, state.player = snapshot.turn, snapshot.active, snapshot.player
    state.phase, state.offers_made = s.PHASES.index(snapshot.phase), snapshot.offers_made
    state.winner = NOBODY if snapshot.winner is None else snapshot.winner
    state.over = snapshot.winner is not None or snapshot.turn >= setup.max_turns
    state.rng[0] = derive_seed("shuffles", seed) if snapshot.rng is None else int(snapshot.rng, 16)
    if snapshot.reshuffle is not None:
        _fill_reshuffle(state, setup, snapshot.reshuffle, cards.names)


@kernel
def _count_fits(state: State, setup: Setup) -> bool:
    return count_fits(state, setup)


def _fill_reshuffle(state: State, setup: Setup, reshuffle: Reshuffle, names: Sequence[str]) -> None:
    for seat, held in enumerate(reshuffle.held):
        state.held[seat, : len(names)] = _counted("reshuffle", held, names)
    for place, each in enumerate(reshuffle.shown):
        state.shown[place] = each.seat, names.index(known_name("card in reshuffle:", each.card, names)), each.left
    state.reshuffles, state.shown_count = 1, len(reshuffle.shown)
    if len(reshuffle.held) != setup.players or not _count_fits(state, setup):
        # The hands were edited, so this position has no past to count from.
        forget(state)
        state.reshuffles = 0


def _fill_cards(state: State, snapshot: Snapshot, cards: CardSet) -> None:
    names, substances = cards.names, cards.substance_names
    players, kinds = len(snapshot.hands), len(names)
    state.hands[:players, :kinds] = [_counted("hands", hand, names) for hand in snapshot.hands]
    state.tables[:players, : len(substances)] = [_counted("tables", table, substances) for table in snapshot.tables]
    state.discards[:kinds] = _counted("discard_pile", snapshot.discard_pile, names)
    if snapshot.known is not None:
        state.known[:players, :kinds] = [_counted("known", known, names) for known in snapshot.known]

    found = Counter(snapshot.draw_pile)
    _counted("draw_pile", found, names)
    for place in (*snapshot.hands, *snapshot.tables, snapshot.discard_pile):
        found.update(place)
    for name, copies in cards.copies.items():
        if found[name] != copies:
            raise InputError(f"it holds {found[name]} cards of {name!r}, but the deck has {copies}")
    state.hand_sizes[:] = state.hands.sum(axis=1)
    state.pile_size = len(snapshot.draw_pile)
    state.pile[: state.pile_size] = [names.index(name) for name in reversed(snapshot.draw_pile)]


def _fill_offers(state: State, snapshot: Snapshot, cards: CardSet) -> None:
    players, kinds = len(snapshot.hands), len(cards.names)

    def seats_on(proposer: int, seat: int | None) -> int:
        if seat is not None and seat >= players:
            raise InputError(f"an offer names seat {seat}, but this game has {players} players")
        return 0 if seat is None else (seat - proposer) % players

    for seat, last in enumerate(snapshot.last_offers or ()):
        if last is not None:
            _fill_bundle(state.last_offers[seat], last, cards)
            state.last_outcome[seat] = s.OUTCOMES.index(last.outcome) + s.WITHDRAWN
            state.last_to[seat], state.last_taker[seat] = seats_on(seat, last.to), seats_on(seat, last.taker)
    if snapshot.offer is None:
        return
    _fill_bundle(state.offer, snapshot.offer, cards)
    state.offer_cards = state.offer.sum()
    state.offer_to = seats_on(snapshot.active, snapshot.offer_to)
    state.waiting_count = len(snapshot.offer.waiting)
    state.waiting[: state.waiting_count] = snapshot.offer.waiting[::-1]
    # Offering a card shows it. A card that is not in the hand is left for the consistency check to refuse.
    shown = np.minimum(state.offer[:kinds], state.hands[snapshot.active, :kinds])
    state.known[snapshot.active, :kinds] = np.maximum(state.known[snapshot.active, :kinds], shown)
