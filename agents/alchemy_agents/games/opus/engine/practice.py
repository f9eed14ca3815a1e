"""Solo games, in which the value network meets every card that it could draw: an expected update, not a sampled one.

A step runs from the end of one turn to the end of the next turn that changes the afterstate. Its target is the mean
over all draws, with the wait for a useful one worked out exactly. So the luck of the draw never reaches the network.
"""

import math
from typing import NamedTuple

import numpy as np

from alchemy_agents.games.opus.engine import afterstates as a
from alchemy_agents.games.opus.engine.afterstates import HAND, SCARCITY, TABLE, Evaluator
from alchemy_env.jit.compiled import inlined, jitable, kernel
from alchemy_env.jit.counts import total
from alchemy_env.jit.fields import Array
from alchemy_env.jit.rng import below
from alchemy_env.opus import state as s
from alchemy_env.opus.state import Setup

_GRAIN = 2**30
# Columns of `Draws.moves`. A move is to take the drawn card or not, and then a discard, a production or neither.
_TAKES, _DISCARD, _PRODUCTION = range(3)


class Settings(NamedTuple):
    discount: float  # for a round
    falls: Array  # by the highest scarcity: the chance in a round that the scarce cards come back
    rises: Array  # by a card's scarcity: the chance in a round that opponents keep one more copy, for each that is out
    scarce: float  # the chance that a start has one more scarce card
    restart: float  # the chance of a new start after a step
    explore: float  # the chance that a step takes any card, useful or not
    denial: float  # how much of a round's cost is spared by the delay that the hand would cause an opponent


class Draws(NamedTuple):
    """By card: the best move on drawing it that changes the afterstate."""

    copies: Array  # that could be drawn
    scores: Array
    values: Array
    moves: Array
    weights: Array


class Steps(NamedTuple):
    """Steps × games."""

    inputs: Array  # the active ones, counted from 1 and followed by zeros
    best: Array  # the score that one step of lookahead gives the afterstate
    played: Array  # the network's score for the afterstate that came next
    goes_on: Array  # the next step follows from this one by the best move
    rounds: Array  # that the step takes on average
    won: Array


def empty_steps(steps: int, games: int, inputs: int) -> Steps:
    (best, played, rounds), (goes_on, won) = np.zeros((3, steps, games), np.float32), np.zeros((2, steps, games), bool)
    return Steps(np.zeros((steps, games, inputs), np.int16), best, played, goes_on, rounds, won)


def empty_draws() -> Draws:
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
def _try_draws(evaluator: Evaluator, setup: Setup, afterstate: Array, kept: int, draws: Draws) -> None:
    """A drawn card is used in a production, or kept; in a full hand, in the place of the card that is missed least.

    The card `kept` is never given up. The afterstate must be loaded.
    """
    hand, nothing = afterstate[HAND], a.no_input(evaluator)
    discard, off, most = s.NO_CARD, nothing, -math.inf
    for card in range(setup.kinds if total(hand, setup.kinds) >= s.HAND_LIMIT else 0):
        last_copy = a.input_of(evaluator, HAND, card, hand[card])
        score = a.changed(evaluator, nothing, last_copy) if hand[card] and card != kept else -math.inf
        if score > most:
            discard, off, most = card, last_copy, score
    has_room = discard != s.NO_CARD or total(hand, setup.kinds) < s.HAND_LIMIT
    for card in range(setup.kinds):
        left = a.PLENTY - afterstate[SCARCITY, card] if afterstate[SCARCITY, card] else setup.copies[card]
        draws.copies[card], draws.scores[card] = max(0, left - hand[card] - afterstate[TABLE, card]), -math.inf
        if draws.copies[card] > 0 and card != discard and has_room:
            score = a.changed(evaluator, a.input_of(evaluator, HAND, card, hand[card] + 1), off)
            _consider(draws, card, score, 1, discard, s.NO_CARD)
    for production in range(setup.discard):
        missing, which = a.lacking(setup, afterstate, production)
        if missing == 1 and draws.copies[which] > 0:
            _consider(
                draws, which, a.score_after(evaluator, setup, afterstate, production, which), 1, s.NO_CARD, production
            )
        elif missing == 0:
            score = a.score_after(evaluator, setup, afterstate, production, which)
            for card in range(setup.kinds):
                if card != kept:
                    _consider(draws, card, score, 0, s.NO_CARD, production)
            if kept != s.NO_CARD:
                score = a.score_after(evaluator, setup, afterstate, production, kept)
                _consider(draws, kept, score, 1, s.NO_CARD, production)


