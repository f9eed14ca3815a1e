"""Games of one seat alone, in which the value network meets every card that it could draw.

A step runs from the end of one turn to the end of the next turn that changes the holding. Its target is the mean over
all draws, with the wait for a useful one worked out exactly. So the luck of the draw never reaches the network.
"""

import math
from typing import NamedTuple

import numpy as np

from alchemy_agents.games.opus.engine import holdings as h
from alchemy_agents.games.opus.engine.holdings import HAND, SCARCITY, TABLE, Judge
from alchemy_env.jit.compiled import inlined, jitable, kernel
from alchemy_env.jit.counts import total
from alchemy_env.jit.fields import Array
from alchemy_env.jit.rng import below
from alchemy_env.opus import state as s
from alchemy_env.opus.state import Setup

_GRAIN = 2**30
# Columns of `Draws.moves`. A move is to take the drawn card or not, and then a discard, a production or neither.
_TAKES, _DISCARD, _PRODUCTION = range(3)


class Terms(NamedTuple):
    discount: float  # for a round
    falls: Array  # by the highest scarcity: the chance in a round that the scarce cards come back
    rises: Array  # by a card's scarcity: the chance in a round that rivals keep one more copy, for each that is out
    scarce: float  # the chance that a start has one more scarce card
    restart: float  # the chance of a new start after a step
    explore: float  # the chance that a step takes any card, useful or not
    denial: float  # how much of a round's cost is spared by the delay that the hand would cause a rival


class Draws(NamedTuple):
    """By card: the best move on drawing it that changes the holding."""

    copies: Array  # that could be drawn
    scores: Array
    values: Array
    moves: Array
    weights: Array


class Steps(NamedTuple):
    """Steps × games."""

    inputs: Array  # the active ones, counted from 1 and followed by zeros
    best: Array  # the score that one step of lookahead gives the holding
    played: Array  # the network's score for the holding that came next
    goes_on: Array  # the next step follows from this one by the best move
    rounds: Array  # that the step takes on average
    won: Array


def room_for_steps(steps: int, games: int, inputs: int) -> Steps:
    (best, played, rounds), (goes_on, won) = np.zeros((3, steps, games), np.float32), np.zeros((2, steps, games), bool)
    return Steps(np.zeros((steps, games, inputs), np.int16), best, played, goes_on, rounds, won)


def room_for_draws() -> Draws:
    copies, scores, values, weights = np.zeros((4, s.MAX_KINDS))
    return Draws(copies, scores, values, np.zeros((s.MAX_KINDS, 3), np.int64), weights)


@inlined
def _chance(stream: Array) -> float:
    return below(stream, _GRAIN) / _GRAIN


@jitable
def _pick(stream: Array, weights: Array, count: int) -> int:
    whole = 0.0
    for index in range(count):
        whole += weights[index]
    point, chosen = _chance(stream) * whole, 0
    for index in range(count):
        if weights[index] > 0 and point >= 0:
            chosen, point = index, point - weights[index]
    return chosen


@inlined
def _consider(draws: Draws, card: int, score: float, takes: int, discard: int, production: int) -> None:
    if score > draws.scores[card]:
        draws.scores[card] = score
        draws.moves[card, _TAKES], draws.moves[card, _DISCARD], draws.moves[card, _PRODUCTION] = (
            takes,
            discard,
            production,
        )


@jitable
def _try_draws(judge: Judge, setup: Setup, holding: Array, draws: Draws) -> None:
    """A drawn card is used in a production, or kept; in a full hand, in the place of the card that is missed least.

    The holding must be loaded.
    """
    hand, nothing = holding[HAND], h.no_input(judge)
    discard, off, most = s.NO_CARD, nothing, -math.inf
    for card in range(setup.kinds if total(hand, setup.kinds) >= s.HAND_LIMIT else 0):
        last_copy = h.input_of(judge, HAND, card, hand[card])
        score = h.changed(judge, nothing, last_copy) if hand[card] else -math.inf
        if score > most:
            discard, off, most = card, last_copy, score
    for card in range(setup.kinds):
        left = h.PLENTY - holding[SCARCITY, card] if holding[SCARCITY, card] else setup.copies[card]
        draws.copies[card], draws.scores[card] = max(0, left - hand[card] - holding[TABLE, card]), -math.inf
        if draws.copies[card] > 0 and card != discard:
            score = h.changed(judge, h.input_of(judge, HAND, card, hand[card] + 1), off)
            _consider(draws, card, score, 1, discard, s.NO_CARD)
    for production in range(setup.discard):
        missing, which = h.lacking(setup, holding, production)
        if missing == 1 and draws.copies[which] > 0:
            _consider(draws, which, h.score_after(judge, setup, holding, production, which), 1, s.NO_CARD, production)
        elif missing == 0:
            score = h.score_after(judge, setup, holding, production, which)
            for card in range(setup.kinds):
                _consider(draws, card, score, 0, s.NO_CARD, production)


@jitable
def _wait(
    setup: Setup, draws: Draws, discount: float, may_wait: bool, upset: float, after: float
) -> tuple[float, float]:
    """The value of waiting for the draws that are worth taking, and the chance in a round of a change.

    Those draws get their copies as `weights`. In a round, rivals change what is scarce with the chance `upset`,
    and the value is then `after`.
    """
    pile = 1e-9
    for card in range(setup.kinds):
        pile += draws.copies[card]
        draws.values[card] = math.exp(min(draws.scores[card], 0.0)) if draws.copies[card] else 0.0
    value, chance, least, taken = upset * after, upset, 0.0, 0.0
    for _ in range(setup.kinds):
        copies = gain = 0.0
        for card in range(setup.kinds):
            weight = draws.copies[card] * (draws.values[card] > least)
            copies, gain = copies + weight, gain + weight * draws.values[card]
        if copies == 0:
            break
        before, taken, chance = chance, least, upset + (1 - upset) * copies / pile
        value = discount * (upset * after + (1 - upset) * gain / pile) / (1 - discount * (1 - chance))
        if chance == before or not may_wait:
            break
        least = max(least, value * (1 + h.LEAST_GAIN))
    for card in range(setup.kinds):
        draws.weights[card] = draws.copies[card] * (draws.values[card] > taken)
    return value, chance


