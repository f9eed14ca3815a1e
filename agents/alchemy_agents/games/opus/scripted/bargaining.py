"""How Opus's greedy player bargains. `work` already holds every seat's plan, as the mover sees it."""

from alchemy_agents.games.opus.scripted.card_values import Workspace, study
from alchemy_env.jit.compiled import inlined, jitable
from alchemy_env.jit.fields import Array
from alchemy_env.jit.rng import below
from alchemy_env.opus import state as s
from alchemy_env.opus.planning import make_plan
from alchemy_env.opus.rules import covers
from alchemy_env.opus.state import Setup, State
from alchemy_env.opus.trading import pair_action, seat_after

NO_ACTION = -1
_LEAST_DEMAND = 0.006


@jitable
def could_win_with(setup: Setup, work: Workspace, seat: int, hand_size: int, card: int) -> bool:
    """Whether a hand of that size could finish the seat's plan in one turn, with `card` playing a part."""
    cards, plays_part = 0, False
    for step in range(work.lengths[seat]):
        production = work.plans[seat, step]
        for place in range(setup.hand_need_count[production]):
            cards += setup.hand_needs[production, place, 1]
            plays_part |= setup.hand_needs[production, place, 0] == card
    # The hidden hand may suit another recipe for the goal better than the planned one.
    for production in range(setup.first_production[setup.goal], setup.first_production[setup.goal + 1]):
        needed = 0
        for place in range(setup.hand_need_count[production]):
            needed += setup.hand_needs[production, place, 1]
            plays_part |= setup.hand_needs[production, place, 0] == card
        if covers(work.tables[seat], setup.table_needs[production], setup.table_need_count[production]):
            cards = min(cards, needed)
    return cards <= hand_size and (plays_part or card == s.NO_CARD)


@jitable
def evaluate_offer(state: State, setup: Setup, work: Workspace, worth: float, hoarded: int) -> bool:
    """Whether the mover gains by the open offer without handing the proposer the win."""
    seat, proposer, offer = state.player, state.active, state.offer
    if hoarded != s.NO_CARD and offer[setup.ask_hand + hoarded] > 0:
        return False
    steps, proposer_steps, hand_size = work.lengths[seat], work.lengths[proposer], state.hand_sizes[proposer]
    for card in range(setup.kinds):
        received = offer[card] - offer[setup.ask_hand + card]
        work.hands[seat, card] += received
        work.hands[proposer, card] -= received
        hand_size -= received
    for card in range(setup.substances):
        received = offer[setup.give_table + card] - offer[setup.ask_table + card]
        work.tables[seat, card] += received
        work.tables[proposer, card] -= received

    make_plan(state, setup, work, proposer)
    if work.lengths[proposer] < proposer_steps and could_win_with(setup, work, proposer, hand_size, s.NO_CARD):
        return False
    for card in range(setup.kinds):
        if offer[setup.ask_hand + card] > 0 and could_win_with(setup, work, proposer, hand_size, card):
            return False
    worth_after = study(state, setup, work, seat)
    if work.lengths[seat] != steps:
        return bool(work.lengths[seat] < steps)
    return worth_after > worth + 1e-9 or (hoarded != s.NO_CARD and offer[hoarded] > 0)


@inlined
def may_give(state: State, setup: Setup, work: Workspace, opponent: int, card: int) -> bool:
    """The opponent draws a card before it can use this one."""
    return not could_win_with(setup, work, opponent, state.hand_sizes[opponent] + 1, card)


@jitable
def best_price(state: State, setup: Setup, work: Workspace, given: int) -> tuple[int, int]:
    """The best known card to ask for `given` that its holder should part with, and how many seats on it is."""
    seat, best = state.player, work.keep[state.player, given]
    asked, target = s.NO_CARD, s.EVERYONE
    refused = state.last_outcome[seat] == s.DECLINED and state.last_offers[seat, given] > 0
    for seats_on in range(1, setup.players):
        opponent = seat_after(setup, seat, seats_on)
        if work.want[opponent, given] > 0 and may_give(state, setup, work, opponent, given):
            for card in range(setup.kinds):
                suits_both = work.want[seat, card] > best and work.keep[opponent, card] < work.want[opponent, given]
                tried = refused and state.last_offers[seat, setup.ask_hand + card] > 0
                if work.hands[opponent, card] > 0 and card != given and suits_both and not tried:
                    best, asked, target = work.want[seat, card], card, seats_on
    return asked, target