@jitable
def _wait(
    setup: Setup, draws: Draws, kept: int, discount: float, may_wait: bool, upset: float, after: float
) -> tuple[float, float]:
    """The value of waiting for the draws that are worth taking, and the chance in a round of a change.

    Those draws get their copies as `weights`, and `kept` is always among them. In a round, opponents change what is
    scarce with the chance `upset`, and the value is then `after`.
    """
    pile = 1e-9
    for card in range(setup.kinds):
        pile += draws.copies[card]
        draws.values[card] = math.exp(min(draws.scores[card], 0.0)) if draws.copies[card] else 0.0
    value, chance, least, taken = upset * after, upset, 0.0, 0.0
    for _ in range(setup.kinds):
        copies = gain = 0.0
        for card in range(setup.kinds):
            weight = draws.copies[card] * (draws.values[card] > least or card == kept)
            copies, gain = copies + weight, gain + weight * draws.values[card]
        if copies == 0:
            break
        before, taken, chance = chance, least, upset + (1 - upset) * copies / pile
        value = discount * (upset * after + (1 - upset) * gain / pile) / (1 - discount * (1 - chance))
        if chance == before or not may_wait:
            break
        least = max(least, value * (1 + a.LEAST_GAIN))
    for card in range(setup.kinds):
        draws.weights[card] = draws.copies[card] * (draws.values[card] > taken or card == kept)
    return value, chance


@inlined
def _free(setup: Setup, afterstate: Array) -> bool:
    """Bring back all cards that others keep, and say whether there were any."""
    were_kept = False
    for card in range(setup.kinds):
        usual = max(0, a.PLENTY - setup.copies[card])
        were_kept |= afterstate[SCARCITY, card] != usual
        afterstate[SCARCITY, card] = usual
    return were_kept


@jitable
def _upsets(setup: Setup, afterstate: Array, draws: Draws, settings: Settings) -> tuple[float, int, float]:
    """The chance in a round that the kept cards come back; the one likeliest to get scarcer, and that chance."""
    highest, chosen, most = 0, 0, 0.0
    for card in range(setup.kinds):
        level = int(afterstate[SCARCITY, card])
        if level > max(0, a.PLENTY - setup.copies[card]):
            highest, risk = max(highest, level), draws.copies[card] * settings.rises[level]
            chosen, most = (card, risk) if risk > most else (chosen, most)
    return (settings.falls[highest] if highest else 0.0), chosen, most


@jitable
def _start(setup: Setup, afterstate: Array, start: Array, weights: Array, settings: Settings, stream: Array) -> None:
    for card in range(setup.kinds):
        afterstate[HAND, card], afterstate[TABLE, card] = start[HAND, card], start[TABLE, card]
        weights[card] = setup.copies[card] ** -3.0  # opponents can corner only a card that has few copies
    _free(setup, afterstate)
    for card in range(setup.kinds):
        afterstate[SCARCITY, card] = max(afterstate[SCARCITY, card], start[SCARCITY, card])
    while _chance(stream) < settings.scarce:
        card = _pick(stream, weights, setup.kinds)
        left = max(below(stream, min(a.PLENTY, setup.copies[card])), afterstate[HAND, card] + afterstate[TABLE, card])
        afterstate[SCARCITY, card] = max(0, a.PLENTY - left)