@inlined
def _free(setup: Setup, holding: Array) -> bool:
    """Bring back all cards that others keep, and say whether there were any."""
    were_kept = False
    for card in range(setup.kinds):
        usual = max(0, h.PLENTY - setup.copies[card])
        were_kept |= holding[SCARCITY, card] != usual
        holding[SCARCITY, card] = usual
    return were_kept


@jitable
def _upsets(setup: Setup, holding: Array, draws: Draws, terms: Terms) -> tuple[float, int, float]:
    """The chance in a round that the kept cards come back; the one likeliest to get scarcer, and that chance."""
    highest, chosen, most = 0, 0, 0.0
    for card in range(setup.kinds):
        level = int(holding[SCARCITY, card])
        if level > max(0, h.PLENTY - setup.copies[card]):
            highest, risk = max(highest, level), draws.copies[card] * terms.rises[level]
            chosen, most = (card, risk) if risk > most else (chosen, most)
    return (terms.falls[highest] if highest else 0.0), chosen, most


@jitable
def _start(setup: Setup, holding: Array, start: Array, weights: Array, terms: Terms, stream: Array) -> None:
    for card in range(setup.kinds):
        holding[HAND, card], holding[TABLE, card] = start[HAND, card], start[TABLE, card]
        weights[card] = setup.copies[card] ** -3.0  # rivals can corner only a card that has few copies
    _free(setup, holding)
    for card in range(setup.kinds):
        holding[SCARCITY, card] = max(holding[SCARCITY, card], start[SCARCITY, card])
    while _chance(stream) < terms.scarce:
        card = _pick(stream, weights, setup.kinds)
        left = max(below(stream, min(h.PLENTY, setup.copies[card])), holding[HAND, card] + holding[TABLE, card])
        holding[SCARCITY, card] = max(0, h.PLENTY - left)


@jitable
def _delay(judge: Judge, setup: Setup, holding: Array, rival: Array) -> float:
    """The share of its value that a rival with the same table loses by the cards in this hand."""
    for card in range(setup.kinds):
        rival[HAND, card] = 0
    free = h.score(judge, setup, rival)
    for card in range(setup.kinds):
        rival[SCARCITY, card] = max(0, h.PLENTY - setup.copies[card] + holding[HAND, card])
    return 1 - math.exp(min(0.0, h.score(judge, setup, rival) - free))


@kernel
def practise(
    judge: Judge, setups: Array, terms: Terms, games: Array, starts: Array, draws: Draws, stream: Array, out: Steps
) -> None:
    """Play on in each holding of `games`, or from one of `starts` where it is the goal. The last game is spare room."""
    setup, spare = setups[0], games[-1]
    for game in range(len(games) - 1):
        holding = games[game]
        for step in range(len(out.best)):
            if holding[TABLE, setup.goal] > 0:
                _start(setup, holding, starts[below(stream, len(starts))], draws.weights, terms, stream)
            for index in range(h.load(judge, holding)):
                out.inputs[step, game, index] = judge.scratch.rows[index] + 1
            h.copy(holding, spare)
            freed = min(h.score(judge, setup, spare), 0.0) if _free(setup, spare) else 0.0
            spared = terms.denial * _delay(judge, setup, holding, spare) if terms.denial else 0.0
            discount = terms.discount + spared * (1 - terms.discount)
            _try_draws(judge, setup, holding, draws)
            may_wait = total(holding[HAND], setup.kinds) >= s.HAND_LIMIT
            release, risky, risk = _upsets(setup, holding, draws, terms)
            scarcer = h.input_of(judge, SCARCITY, risky, holding[SCARCITY, risky] + 1)
            pressed = min(h.changed(judge, scarcer, h.no_input(judge)), 0.0) if risk else 0.0
            upset = release + risk
            after = (release * math.exp(freed) + risk * math.exp(pressed)) / upset if upset else 0.0
            value, chance = _wait(setup, draws, discount, may_wait, upset, after)
            out.best[step, game], out.rounds[step, game] = math.log(max(value, 1e-30)), 1 / chance

            explores = _chance(stream) < terms.explore
            card = _pick(stream, draws.copies if explores else draws.weights, setup.kinds)
            is_stuck = not explores and chance <= upset
            event = _chance(stream) * chance
            if event < release:
                _free(setup, holding)
                out.played[step, game], is_stuck = freed, False
            elif event < upset:
                holding[SCARCITY, risky] += 1
                out.played[step, game], is_stuck = pressed, False
            elif draws.copies[card] > 0 and draws.scores[card] > -math.inf:
                holding[HAND, card] += draws.moves[card, _TAKES]
                discard, production = draws.moves[card, _DISCARD], draws.moves[card, _PRODUCTION]
                if discard != s.NO_CARD:
                    holding[HAND, discard] -= 1
                if production != s.NO_CARD:
                    h.produce(setup, holding, production, 1)
                out.played[step, game] = min(draws.scores[card], 0.0)
            else:
                is_stuck = True
            out.won[step, game] = holding[TABLE, setup.goal] > 0
            if is_stuck or _chance(stream) < terms.restart:
                holding[TABLE, setup.goal] = 1
            out.goes_on[step, game] = holding[TABLE, setup.goal] == 0 and not explores
