"""Other ways that the rivals' draws could have gone, in which all their moves stay legal."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import LinearConstraint, milp
from scipy.sparse import coo_array

from alchemy_env.jit.fields import NOBODY, Array

_SWEEPS = 3


class Draw(NamedTuple):
    seat: int
    card: int
    pile: int  # reshuffles before it


class Showing(NamedTuple):
    """A seat played, offered or handed over a card that nobody knew it had. So one of its draws was that card."""

    seat: int
    card: int
    draws: int  # all seats' draws before it


def redraw(
    draws: Sequence[Draw], showings: Sequence[Showing], viewer: int, left: Array, pile: int, rng: np.random.Generator
) -> list[int]:
    """A card for each draw, as `viewer` could believe it went. `left` counts the cards still in the current `pile`.

    Each showing is explained by one earlier draw, and the other cards of each pile fill its other draws.
    """
    seats, cards, piles = np.array(draws, np.int64).reshape(-1, 3).T.copy()
    unseen = seats != viewer
    # Every pile's cards are public: the deck, and then the discards. So is what the viewer did not get of them.
    stock = np.zeros((pile + 1, len(left)), np.int64)
    np.add.at(stock, (piles[unseen], cards[unseen]), 1)
    stock[pile] += left
    cards[unseen] = NOBODY

    def explain(showing: Showing, source: int | None = None) -> int:
        """Give the card to one of the seat's earlier draws: from the pile `source`, or from any."""
        (free,) = np.nonzero((seats[: showing.draws] == showing.seat) & (cards[: showing.draws] == NOBODY))
        free = free if source is None else free[piles[free] == source]
        weights = (stock[piles[free], showing.card] / stock.sum(axis=1)[piles[free]]).cumsum()
        place = int(free[weights.searchsorted(rng.random() * weights[-1], side="right")])
        cards[place] = showing.card
        stock[piles[place], showing.card] -= 1
        return place

    # From here on, nothing is read that the viewer does not know.
    theirs = [showing for showing in showings if showing.seat != viewer]
    sources = _source_piles(theirs, seats, piles, stock, rng) if pile and theirs else [0] * len(theirs)
    places = list(map(explain, theirs, sources))  # in this order, any choice leaves room for the later ones
    recent = [index for index, showing in enumerate(theirs) if 0 < piles[showing.draws - 1] >= pile - 1]
    for index in rng.permutation(recent * _SWEEPS).tolist():
        cards[places[index]] = NOBODY
        stock[piles[places[index]], theirs[index].card] += 1
        places[index] = explain(theirs[index])

    for number, rest in enumerate(stock):
        (blanks,) = np.nonzero((cards == NOBODY) & (piles == number))
        cards[blanks] = rng.permutation(np.arange(len(rest)).repeat(rest))[: len(blanks)]
    return list(cards.tolist())


def _source_piles(
    showings: Sequence[Showing], seats: Array, piles: Array, stock: Array, rng: np.random.Generator
) -> list[int]:
    """A random pile for each shown card, such that every pile has those cards, and every seat drew from it in time.

    The choices of several rivals limit one another across piles, so they are solved as an integer program.
    """
    who, what, when = np.array(showings).T
    latest, numbers = piles[when - 1], np.arange(len(stock))
    shown = np.zeros_like(stock)
    np.add.at(shown, (latest, what), 1)
    # No card is carried past a reshuffle at which the rivals, taken together, held none of its kind.
    used_up = np.where((stock - shown).cumsum(axis=0) == 0, numbers[:, None], -1)
    earliest = np.where(latest > 0, np.maximum.accumulate(used_up)[latest - 1, what] + 1, 0)
    showing, source = np.nonzero((earliest[:, None] <= numbers) & (numbers <= latest[:, None]) & (stock.T[what] > 0))

    # A variable for each of those pairs. Its seat's draws from its pile must suffice for it and the earlier ones.
    card, turn = source * stock.shape[1] + what[showing], source * (seats.max() + 1) + who[showing]
    room, rows, columns = np.zeros(len(showing)), [], []
    for each in np.unique(turn):
        (group,) = np.nonzero(turn == each)
        (drawn,) = np.nonzero(piles * (seats.max() + 1) + seats == each)
        room[group] = drawn.searchsorted(when[showing[group]])
        for end in np.flatnonzero(np.diff(room[group], append=np.inf)):
            rows += [group[end]] * (end + 1)
            columns += group[: end + 1].tolist()

    def sums(rows: Any, columns: Any, count: int) -> Any:
        return coo_array((np.ones(len(rows)), (rows, columns)), shape=(count, len(showing)))

    variables = np.arange(len(showing))
    constraints = [
        LinearConstraint(sums(showing, variables, len(showings)), 1, 1),
        LinearConstraint(sums(card, variables, stock.size), 0, stock.ravel()),
        LinearConstraint(sums(rows, columns, len(showing)), 0, room),
    ]
    # With Gumbel noise, a choice that nothing limits falls on each pile in proportion to its weight.
    weights = np.maximum(room, 1) * stock.ravel()[card] / stock.sum(axis=1)[source]
    costs = -np.log(weights) - rng.gumbel(size=len(weights))
    whole = np.ones_like(variables)
    solution = milp(costs, constraints=constraints, integrality=whole, options={"mip_rel_gap": 0.05}).x
    return list(source[np.asarray(solution) > 0.5].tolist())  # there is one, since the true draws are one