@jitable
def _delay(evaluator: Evaluator, setup: Setup, afterstate: Array, opponent: Array) -> float:
    """The share of its value that an opponent with the same table loses by the cards in this hand."""
    for card in range(setup.kinds):
        opponent[HAND, card] = 0
    free = a.score(evaluator, setup, opponent)
    for card in range(setup.kinds):
        opponent[SCARCITY, card] = max(0, a.PLENTY - setup.copies[card] + afterstate[HAND, card])
    return 1 - math.exp(min(0.0, a.score(evaluator, setup, opponent) - free))


@kernel
def practise(
    evaluator: Evaluator,
    setups: Array,
    settings: Settings,
    games: Array,
    kept: Array,
    starts: Array,
    draws: Draws,
    stream: Array,
    out: Steps,
) -> None:
    """Play on in each of `games`, or from one of `starts` where it has reached the goal. The last game is spare.

    `kept` has a card for each game that is never discarded there, or NO_CARD.
    """
    setup, spare = setups[0], games[-1]
    for game in range(len(games) - 1):
        afterstate = games[game]
        for step in range(len(out.best)):
            if afterstate[TABLE, setup.goal] > 0:
                _start(setup, afterstate, starts[below(stream, len(starts))], draws.weights, settings, stream)
            for index in range(a.load(evaluator, afterstate)):
                out.inputs[step, game, index] = evaluator.scratch.rows[index] + 1
            a.copy(afterstate, spare)
            freed = min(a.score(evaluator, setup, spare), 0.0) if _free(setup, spare) else 0.0
            spared = settings.denial * _delay(evaluator, setup, afterstate, spare) if settings.denial else 0.0
            discount = settings.discount + spared * (1 - settings.discount)
            _try_draws(evaluator, setup, afterstate, kept[game], draws)
            may_wait = total(afterstate[HAND], setup.kinds) >= s.HAND_LIMIT
            release, risky, risk = _upsets(setup, afterstate, draws, settings)
            scarcer = a.input_of(evaluator, SCARCITY, risky, afterstate[SCARCITY, risky] + 1)
            pressed = min(a.changed(evaluator, scarcer, a.no_input(evaluator)), 0.0) if risk else 0.0
            upset = release + risk
            after = (release * math.exp(freed) + risk * math.exp(pressed)) / upset if upset else 0.0
            value, chance = _wait(setup, draws, kept[game], discount, may_wait, upset, after)
            out.best[step, game], out.rounds[step, game] = math.log(max(value, 1e-30)), 1 / chance

            explores = _chance(stream) < settings.explore
            card = _pick(stream, draws.copies if explores else draws.weights, setup.kinds)
            is_stuck = not explores and chance <= upset
            event = _chance(stream) * chance
            if event < release:
                _free(setup, afterstate)
                out.played[step, game], is_stuck = freed, False
            elif event < upset:
                afterstate[SCARCITY, risky] += 1
                out.played[step, game], is_stuck = pressed, False
            elif draws.copies[card] > 0 and draws.scores[card] > -math.inf:
                afterstate[HAND, card] += draws.moves[card, _TAKES]
                discard, production = draws.moves[card, _DISCARD], draws.moves[card, _PRODUCTION]
                if discard != s.NO_CARD:
                    afterstate[HAND, discard] -= 1
                if production != s.NO_CARD:
                    a.produce(setup, afterstate, production, 1)
                out.played[step, game] = min(draws.scores[card], 0.0)
            else:
                is_stuck = True
            out.won[step, game] = afterstate[TABLE, setup.goal] > 0
            if is_stuck or _chance(stream) < settings.restart:
                afterstate[TABLE, setup.goal] = 1
            out.goes_on[step, game] = afterstate[TABLE, setup.goal] == 0 and not explores
