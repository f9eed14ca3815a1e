"""The score of each legal move: that of its afterstate, less a share of what it gives the opponents."""

import math
from typing import NamedTuple

from alchemy_agents.games.opus.engine import afterstates as a
from alchemy_agents.games.opus.engine import answers
from alchemy_agents.games.opus.engine.afterstates import HAND, LEAST_GAIN, TABLE, Evaluator
from alchemy_agents.games.opus.engine.view import (
    FEWER,
    MORE,
    View,
    look,
    opponents_gain,
    settled,
    weakest,
    weigh_opponents,
)
from alchemy_agents.search.nnue import Layers, Scratch, evaluate
from alchemy_env.jit.compiled import inlined, jitable, kernel
from alchemy_env.jit.counts import total
from alchemy_env.jit.fields import Array
from alchemy_env.jit.rng import below
from alchemy_env.opus import state as s
from alchemy_env.opus.state import Setup, State
from alchemy_env.opus.trading import pair_action

NEVER = -1000.0  # the score of a legal move that it does not consider
_KEPT_WORTH = 100.0  # more than any trade gains, so a kept card goes only when the hand holds no other
_GRAIN = 2**30


class Style(NamedTuple):
    sharpness: float  # of the race, as in `view.strength`
    caution: float  # how much an opponent's gain from a trade counts against it
    blocking: float  # how much it counts that an opponent lacks the cards in the mover's hand
    variety: float  # the scale of the Gumbel noise on the log of each offer's expected gain


class Workspace(NamedTuple):
    """Working memory, and the network that foresees answers."""

    answers: Layers
    scratch: Scratch
    seats: View
    worths: Array  # 3 × cards
    near: Array  # the productions that lack at most one card
    offers: Array  # by given and asked card: the mover's gain, and then what it can expect
    stream: Array


@jitable
def _score_answer(state: State, setup: Setup, evaluator: Evaluator, style: Style, work: Workspace, out: Array) -> None:
    view, offer = work.seats, state.offer
    proposer = (state.active - state.player + setup.players) % setup.players
    mine, theirs = view.afterstates[0], view.afterstates[proposer]
    blocks = 0.0
    for card in range(setup.kinds):
        got = offer[card] - offer[setup.ask_hand + card]
        blocks += abs(got) * view.blocks[MORE if got > 0 else FEWER, card]
    before = settled(evaluator, setup, view, theirs, work.worths[0])
    for card in range(setup.kinds):
        got = offer[card] - offer[setup.ask_hand + card]
        laid = offer[setup.give_table + card] - offer[setup.ask_table + card] if card < setup.substances else 0
        mine[HAND, card], theirs[HAND, card] = mine[HAND, card] + got, theirs[HAND, card] - got
        mine[TABLE, card], theirs[TABLE, card] = mine[TABLE, card] + laid, theirs[TABLE, card] - laid
    help_given = max(0.0, settled(evaluator, setup, view, theirs, work.worths[0]) - before)
    out[setup.decline] = view.scores[0]
    out[setup.accept] = settled(evaluator, setup, view, mine, work.worths[0]) + blocks - LEAST_GAIN
    out[setup.accept] -= style.caution * view.threats[proposer] * help_given


@jitable
def _score_turn(setup: Setup, evaluator: Evaluator, work: Workspace, legal: Array, out: Array) -> None:
    view, worths = work.seats, work.worths[0]
    mine = view.afterstates[0]
    for production in range(setup.discard):
        if legal[production]:
            out[production] = a.score_after(evaluator, setup, mine, production, a.lacking(setup, mine, production)[1])
    if legal[setup.end_turn]:
        out[setup.end_turn] = a.score(evaluator, setup, mine)
        return
    weakest(evaluator, setup, view, mine, worths)
    for card in range(setup.kinds):
        out[setup.discard + card] = worths[card]


