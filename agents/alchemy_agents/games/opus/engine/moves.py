"""The score of each legal move: that of the holding which it leads to, less a share of what it gives the rivals."""

import math
from typing import NamedTuple

from alchemy_agents.games.opus.engine import answers
from alchemy_agents.games.opus.engine import holdings as h
from alchemy_agents.games.opus.engine.holdings import HAND, LEAST_GAIN, TABLE, Judge
from alchemy_agents.games.opus.engine.table import FEWER, MORE, Table, look, rivals_gain, settled, weakest, weigh_rivals
from alchemy_agents.search.sparse import Layers, Scratch, evaluate
from alchemy_env.jit.compiled import inlined, jitable, kernel
from alchemy_env.jit.counts import total
from alchemy_env.jit.fields import Array
from alchemy_env.jit.rng import below
from alchemy_env.opus import state as s
from alchemy_env.opus.state import Setup, State
from alchemy_env.opus.trading import pair_action

NEVER = -1000.0  # the score of a legal move that it does not consider
_GRAIN = 2**30


class Manner(NamedTuple):
    sharpness: float  # of the race, as in `table.strength`
    caution: float  # how much a rival's gain from a trade counts against it
    blocking: float  # how much it counts that a rival lacks the cards in the mover's hand
    variety: float  # the scale of the Gumbel noise on the log of each offer's expected gain


class Room(NamedTuple):
    """Working memory, and the network that foresees answers."""

    answers: Layers
    scratch: Scratch
    table: Table
    worths: Array  # 3 × cards
    near: Array  # the productions that lack at most one card
    offers: Array  # by given and asked card: the mover's gain, and then what it can expect
    stream: Array


@jitable
def _score_answer(state: State, setup: Setup, judge: Judge, manner: Manner, room: Room, out: Array) -> None:
    table, offer = room.table, state.offer
    proposer = (state.active - state.player + setup.players) % setup.players
    mine, theirs = table.holdings[0], table.holdings[proposer]
    blocks = 0.0
    for card in range(setup.kinds):
        got = offer[card] - offer[setup.ask_hand + card]
        blocks += abs(got) * table.blocks[MORE if got > 0 else FEWER, card]
    before = settled(judge, setup, table, theirs, room.worths[0])
    for card in range(setup.kinds):
        got = offer[card] - offer[setup.ask_hand + card]
        laid = offer[setup.give_table + card] - offer[setup.ask_table + card] if card < setup.substances else 0
        mine[HAND, card], theirs[HAND, card] = mine[HAND, card] + got, theirs[HAND, card] - got
        mine[TABLE, card], theirs[TABLE, card] = mine[TABLE, card] + laid, theirs[TABLE, card] - laid
    help_given = max(0.0, settled(judge, setup, table, theirs, room.worths[0]) - before)
    out[setup.decline] = table.scores[0]
    out[setup.accept] = settled(judge, setup, table, mine, room.worths[0]) + blocks - LEAST_GAIN
    out[setup.accept] -= manner.caution * table.threats[proposer] * help_given


@jitable
def _score_turn(setup: Setup, judge: Judge, room: Room, legal: Array, out: Array) -> None:
    table, worths = room.table, room.worths[0]
    mine = table.holdings[0]
    for production in range(setup.discard):
        if legal[production]:
            out[production] = h.score_after(judge, setup, mine, production, h.lacking(setup, mine, production)[1])
    if legal[setup.end_turn]:
        out[setup.end_turn] = h.score(judge, setup, mine)
        return
    weakest(judge, setup, table, mine, worths)
    for card in range(setup.kinds):
        out[setup.discard + card] = worths[card]


@jitable
def _try_trades(setup: Setup, judge: Judge, room: Room, given: int, near: int, wanted: Array) -> None:
    """Fill in the gains of giving one card for each that is `wanted`."""
    table, gains = room.table, room.offers[given]
    mine, rest = table.holdings[0], table.holdings[-2]
    h.copy(mine, rest)
    rest[HAND, given] -= 1
    cost = table.blocks[FEWER, given] - table.scores[0]
    for card in range(setup.kinds):
        gains[card] = -math.inf
    for production in room.near[:near]:
        missing, needed = h.lacking(setup, rest, production)
        for card in range(setup.kinds if missing <= 1 else 0):
            if card != given and (card == needed or (missing == 0 and wanted[card] > LEAST_GAIN)):
                gains[card] = max(gains[card], h.score_after(judge, setup, rest, production, card) + cost)
    # The discards that follow are taken to be those that miss least now.
    for _ in range(total(rest[HAND], setup.kinds) + 1 - s.HAND_LIMIT):
        least = given
        for card in range(setup.kinds):
            if rest[HAND, card] > 0 and (rest[HAND, least] == 0 or room.worths[0, card] > room.worths[0, least]):
                least = card
        rest[HAND, least] -= 1
        cost += table.blocks[FEWER, least]
    h.load(judge, rest)
    for card in range(setup.kinds):
        if card != given and wanted[card] > LEAST_GAIN:
            kept = h.changed(judge, h.input_of(judge, HAND, card, rest[HAND, card] + 1), h.no_input(judge))
            gains[card] = max(gains[card], kept + cost + table.blocks[MORE, card])


