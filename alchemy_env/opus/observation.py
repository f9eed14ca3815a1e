"""An Opus position as numbers, from one seat. Rows of seats start with that seat and follow the turn order."""

from alchemy_env.core.layout import CLOCK, Layout, Part, write_clock
from alchemy_env.jit.compiled import inlined, jitable
from alchemy_env.jit.fields import Array
from alchemy_env.jit.memory import copy_bytes
from alchemy_env.opus import state as s
from alchemy_env.opus.cards import CardSet
from alchemy_env.opus.state import Setup, State
from alchemy_env.opus.trading import seat_after

_SIZE_BASE = 16
_STATUS_SIZE = 4
_PHASE_COUNT, _OUTCOME_COUNT = len(s.PHASES), len(s.OUTCOMES)


def layouts(cards: CardSet, players: int) -> tuple[Layout, Layout]:
    """The layouts of an observation and of the full state, in the order that the functions below write."""
    kinds, substances, most = len(cards.names), len(cards.substances), max(cards.copies.values())
    offer_size, size_high = 2 * (kinds + substances), s.MAX_CARDS // _SIZE_BASE
    parts = [
        Part("hand", (kinds,), "Your cards", most),
        Part("discard_pile", (kinds,), "The cards in the discard pile", most, unit=9),
        Part("goal", (substances,), "The winning substance, one-hot"),
        Part("offer", (offer_size,), "The open offer's cards: give hand, give table, ask hand, ask table", most),
        Part("tables", (players, substances), "The substances on each table", most),
        Part("known", (players, kinds), "The cards that everyone knows to be in each hand", most),
        Part("last_offers", (players, offer_size), "Each seat's last closed offer, like `offer`", most, unit=2),
        Part("last_outcomes", (players, _OUTCOME_COUNT), "It was withdrawn, declined or accepted"),
        Part(
            "last_partners",
            (players, 2),
            "Whom it was put to and who accepted, in seats on from its proposer; 0 for all and for nobody",
            s.MAX_PLAYERS - 1,
            unit=players,
        ),
        Part("hand_sizes", (players, 2), "Each hand's size, as 16 × first + second", size_high, unit=4),
        Part("seats", (players, _STATUS_SIZE), "The seat is active, decides now, has yet to answer, has won"),
        Part("draw_pile_size", (2,), "As 16 × first + second", size_high, unit=16),
        Part("phase", (_PHASE_COUNT,), "Trade, respond, procedure or discard"),
        Part(
            "offer_to",
            (1,),
            "Whom the open offer was put to, as in `last_partners`",
            s.MAX_PLAYERS - 1,
            unit=players,
        ),
        Part(
            "offers_left",
            (1,),
            "Offers that the active seat may still make this turn",
            s.MAX_OFFERS_LIMIT,
            unit=2,
        ),
        CLOCK,
    ]
    hidden = [
        Part("hands", (players, kinds), "Every hand", most),
        Part(
            "draw_pile",
            (sum(cards.copies.values()),),
            "Card id + 1 from the top down, then 0",
            kinds,
            unit=kinds,
        ),
    ]
    return Layout(parts), Layout(parts + hidden)


@inlined
def write_size(out: Array, at: int, size: int) -> int:
    out[at], out[at + 1] = size // _SIZE_BASE, size % _SIZE_BASE
    return at + 2


@inlined
def write_one_hot(out: Array, at: int, size: int, hot: int) -> int:
    part = out[at:]
    for index in range(size):
        part[index] = index == hot
    return at + size


@inlined
def write_rows(out: Array, at: int, rows: Array, size: int, setup: Setup, seat: int) -> int:
    for seats_on in range(setup.players):
        at = copy_bytes(out, at, rows[seat_after(setup, seat, seats_on)], size)
    return at


@jitable
def observe(state: State, setup: Setup, seat: int, out: Array) -> None:
    at = copy_bytes(out, 0, state.hands[seat], setup.kinds)
    at = copy_bytes(out, at, state.discards, setup.kinds)
    at = write_one_hot(out, at, setup.substances, setup.goal)
    at = copy_bytes(out, at, state.offer, setup.offer_size)
    at = write_rows(out, at, state.tables, setup.substances, setup, seat)
    at = write_rows(out, at, state.known, setup.kinds, setup, seat)
    outcomes = write_rows(out, at, state.last_offers, setup.offer_size, setup, seat)
    partners = outcomes + _OUTCOME_COUNT * setup.players
    sizes = partners + 2 * setup.players
    at = sizes + 2 * setup.players

    waiting = 0
    for place in range(state.waiting_count):
        waiting |= 1 << state.waiting[place]
    for seats_on in range(setup.players):
        other = seat_after(setup, seat, seats_on)
        outcomes = write_one_hot(out, outcomes, _OUTCOME_COUNT, state.last_outcome[other] - s.WITHDRAWN)
        out[partners], out[partners + 1] = state.last_to[other], state.last_taker[other]
        partners += 2
        sizes = write_size(out, sizes, state.hand_sizes[other])
        out[at] = other == state.active
        out[at + 1] = other == state.player
        out[at + 2] = waiting >> other & 1
        out[at + 3] = other == state.winner
        at += _STATUS_SIZE

    at = write_size(out, at, state.pile_size)
    at = write_one_hot(out, at, _PHASE_COUNT, state.phase)
    out[at], out[at + 1] = state.offer_to, setup.max_offers - state.offers_made
    write_clock(out, at + 2, state.turn, setup.max_turns)


@jitable
def reveal(state: State, setup: Setup, out: Array) -> None:
    observe(state, setup, 0, out)
    hands = len(out) - setup.deck_size - setup.players * setup.kinds
    at = write_rows(out, hands, state.hands, setup.kinds, setup, 0)
    for depth in range(setup.deck_size):
        out[at + depth] = state.pile[state.pile_size - 1 - depth] + 1 if depth < state.pile_size else 0