@jitable
def _try_trades(setup: Setup, evaluator: Evaluator, work: Workspace, given: int, near: int, wanted: Array) -> None:
    """Fill in the gains of giving one card for each that is `wanted`."""
    view, gains = work.seats, work.offers[given]
    mine, rest = view.afterstates[0], view.afterstates[-2]
    a.copy(mine, rest)
    rest[HAND, given] -= 1
    cost = view.blocks[FEWER, given] - view.scores[0]
    for card in range(setup.kinds):
        gains[card] = -math.inf
    for production in work.near[:near]:
        missing, needed = a.lacking(setup, rest, production)
        for card in range(setup.kinds if missing <= 1 else 0):
            if card != given and (card == needed or (missing == 0 and wanted[card] > LEAST_GAIN)):
                gains[card] = max(gains[card], a.score_after(evaluator, setup, rest, production, card) + cost)
    # The discards that follow are taken to be those that miss least now.
    for _ in range(total(rest[HAND], setup.kinds) + 1 - s.HAND_LIMIT):
        least = given
        for card in range(setup.kinds):
            if rest[HAND, card] > 0 and (rest[HAND, least] == 0 or work.worths[0, card] > work.worths[0, least]):
                least = card
        rest[HAND, least] -= 1
        cost += view.blocks[FEWER, least]
    a.load(evaluator, rest)
    for card in range(setup.kinds):
        if card != given and wanted[card] > LEAST_GAIN:
            kept = a.changed(evaluator, a.input_of(evaluator, HAND, card, rest[HAND, card] + 1), a.no_input(evaluator))
            gains[card] = max(gains[card], kept + cost + view.blocks[MORE, card])


@jitable
def _list_gains(setup: Setup, evaluator: Evaluator, work: Workspace) -> None:
    """A card is tried for the others only if it is worth having for the weakest."""
    mine, wanted, near = work.seats.afterstates[0], work.worths[1], 0
    for production in range(setup.discard):
        work.near[near] = production
        near += a.lacking(setup, mine, production)[0] <= 1
    first = weakest(evaluator, setup, work.seats, mine, work.worths[0])
    wanted[:] = math.inf
    _try_trades(setup, evaluator, work, first, near, wanted)
    for card in range(setup.kinds):
        wanted[card] = work.offers[first, card] if card != first else math.inf
    for given in range(setup.kinds):
        if given != first and mine[HAND, given] > 0:
            _try_trades(setup, evaluator, work, given, near, wanted)


@jitable
def _expected_gain(
    state: State, setup: Setup, evaluator: Evaluator, style: Style, work: Workspace, given: int, asked: int
) -> float:
    """The opponents are asked in turn, and the first to accept makes the trade."""
    view, expected, unanswered = work.seats, 0.0, 1.0
    for opponent in range(1, setup.players):
        count = answers.list_inputs(
            state, setup, evaluator, view, opponent, work.worths[2, opponent], given, asked, work.scratch.rows
        )
        accepts = 1 / (1 + math.exp(-evaluate(work.answers, work.scratch, count)))
        help_given = opponents_gain(evaluator, setup, view, opponent, given)
        expected += (
            unanswered * accepts * (work.offers[given, asked] - style.caution * view.threats[opponent] * help_given)
        )
        unanswered *= 1 - accepts
    return expected


@inlined
def _only_card(offer: Array, start: int, kinds: int) -> int:
    card = s.NO_CARD
    for each in range(kinds):
        card = each if offer[start + each] > 0 else card
    return card


