"""Opus's scripted players, greedy, hoarder and lopsided, and its position value."""

import math
from typing import Any

from alchemy_agents.core.knowledge import Knowledge
from alchemy_agents.games.opus.scripted import bargaining as trades
from alchemy_agents.games.opus.scripted import lopsided
from alchemy_agents.games.opus.scripted.bargaining import NO_ACTION
from alchemy_agents.games.opus.scripted.card_values import WORKSPACE_DTYPE, Workspace, study
from alchemy_env.jit.bits import unsigned
from alchemy_env.jit.compiled import jitable
from alchemy_env.jit.fields import NOBODY, Array
from alchemy_env.jit.memory import copy_bytes
from alchemy_env.jit.rng import below
from alchemy_env.opus import state as s
from alchemy_env.opus.game import Opus
from alchemy_env.opus.planning import look_at, make_plan
from alchemy_env.opus.state import Setup, State

STYLES = ("greedy", "hoarder", "lopsided")
GREEDY, HOARDER, LOPSIDED = range(len(STYLES))
HOARDER_OF = len(STYLES)  # plus a card's id: the style that hoards that card
_HOARD_VALUE = 1000.0
# A card that an opponent wants is worth this share of that to keep for a trade.
_CHIP_SHARE = 0.17
# Holding all the cards of the next step counts as this much of a production, and of each later step less.
_HELD_CREDIT, _LATER_CREDIT = 0.7, 0.85
# The lead, in productions, at which `heuristic_value` gives tanh(1).
_LEAD_SCALE = 5.0


@jitable
def procedure_to_hoard(state: State, setup: Setup, work: Workspace) -> int:
    """A procedure that no route avoids. Of those, the one that the hoarder itself needs least, and last."""
    seat = state.player
    for card in range(setup.kinds):
        work.hands[seat, card] = 0
    for card in range(setup.substances):
        work.tables[seat, card] = 0
    make_plan(state, setup, work, seat)
    plan, choice, fewest = work.plans[seat][: work.lengths[seat]], s.NO_CARD, 1 << 20
    for production in plan:
        procedure, substance, uses = setup.procedure[production], setup.output[production], 0
        for other in range(setup.first_production[substance], setup.first_production[substance + 1]):
            uses += len(plan) * (setup.procedure[other] != procedure)
        for other in plan:
            uses += setup.procedure[other] == procedure
        if uses < fewest:
            choice, fewest = procedure, uses
    return choice


@jitable
def next_production(setup: Setup, work: Workspace, seat: int, legal: Array) -> int:
    for production in range(setup.discard):
        if legal[production] and setup.goal in (setup.output[production], setup.byproduct[production]):
            return production
    for step in range(work.lengths[seat]):
        if legal[work.plans[seat, step]]:
            return int(work.plans[seat, step])
    return NO_ACTION


@jitable
def least_useful(state: State, setup: Setup, work: Workspace) -> int:
    """The card to discard. One that an opponent wants is worth keeping for a trade; scarce ones go back first."""
    seat, choice, least = state.player, 0, math.inf
    for card in range(setup.kinds):
        if work.hands[seat, card] > 0:
            value = work.keep[seat, card]
            if setup.max_offers > 0:
                value = max(value, _CHIP_SHARE * trades.demand_for(state, setup, work, card))
            value += 1e-9 * setup.copies[card]
            if value < least:
                choice, least = card, value
    return choice


@jitable
def card_to_release(state: State, setup: Setup, work: Workspace, stream: Array, hoarded: int) -> int:
    """Break a deadlock, in which each player holds a card that another waits for.

    The sign is a pass through the deck that ends with no copy of a held card in the discard pile. Two
    greedy players do not lock up, so with two players no card is given up.
    """
    if setup.players == 2 or state.pile_size >= setup.players:
        return s.NO_CARD
    choice, candidates = s.NO_CARD, 0
    for card in range(setup.kinds):
        if work.hands[state.player, card] > 0 and state.discards[card] == 0 and card != hoarded:
            candidates += 1
            choice = card if below(stream, candidates) == 0 else choice
    return choice


