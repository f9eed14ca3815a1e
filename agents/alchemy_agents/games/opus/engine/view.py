"""The game as the mover sees it: an afterstate for each seat, and what its own cards do to the opponents.

Seats are counted on from the mover's. Nothing here reads an opponent's hidden cards.
"""

import math
from typing import NamedTuple

import numpy as np

from alchemy_agents.games.opus.engine import afterstates as a
from alchemy_agents.games.opus.engine.afterstates import HAND, SCARCITY, TABLE, Evaluator
from alchemy_env.jit.compiled import inlined, jitable
from alchemy_env.jit.counts import total
from alchemy_env.jit.fields import Array
from alchemy_env.opus import state as s
from alchemy_env.opus.state import Setup, State
from alchemy_env.opus.trading import seat_after

FEWER, MORE = range(2)


class View(NamedTuple):
    afterstates: Array  # by seat; an opponent's hand has the cards that are known to be there. Two more are spare
    counted: Array  # by card: the hidden copies that opponents kept through the latest reshuffle, and have not shown
    placed: Array  # by card: the copies whose place the mover knows, outside the piles
    scores: Array  # by seat
    threats: Array  # by seat: each opponent's share of the chance that one of them wins
    gains: Array  # by seat and card: what one more copy adds to that opponent's score, or NaN until it is needed
    blocks: Array  # for FEWER and MORE, by card: what one copy fewer or more with the mover is worth, by its scarcity
    prices: Array  # by card: a fixed part of that


def empty_view(prices: Array) -> View:
    afterstates = np.zeros((s.MAX_PLAYERS + 2, *a.SHAPE), np.int8)
    (scores, threats), (counted, placed) = np.zeros((2, s.MAX_PLAYERS)), np.zeros((2, s.MAX_KINDS), np.int64)
    gains, blocks = np.zeros((s.MAX_PLAYERS, s.MAX_KINDS)), np.zeros((2, s.MAX_KINDS))
    return View(afterstates, counted, placed, scores, threats, gains, blocks, prices)


@jitable
def _count_cards(state: State, setup: Setup, counted: Array) -> None:
    """At a reshuffle the draw pile is empty, so the cards that a seat does not see are in the opponents' hands."""
    for card in range(setup.kinds):
        counted[card] = 0
    for seat in range(setup.players if state.reshuffles else 0):
        for card in range(setup.kinds if seat != state.player else 0):
            counted[card] += state.held[seat, card]
    for index in range(state.shown_count):
        card = state.shown[index, s.CARD]
        counted[card] -= (state.shown[index, s.BY] != state.player) & (counted[card] > 0)


@inlined
def _left_for(setup: Setup, view: View, seat: int, card: int) -> int:
    """The copies that no other seat is known to have."""
    afterstate = view.afterstates[seat]
    return int(setup.copies[card] - view.placed[card] + afterstate[HAND, card] + afterstate[TABLE, card])


@jitable
def look(state: State, setup: Setup, view: View) -> None:
    """Fill in the afterstates."""
    _count_cards(state, setup, view.counted)
    for card in range(setup.kinds):
        view.placed[card] = view.counted[card]
    for seats_on in range(setup.players):
        seat, afterstate = seat_after(setup, state.player, seats_on), view.afterstates[seats_on]
        for card in range(setup.kinds):
            afterstate[HAND, card] = state.known[seat, card] if seats_on else state.hands[seat, card]
            afterstate[TABLE, card] = state.tables[seat, card] if card < setup.substances else 0
            view.placed[card] += afterstate[HAND, card] + afterstate[TABLE, card]
            if seats_on and setup.players == 2:
                afterstate[HAND, card] += view.counted[card]
    for seats_on in range(setup.players):
        for card in range(setup.kinds):
            view.afterstates[seats_on, SCARCITY, card] = max(0, a.PLENTY - _left_for(setup, view, seats_on, card))