@jitable
def demand_for(state: State, setup: Setup, work: Workspace, card: int) -> float:
    """How much the keenest opponent wants a card; 0 if it could win the game for any of them."""
    demand = 0.0
    for seats_on in range(1, setup.players):
        opponent = seat_after(setup, state.player, seats_on)
        if not may_give(state, setup, work, opponent, card):
            return 0.0
        demand = max(demand, work.want[opponent, card])
    return demand


@jitable
def most_wanted(state: State, setup: Setup, work: Workspace, given: int) -> int:
    """The card to ask of everyone for `given`: the best one, unless the last offer asked for it in vain."""
    seat, best, asked = state.player, work.keep[state.player, given], s.NO_CARD
    for card in range(setup.kinds):
        tried = state.last_outcome[seat] == s.DECLINED and state.last_offers[seat, setup.ask_hand + card] > 0
        if work.want[seat, card] > best and card != given and not tried:
            best, asked = work.want[seat, card], card
    return asked


@jitable
def terms_for(state: State, setup: Setup, work: Workspace, given: int) -> tuple[int, int]:
    """The card to ask for `given`, or NO_CARD, and whom to ask."""
    asked, target = best_price(state, setup, work, given)
    if asked == s.NO_CARD and demand_for(state, setup, work, given) > 0:
        asked = most_wanted(state, setup, work, given)
    return asked, target


@jitable
def open_offer(state: State, setup: Setup, work: Workspace, legal: Array, stream: Array) -> int:
    """Start a one-for-one trade for a known card, or else show a spare card that an opponent wants."""
    seat, best, given = state.player, 0.0, s.NO_CARD
    # Only every other try after a refusal, or two offers could take turns at being refused for ever.
    may_retry = state.last_outcome[seat] != s.DECLINED or below(stream, 2) == 0
    for card in range(setup.kinds):
        if not (state.hands[seat, card] > 0 if setup.pairs else legal[setup.add_to_offer + card]):
            continue
        asked, _ = best_price(state, setup, work, card)
        gain = 0.0
        if asked != s.NO_CARD and (may_retry or state.known[seat, card] == 0):
            gain = 1.0 + work.want[seat, asked] - work.keep[seat, card]
        elif state.known[seat, card] == 0 and most_wanted(state, setup, work, card) != s.NO_CARD:
            gain = min(1.0, demand_for(state, setup, work, card) - max(work.keep[seat, card], _LEAST_DEMAND))
        if gain > best:
            best, given = gain, card
    if given == s.NO_CARD:
        return NO_ACTION
    if not setup.pairs:
        return setup.add_to_offer + given
    asked, _ = terms_for(state, setup, work, given)
    action = pair_action(setup, given, asked)
    return action if asked != s.NO_CARD and legal[action] else NO_ACTION


@jitable
def continue_offer(state: State, setup: Setup, work: Workspace, legal: Array) -> int:
    """Finish the offer that `open_offer` began. Any other open offer is withdrawn."""
    given = s.NO_CARD
    for card in range(setup.kinds):
        if state.offer[card] > 0:
            given = card
    if given == s.NO_CARD or state.offer_cards > 2:
        return setup.withdraw
    asked, target = terms_for(state, setup, work, given)
    if asked == s.NO_CARD:
        return setup.withdraw
    if state.offer[setup.ask_hand + asked] > 0:
        return setup.propose + target
    ask = setup.add_to_offer + setup.ask_hand + asked
    return ask if state.offer_cards == 1 and legal[ask] else setup.withdraw