@jitable
def advise(state: State, setup: Setup, works: Array, spare: Array, legal: Array, stream: Array, style: int) -> int:
    work, seat = works[0], state.player
    if state.phase == s.RESPOND and not legal[setup.accept]:
        return setup.decline
    hoarded = style - HOARDER_OF if style >= HOARDER_OF else s.NO_CARD
    if style == HOARDER:
        hoarded = procedure_to_hoard(state, setup, work)
    worth = 0.0
    for other in range(setup.players):
        if other == seat or setup.max_offers > 0:
            look_at(state, setup, work, other, seat)
            worth += study(state, setup, work, other) * (other == seat)
    if hoarded != s.NO_CARD:
        work.keep[seat, hoarded] = _HOARD_VALUE

    if state.phase == s.RESPOND:
        return setup.accept if trades.evaluate_offer(state, setup, work, worth, hoarded) else setup.decline
    if state.offer_cards > 0 and style == LOPSIDED:
        return lopsided.continue_offer(state, setup, work, stream)
    if state.offer_cards > 0:
        return trades.continue_offer(state, setup, work, legal)
    action = next_production(setup, work, seat, legal)
    if action == NO_ACTION and state.phase == s.TRADE and state.offers_made < setup.max_offers:
        if style == LOPSIDED:
            action = lopsided.open_offer(state, setup, work, legal, stream)
        else:
            action = trades.open_offer(state, setup, work, legal, stream)
    if action != NO_ACTION:
        return action
    if legal[setup.end_turn]:
        return setup.end_turn
    card = card_to_release(state, setup, work, stream, hoarded)
    return setup.discard + (least_useful(state, setup, work) if card == s.NO_CARD else card)


@jitable
def _standing(setup: Setup, work: Workspace, seat: int) -> float:
    """Minus the productions to go, where each counts less for the share of its wait that the hand has saved."""
    hand, standing, weight = work.hands[seat], -float(work.lengths[seat]), _HELD_CREDIT
    for card in range(setup.kinds):
        work.used[card] = 0
    for step in range(work.lengths[seat] - 1, -1, -1):
        production, saved, whole = unsigned(work.plans[seat, step]), 0.0, 0.0
        for place in range(setup.hand_need_count[production]):
            card, count = unsigned(setup.hand_needs[production, place, 0]), setup.hand_needs[production, place, 1]
            saved += min(count, max(0, hand[card] - work.used[card])) / setup.copies[card]
            whole += count / setup.copies[card]
            work.used[card] += count
        standing += weight * saved / whole
        weight *= _LATER_CREDIT
    return standing


@jitable
def heuristic_value(state: State, setup: Setup, works: Array, out: Array) -> None:
    """Each seat's lead over its best opponent, in productions to go, with credit for the cards it holds."""
    work = works[0]
    best, second, leader = -math.inf, -math.inf, NOBODY
    for seat in range(setup.players):
        look_at(state, setup, work, seat, NOBODY)
        make_plan(state, setup, work, seat)
        seen = _standing(setup, work, seat)
        copy_bytes(work.hands[seat], 0, state.hands[seat], setup.kinds)
        out[seat] = _standing(setup, work, seat)
        if seen > best:
            best, second, leader = seen, best, seat
        else:
            second = max(second, seen)
    for seat in range(setup.players):
        out[seat] = math.tanh((out[seat] - (second if seat == leader else best)) / _LEAD_SCALE)


def goal_ladder(game: Opus) -> list[dict[str, Any]]:
    """Shorter games on the way to the goal: one for each length of plan, the shortest first."""
    on_the_way = [step.output for step in game.shortest_plan()[:-1]]
    by_length = {len(game.replace(goal=goal).shortest_plan()): goal for goal in on_the_way}
    return [{"goal": by_length[length]} for length in sorted(by_length)]


KNOWLEDGE = Knowledge(WORKSPACE_DTYPE, STYLES, advise, heuristic_value, greedy_prior=0.9)