@inlined
def strength(score: float, sharpness: float) -> float:
    """A seat's log-odds in the race. The spread of the time that it needs grows as the root of that time."""
    return -sharpness * math.sqrt(max(0.0, -score))


@jitable
def weigh_opponents(evaluator: Evaluator, setup: Setup, view: View, sharpness: float, blocking: float) -> None:
    """Fill in the opponents' scores and threats, and the blocks."""
    whole = 0.0
    for seat in range(1, setup.players):
        view.scores[seat] = a.score(evaluator, setup, view.afterstates[seat])
        view.threats[seat] = math.exp(strength(view.scores[seat], sharpness))
        whole += view.threats[seat]
    for card in range(setup.kinds):
        view.blocks[FEWER, card], view.blocks[MORE, card] = -view.prices[card], view.prices[card]
    for seat in range(1, setup.players):
        view.threats[seat] /= whole
        view.gains[seat, :] = math.nan
        if blocking > 0:
            _add_blocks(evaluator, setup, view, seat, blocking * view.threats[seat])


@jitable
def _add_blocks(evaluator: Evaluator, setup: Setup, view: View, seat: int, weight: float) -> None:
    afterstate, nothing = view.afterstates[seat], a.no_input(evaluator)
    a.load(evaluator, afterstate)
    for card in range(setup.kinds):
        scarcity = afterstate[SCARCITY, card]
        if scarcity > 0 and view.afterstates[0, HAND, card] > 0:
            eased = a.changed(evaluator, nothing, a.input_of(evaluator, SCARCITY, card, scarcity))
            view.blocks[FEWER, card] -= weight * max(0.0, eased - view.scores[seat])
        if 0 < _left_for(setup, view, seat, card) <= a.PLENTY:
            pressed = a.changed(evaluator, a.input_of(evaluator, SCARCITY, card, scarcity + 1), nothing)
            view.blocks[MORE, card] += weight * max(0.0, view.scores[seat] - pressed)


@jitable
def opponents_gain(evaluator: Evaluator, setup: Setup, view: View, seat: int, card: int) -> float:
    """What one more copy of a card would add to an opponent's score."""
    if math.isnan(view.gains[seat, card]):
        view.afterstates[seat, HAND, card] += 1
        view.gains[seat, card] = max(0.0, a.score(evaluator, setup, view.afterstates[seat]) - view.scores[seat])
        view.afterstates[seat, HAND, card] -= 1
    return float(view.gains[seat, card])


@jitable
def weakest(evaluator: Evaluator, setup: Setup, view: View, afterstate: Array, out: Array) -> int:
    """The card that the mover misses least. `out` gets the worth of discarding each, and the afterstate is loaded."""
    a.load(evaluator, afterstate)
    for card in range(setup.kinds):
        out[card] = -math.inf
        if afterstate[HAND, card] > 0:
            off = a.input_of(evaluator, HAND, card, afterstate[HAND, card])
            out[card] = a.changed(evaluator, a.no_input(evaluator), off) + view.blocks[FEWER, card]
    return int(out[: setup.kinds].argmax())


@jitable
def settled(evaluator: Evaluator, setup: Setup, view: View, afterstate: Array, work: Array) -> float:
    """The worth of an afterstate after its best production, or after the discards that it needs."""
    best, cost, spare = -math.inf, 0.0, view.afterstates[-1]
    for production in range(setup.discard):
        missing, card = a.lacking(setup, afterstate, production)
        if missing == 0:
            best = max(best, a.score_after(evaluator, setup, afterstate, production, card))
    a.copy(afterstate, spare)
    for _ in range(total(afterstate[HAND], setup.kinds) - s.HAND_LIMIT):
        card = weakest(evaluator, setup, view, spare, work)
        spare[HAND, card] -= 1
        cost += view.blocks[FEWER, card]
    return max(best, a.score(evaluator, setup, spare) + cost)
