"""Guessing Opus's hidden cards from what one seat has seen.

At a reshuffle the draw pile is empty, so each seat can count which cards its rivals hide between them. Call those
the old cards. Every card that a rival has shown since was either old or drawn from the new pile. A guess labels each
such card as one or the other, and deals the old cards that are left to the places that are left for them.

It reads only the sum and the sizes of the rivals' rows of `held`, both of which the seat knows.
"""

from typing import Any

from alchemy_env.jit.compiled import inlined, jitable
from alchemy_env.jit.counts import above, none_negative, total
from alchemy_env.jit.fields import Array
from alchemy_env.jit.rng import below, shuffle, start_stream
from alchemy_env.opus import state as s
from alchemy_env.opus.deck import hidden_count, stack, take_top
from alchemy_env.opus.flows import EDGE_SIZE, FLOW, add_edge, balance, room
from alchemy_env.opus.state import MAX_CARDS, MAX_KINDS, MAX_PLAYERS, Setup, State

# The old cards flow from a node for each kind, by way of a showing or of `_KEPT`, to the nodes of the seats.
_KEPT = MAX_KINDS
_NODES = _KEPT + 1 + MAX_PLAYERS + MAX_CARDS
_EDGES = MAX_KINDS + MAX_PLAYERS + 2 * MAX_CARDS


def forget(states: Any) -> None:
    """Wipe what a state, or an array of them, holds about the latest reshuffle."""
    states["held"], states["shown"], states["shown_count"] = 0, 0, 0


@jitable
def count_fits(state: State, setup: Setup) -> bool:
    """Whether `held` and the showings can have led to these hands."""
    hidden = 0
    for seat in range(setup.players):
        hidden += hidden_count(state, setup, seat)
        if not none_negative(state.held[seat], setup.kinds):
            return False
        if state.reshuffles <= 0 and above(state.held[seat], 0, setup.kinds):
            return False
    if state.reshuffles <= 0:
        return state.reshuffles == 0 and state.shown_count == 0
    # Each hidden card may yet be shown, and needs room then.
    if not 0 <= state.shown_count <= min(setup.deck_size, setup.deck_size - hidden - state.pile_size):
        return False
    old, places = room((MAX_PLAYERS, MAX_KINDS)), room(MAX_PLAYERS)
    for seat in range(setup.players):
        places[seat] = total(_copy(state.held[seat], setup.kinds, old[seat]), setup.kinds)
    for index in range(state.shown_count):
        seat, card = state.shown[index, s.BY], state.shown[index, s.CARD]
        if not (0 <= seat < setup.players and 0 <= card < setup.kinds):
            return False
        if old[seat, card]:
            old[seat, card] -= 1
            places[seat] -= 1
        if min(places[seat], s.MOST_LEFT) > state.shown[index, s.LEFT]:
            return False
    for seat in range(setup.players):
        for card in range(setup.kinds):
            if old[seat, card] > state.hands[seat, card] - state.known[seat, card]:
                return False
    return True


@jitable
def determinize(state: State, setup: Setup, seat: int, seed: int) -> None:
    """Deal the cards that `seat` cannot see afresh. They are pooled in id order, so their places are lost."""
    start_stream(state.rng, seed)
    unseen = room(MAX_KINDS)
    for card in range(setup.kinds):
        unseen[card] = setup.copies[card] - state.discards[card]
        for holder in range(setup.players):
            if holder != seat:
                state.hands[holder, card] = state.known[holder, card]
            unseen[card] -= state.hands[holder, card]
            if card < setup.substances:
                unseen[card] -= state.tables[holder, card]
    if state.reshuffles:
        _deal_old_cards(state, setup, seat, unseen)
    state.pile_size = 0
    for card in range(setup.kinds):
        stack(state, card, unseen[card])
    shuffle(state.rng, state.pile, state.pile_size)
    for holder in range(setup.players):
        size = state.hand_sizes[holder]
        state.hand_sizes[holder] = total(state.hands[holder], setup.kinds)
        while state.hand_sizes[holder] < size:
            take_top(state, holder)


