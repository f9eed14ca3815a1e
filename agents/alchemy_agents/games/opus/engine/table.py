"""The table as the seat that decides sees it: a holding for each seat, and what its own cards do to the rivals.

Seats are counted on from the mover's. Nothing here reads a rival's hidden cards.
"""

import math
from typing import NamedTuple

import numpy as np

from alchemy_agents.games.opus.engine import holdings as h
from alchemy_agents.games.opus.engine.holdings import HAND, SCARCITY, TABLE, Judge
from alchemy_env.jit.compiled import inlined, jitable
from alchemy_env.jit.counts import total
from alchemy_env.jit.fields import Array
from alchemy_env.opus import state as s
from alchemy_env.opus.state import Setup, State
from alchemy_env.opus.trading import seat_after

FEWER, MORE = range(2)


class Table(NamedTuple):
    holdings: Array  # by seat; a rival's hand has the cards that are known to be there. Two more are spare
    counted: Array  # by card: the hidden copies that the rivals kept through the latest reshuffle, and have not shown
    placed: Array  # by card: the copies whose place the mover knows, outside the piles
    scores: Array  # by seat
    threats: Array  # by seat: each rival's share of the chance that one of them wins
    gains: Array  # by seat and card: what one more copy adds to that rival's score, or NaN until it is needed
    blocks: Array  # for FEWER and MORE, by card: what one copy fewer or more with the mover is worth, by its scarcity
    prices: Array  # by card: a fixed part of that


def empty_table(prices: Array) -> Table:
    holdings = np.zeros((s.MAX_PLAYERS + 2, *h.SHAPE), np.int8)
    (scores, threats), (counted, placed) = np.zeros((2, s.MAX_PLAYERS)), np.zeros((2, s.MAX_KINDS), np.int64)
    gains, blocks = np.zeros((s.MAX_PLAYERS, s.MAX_KINDS)), np.zeros((2, s.MAX_KINDS))
    return Table(holdings, counted, placed, scores, threats, gains, blocks, prices)


@jitable
def _count_cards(state: State, setup: Setup, counted: Array) -> None:
    """At a reshuffle the draw pile is empty, so the cards that a seat does not see are in the rivals' hands."""
    for card in range(setup.kinds):
        counted[card] = 0
    for seat in range(setup.players if state.reshuffles else 0):
        for card in range(setup.kinds if seat != state.player else 0):
            counted[card] += state.held[seat, card]
    for index in range(state.shown_count):
        card = state.shown[index, s.CARD]
        counted[card] -= (state.shown[index, s.BY] != state.player) & (counted[card] > 0)


@inlined
def _left_for(setup: Setup, table: Table, seat: int, card: int) -> int:
    """The copies that no other seat is known to have."""
    holding = table.holdings[seat]
    return int(setup.copies[card] - table.placed[card] + holding[HAND, card] + holding[TABLE, card])


@jitable
def look(state: State, setup: Setup, table: Table) -> None:
    """Fill in the holdings."""
    _count_cards(state, setup, table.counted)
    for card in range(setup.kinds):
        table.placed[card] = table.counted[card]
    for seats_on in range(setup.players):
        seat, holding = seat_after(setup, state.player, seats_on), table.holdings[seats_on]
        for card in range(setup.kinds):
            holding[HAND, card] = state.known[seat, card] if seats_on else state.hands[seat, card]
            holding[TABLE, card] = state.tables[seat, card] if card < setup.substances else 0
            table.placed[card] += holding[HAND, card] + holding[TABLE, card]
            if seats_on and setup.players == 2:
                holding[HAND, card] += table.counted[card]
    for seats_on in range(setup.players):
        for card in range(setup.kinds):
            table.holdings[seats_on, SCARCITY, card] = max(0, h.PLENTY - _left_for(setup, table, seats_on, card))


@inlined
def strength(score: float, sharpness: float) -> float:
    """A seat's log-odds in the race. The spread of the time that it needs grows as the root of that time."""
    return -sharpness * math.sqrt(max(0.0, -score))


@jitable
def weigh_rivals(judge: Judge, setup: Setup, table: Table, sharpness: float, blocking: float) -> None:
    """Fill in the rivals' scores and threats, and the blocks."""
    whole = 0.0
    for seat in range(1, setup.players):
        table.scores[seat] = h.score(judge, setup, table.holdings[seat])
        table.threats[seat] = math.exp(strength(table.scores[seat], sharpness))
        whole += table.threats[seat]
    for card in range(setup.kinds):
        table.blocks[FEWER, card], table.blocks[MORE, card] = -table.prices[card], table.prices[card]
    for seat in range(1, setup.players):
        table.threats[seat] /= whole
        table.gains[seat, :] = math.nan
        if blocking > 0:
            _add_blocks(judge, setup, table, seat, blocking * table.threats[seat])


@jitable
def _add_blocks(judge: Judge, setup: Setup, table: Table, seat: int, weight: float) -> None:
    holding, nothing = table.holdings[seat], h.no_input(judge)
    h.load(judge, holding)
    for card in range(setup.kinds):
        scarcity = holding[SCARCITY, card]
        if scarcity > 0 and table.holdings[0, HAND, card] > 0:
            eased = h.changed(judge, nothing, h.input_of(judge, SCARCITY, card, scarcity))
            table.blocks[FEWER, card] -= weight * max(0.0, eased - table.scores[seat])
        if 0 < _left_for(setup, table, seat, card) <= h.PLENTY:
            pressed = h.changed(judge, h.input_of(judge, SCARCITY, card, scarcity + 1), nothing)
            table.blocks[MORE, card] += weight * max(0.0, table.scores[seat] - pressed)


@jitable
def rivals_gain(judge: Judge, setup: Setup, table: Table, seat: int, card: int) -> float:
    """What one more copy of a card would add to a rival's score."""
    if math.isnan(table.gains[seat, card]):
        table.holdings[seat, HAND, card] += 1
        table.gains[seat, card] = max(0.0, h.score(judge, setup, table.holdings[seat]) - table.scores[seat])
        table.holdings[seat, HAND, card] -= 1
    return float(table.gains[seat, card])


@jitable
def weakest(judge: Judge, setup: Setup, table: Table, holding: Array, out: Array) -> int:
    """The card that the mover misses least. `out` gets the worth of discarding each, and the holding is loaded."""
    h.load(judge, holding)
    for card in range(setup.kinds):
        out[card] = -math.inf
        if holding[HAND, card] > 0:
            off = h.input_of(judge, HAND, card, holding[HAND, card])
            out[card] = h.changed(judge, h.no_input(judge), off) + table.blocks[FEWER, card]
    return int(out[: setup.kinds].argmax())


@jitable
def settled(judge: Judge, setup: Setup, table: Table, holding: Array, room: Array) -> float:
    """The worth of a holding after its best production, or after the discards that it needs."""
    best, cost, spare = -math.inf, 0.0, table.holdings[-1]
    for production in range(setup.discard):
        missing, card = h.lacking(setup, holding, production)
        if missing == 0:
            best = max(best, h.score_after(judge, setup, holding, production, card))
    h.copy(holding, spare)
    for _ in range(total(holding[HAND], setup.kinds) - s.HAND_LIMIT):
        card = weakest(judge, setup, table, spare, room)
        spare[HAND, card] -= 1
        cost += table.blocks[FEWER, card]
    return max(best, h.score(judge, setup, spare) + cost)