@jitable
def _list_gains(setup: Setup, judge: Judge, room: Room) -> None:
    """A card is tried for the others only if it is worth having for the weakest."""
    mine, wanted, near = room.table.holdings[0], room.worths[1], 0
    for production in range(setup.discard):
        room.near[near] = production
        near += h.lacking(setup, mine, production)[0] <= 1
    first = weakest(judge, setup, room.table, mine, room.worths[0])
    wanted[:] = math.inf
    _try_trades(setup, judge, room, first, near, wanted)
    for card in range(setup.kinds):
        wanted[card] = room.offers[first, card] if card != first else math.inf
    for given in range(setup.kinds):
        if given != first and mine[HAND, given] > 0:
            _try_trades(setup, judge, room, given, near, wanted)


@jitable
def _expected_gain(
    state: State, setup: Setup, judge: Judge, manner: Manner, room: Room, given: int, asked: int
) -> float:
    """The rivals are asked in turn, and the first to accept makes the trade."""
    table, expected, unanswered = room.table, 0.0, 1.0
    for rival in range(1, setup.players):
        count = answers.list_inputs(
            state, setup, judge, table, rival, room.worths[2, rival], given, asked, room.scratch.rows
        )
        accepts = 1 / (1 + math.exp(-evaluate(room.answers, room.scratch, count)))
        help_given = rivals_gain(judge, setup, table, rival, given)
        expected += (
            unanswered * accepts * (room.offers[given, asked] - manner.caution * table.threats[rival] * help_given)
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
    state: State, setup: Setup, judge: Judge, manner: Manner, room: Room, legal: Array, out: Array
) -> None:
    """One hand card for one, to all. A bundle is built by asking first, so that the given card is shown last."""
    table = room.table
    if total(table.holdings[0, HAND], setup.kinds) == 0:
        return
    fixed_given, fixed_asked = (
        _only_card(state.offer, 0, setup.kinds),
        _only_card(state.offer, setup.ask_hand, setup.kinds),
    )
    if state.offer_cards > (fixed_given != s.NO_CARD) + (fixed_asked != s.NO_CARD):
        return
    _list_gains(setup, judge, room)
    for rival in range(1, setup.players):
        room.worths[2, rival] = answers.hidden_share(state, setup, table, rival)
    for given in range(setup.kinds):
        may_give = table.holdings[0, HAND, given] > 0 and (fixed_given == s.NO_CARD or fixed_given == given)
        for asked in range(setup.kinds if may_give else 0):
            if room.offers[given, asked] <= LEAST_GAIN or (fixed_asked != s.NO_CARD and fixed_asked != asked):
                continue
            if setup.pairs:
                action = pair_action(setup, given, asked)
            elif fixed_asked == s.NO_CARD:
                action = setup.add_to_offer + setup.ask_hand + asked
            else:
                action = setup.add_to_offer + given if fixed_given == s.NO_CARD else setup.propose
            gain = _expected_gain(state, setup, judge, manner, room, given, asked) if legal[action] else 0.0
            if gain > 0:
                noise = (-math.log((below(room.stream, _GRAIN) + 0.5) / _GRAIN)) ** -manner.variety
                out[action] = max(out[action], table.scores[0] + gain * noise)


@kernel
def score_moves(
    states: Array,
    setups: Array,
    legal: Array,
    rows: Array,
    judge: Judge,
    manner: Manner,
    room: Room,
    out: Array,
    standings: Array,
    held: Array,
) -> None:
    """`out` is rows × actions. `standings` gets each seat's score, from the mover's on, and `held` its holding."""
    table = room.table
    for index, row in enumerate(rows):
        state, setup, scores = states[row], setups[states[row].setup], out[index]
        look(state, setup, table)
        h.copy(table.holdings[0], held[index])
        weigh_rivals(judge, setup, table, manner.sharpness, manner.blocking)
        if state.phase == s.RESPOND or state.offer_cards > 0:
            table.scores[0] = settled(judge, setup, table, table.holdings[0], room.worths[0])
        else:
            _score_turn(setup, judge, room, legal[row], scores)
            table.scores[0] = scores[scores[: setup.end_turn + 1].argmax()]
        if state.phase == s.RESPOND:
            scores[setup.decline] = table.scores[0]
            if legal[row, setup.accept]:
                _score_answer(state, setup, judge, manner, room, scores)
        elif state.phase == s.TRADE and state.offers_made < setup.max_offers:
            if state.offer_cards > 0:
                scores[setup.withdraw] = table.scores[0]
            _score_offers(state, setup, judge, manner, room, legal[row], scores)
        for action in range(len(scores)):
            scores[action] = max(scores[action], NEVER) if legal[row, action] else -math.inf
        for seat in range(setup.players):
            standings[index, seat] = table.scores[seat]


@kernel
def describe_offers(
    states: Array, setups: Array, rows: Array, pairs: Array, standings: Array, judge: Judge, room: Room, out: Array
) -> None:
    """The inputs of `answers` for the given and asked card of each row: rows × rivals × inputs."""
    table = room.table
    for index, row in enumerate(rows):
        state, setup = states[row], setups[states[row].setup]
        look(state, setup, table)
        for seat in range(setup.players):
            table.scores[seat], table.gains[seat, :] = standings[index, seat], math.nan
        for rival in range(1, setup.players):
            share, active = answers.hidden_share(state, setup, table, rival), room.scratch.rows
            count = answers.list_inputs(
                state, setup, judge, table, rival, share, pairs[index, 0], pairs[index, 1], active
            )
            for number in active[:count]:
                out[index, rival - 1, number] = 1