@jitable
def _deal_old_cards(state: State, setup: Setup, seat: int, unseen: Array) -> None:
    """Move the old cards that the rivals still hide from `unseen` to their hands, and make `held` agree."""
    old, places, was_old = room(MAX_KINDS), room(MAX_PLAYERS), room(MAX_CARDS)
    for holder in range(setup.players):
        for card in range(setup.kinds if holder != seat else 0):
            old[card] += state.held[holder, card]
            places[holder] += state.held[holder, card]
            state.held[holder, card] = 0
    if total(places, setup.players) == 0:
        return
    _label_by_odds(state, setup, seat, unseen, old, places, was_old)
    _mend_labels(state, setup, seat, unseen, old, places, was_old)

    for index in range(state.shown_count):
        if was_old[index]:
            holder, card = state.shown[index, s.BY], state.shown[index, s.CARD]
            state.held[holder, card] += 1
            old[card] -= 1
            places[holder] -= 1
    state.pile_size = 0
    for card in range(setup.kinds):
        stack(state, card, old[card])
        unseen[card] -= old[card]
    shuffle(state.rng, state.pile, state.pile_size)
    for holder in range(setup.players):
        for _ in range(places[holder]):
            state.pile_size -= 1
            state.hands[holder, state.pile[state.pile_size]] += 1
            state.held[holder, state.pile[state.pile_size]] += 1
            state.pile[state.pile_size] = 0


@inlined
def _copy(counts: Array, size: int, out: Array) -> Array:
    for index in range(size):
        out[index] = counts[index]
    return out


@jitable
def _label_by_odds(
    state: State, setup: Setup, seat: int, unseen: Array, old: Array, places: Array, was_old: Array
) -> None:
    """Label each showing in turn, as if it were a random one of the cards that its hand then hid."""
    old, places = _copy(old, setup.kinds, room(MAX_KINDS)), _copy(places, setup.players, room(MAX_PLAYERS))
    new = room(MAX_KINDS)
    for card in range(setup.kinds):
        new[card] = unseen[card] - old[card]
    for index in range(state.shown_count):
        new[state.shown[index, s.CARD]] += state.shown[index, s.BY] != seat
    all_old, all_new = total(old, setup.kinds), total(new, setup.kinds)
    for index in range(state.shown_count):
        holder, card = state.shown[index, s.BY], state.shown[index, s.CARD]
        if holder == seat:
            continue
        drawn = state.shown[index, s.LEFT] + 1 - places[holder]
        for_old = places[holder] * old[card] * max(1, all_new)
        for_new = max(0, drawn) * max(0, new[card]) * max(1, all_old)
        if for_old and below(state.rng, for_old + for_new) < for_old:
            was_old[index] = 1
            old[card] -= 1
            places[holder] -= 1
            all_old -= 1
        else:
            new[card] -= 1
            all_new -= 1


@jitable
def _mend_labels(
    state: State, setup: Setup, seat: int, unseen: Array, old: Array, places: Array, was_old: Array
) -> None:
    """Change a few labels, if need be, until they fit all that was seen.

    Each old card must be shown or still unseen. A hand that hides fewer cards than ever since the reshuffle must
    have shown one more old card by then: a node that takes one card, and passes on the rest to the seat's next.
    """
    surplus, edges = _copy(old, setup.kinds, room(_NODES)), room((_EDGES, EDGE_SIZE))
    node_of, fewest = room(MAX_PLAYERS), _copy(places, setup.players, room(MAX_PLAYERS))
    edge_of, count, nodes = room(MAX_CARDS), 0, _KEPT + 1 + setup.players
    for holder in range(setup.players):
        node_of[holder] = _KEPT + 1 + holder
    for index in range(state.shown_count):
        holder, card = state.shown[index, s.BY], state.shown[index, s.CARD]
        if holder == seat:
            continue
        node, edge_of[index] = node_of[holder], count
        if old[card]:
            count = add_edge(edges, count, surplus, card, node, 1, was_old[index])
        if state.shown[index, s.LEFT] < min(fewest[holder], s.MOST_LEFT):
            surplus[node] -= fewest[holder] - state.shown[index, s.LEFT]
            count = add_edge(edges, count, surplus, node, nodes, MAX_CARDS, surplus[node])
            fewest[holder], node_of[holder] = state.shown[index, s.LEFT], nodes
            nodes += 1
    for card in range(setup.kinds):
        if old[card]:
            count = add_edge(edges, count, surplus, card, _KEPT, unseen[card], surplus[card])
    for holder in range(setup.players):
        node = node_of[holder]
        surplus[node] -= fewest[holder]
        count = add_edge(edges, count, surplus, _KEPT, node, hidden_count(state, setup, holder), -surplus[node])

    balance(edges[:count], surplus[:nodes], room(_NODES), state.rng)
    for index in range(state.shown_count):
        if state.shown[index, s.BY] != seat and old[state.shown[index, s.CARD]]:
            was_old[index] = edges[edge_of[index], FLOW]