@jitable
def _score_offers(
    state: State, setup: Setup, evaluator: Evaluator, style: Style, work: Workspace, legal: Array, out: Array
) -> None:
    """One hand card for one, to all. A bundle is built by asking first, so that the given card is shown last."""
    view = work.seats
    if total(view.afterstates[0, HAND], setup.kinds) == 0:
        return
    fixed_given, fixed_asked = (
        _only_card(state.offer, 0, setup.kinds),
        _only_card(state.offer, setup.ask_hand, setup.kinds),
    )
    if state.offer_cards > (fixed_given != s.NO_CARD) + (fixed_asked != s.NO_CARD):
        return
    _list_gains(setup, evaluator, work)
    for opponent in range(1, setup.players):
        work.worths[2, opponent] = answers.hidden_share(state, setup, view, opponent)
    for given in range(setup.kinds):
        may_give = view.afterstates[0, HAND, given] > 0 and (fixed_given == s.NO_CARD or fixed_given == given)
        for asked in range(setup.kinds if may_give else 0):
            if work.offers[given, asked] <= LEAST_GAIN or (fixed_asked != s.NO_CARD and fixed_asked != asked):
                continue
            if setup.pairs:
                action = pair_action(setup, given, asked)
            elif fixed_asked == s.NO_CARD:
                action = setup.add_to_offer + setup.ask_hand + asked
            else:
                action = setup.add_to_offer + given if fixed_given == s.NO_CARD else setup.propose
            gain = _expected_gain(state, setup, evaluator, style, work, given, asked) if legal[action] else 0.0
            if gain > 0:
                noise = (-math.log((below(work.stream, _GRAIN) + 0.5) / _GRAIN)) ** -style.variety
                out[action] = max(out[action], view.scores[0] + gain * noise)


@kernel
def score_moves(
    states: Array,
    setups: Array,
    legal: Array,
    rows: Array,
    kept: Array,
    evaluator: Evaluator,
    style: Style,
    work: Workspace,
    out: Array,
    standings: Array,
    held: Array,
) -> None:
    """`out` is rows × actions. `standings` gets each seat's score, from the mover's on, and `held` its afterstate."""
    view = work.seats
    for index, row in enumerate(rows):
        state, setup, scores = states[row], setups[states[row].setup], out[index]
        look(state, setup, view)
        a.copy(view.afterstates[0], held[index])
        weigh_opponents(evaluator, setup, view, style.sharpness, style.blocking)
        if kept[index] != s.NO_CARD:
            view.blocks[FEWER, kept[index]] -= _KEPT_WORTH
        if state.phase == s.RESPOND or state.offer_cards > 0:
            view.scores[0] = settled(evaluator, setup, view, view.afterstates[0], work.worths[0])
        else:
            _score_turn(setup, evaluator, work, legal[row], scores)
            view.scores[0] = scores[scores[: setup.end_turn + 1].argmax()]
        if state.phase == s.RESPOND:
            scores[setup.decline] = view.scores[0]
            if legal[row, setup.accept]:
                _score_answer(state, setup, evaluator, style, work, scores)
        elif state.phase == s.TRADE and state.offers_made < setup.max_offers:
            if state.offer_cards > 0:
                scores[setup.withdraw] = view.scores[0]
            _score_offers(state, setup, evaluator, style, work, legal[row], scores)
        for action in range(len(scores)):
            scores[action] = max(scores[action], NEVER) if legal[row, action] else -math.inf
        for seat in range(setup.players):
            standings[index, seat] = view.scores[seat]


@kernel
def describe_offers(
    states: Array,
    setups: Array,
    rows: Array,
    pairs: Array,
    standings: Array,
    evaluator: Evaluator,
    work: Workspace,
    out: Array,
) -> None:
    """The inputs of `answers` for the given and asked card of each row: rows × opponents × inputs."""
    view = work.seats
    for index, row in enumerate(rows):
        state, setup = states[row], setups[states[row].setup]
        look(state, setup, view)
        for seat in range(setup.players):
            view.scores[seat], view.gains[seat, :] = standings[index, seat], math.nan
        for opponent in range(1, setup.players):
            share, active = answers.hidden_share(state, setup, view, opponent), work.scratch.rows
            count = answers.list_inputs(
                state, setup, evaluator, view, opponent, share, pairs[index, 0], pairs[index, 1], active
            )
            for number in active[:count]:
                out[index, opponent - 1, number] = 1
