"""The offers of `lopsided`, which pays with junk or with nothing. `work` holds every plan, as the mover sees it."""

import math

from alchemy_agents.games.opus.scripted.bargaining import NO_ACTION, most_wanted
from alchemy_agents.games.opus.scripted.card_values import Workspace
from alchemy_env.jit.compiled import jitable
from alchemy_env.jit.fields import Array
from alchemy_env.jit.rng import below
from alchemy_env.opus import state as s
from alchemy_env.opus.state import Setup, State
from alchemy_env.opus.trading import pair_action, seat_after


@jitable
def _junk(state: State, setup: Setup, work: Workspace) -> tuple[int, float]:
    """Of the cards that the mover can spare, the one that its keenest opponent wants least, and how much that is."""
    seat, choice, least = state.player, s.NO_CARD, math.inf
    for card in range(setup.kinds):
        if state.hands[seat, card] > 0 and work.keep[seat, card] == 0:
            demand = 0.0
            for seats_on in range(1, setup.players):
                demand = max(demand, work.want[seat_after(setup, seat, seats_on), card])
            if demand < least:
                choice, least = card, demand
    return choice, least


@jitable
def _finished_substance(setup: Setup, work: Workspace, seat: int, legal: Array) -> int:
    """The action that asks for the latest substance of the mover's plan that lies on an opponent's table."""
    for step in range(work.lengths[seat]):
        action = setup.add_to_offer + setup.ask_table + setup.output[work.plans[seat, step]]
        if legal[action]:
            return int(action)
    return NO_ACTION


@jitable
def open_offer(state: State, setup: Setup, work: Workspace, legal: Array, stream: Array) -> int:
    """Ask for a card that is worth more to the mover than its junk is to anyone, or for a finished substance."""
    seat = state.player
    if not setup.pairs and below(stream, 2) == 0:
        action = _finished_substance(setup, work, seat, legal)
        if action != NO_ACTION:
            return action
    junk, demand = _junk(state, setup, work)
    asked = s.NO_CARD if junk == s.NO_CARD else most_wanted(state, setup, work, junk)
    if asked == s.NO_CARD or work.want[seat, asked] <= demand:
        return NO_ACTION
    action = pair_action(setup, junk, asked) if setup.pairs else setup.add_to_offer + setup.ask_hand + asked
    return action if legal[action] else NO_ACTION


@jitable
def continue_offer(state: State, setup: Setup, work: Workspace, stream: Array) -> int:
    """Put the request to everyone, three times in four with junk in return. Any other open offer is withdrawn."""
    asked = 0
    for entry in range(setup.ask_hand, setup.offer_size):
        asked += state.offer[entry]
    if asked == 0:
        return setup.withdraw
    junk, _ = _junk(state, setup, work)
    if state.offer_cards == asked and junk != s.NO_CARD and below(stream, 4) > 0:
        return setup.add_to_offer + junk
    return setup.propose + s.EVERYONE
