"""Other ways that the rivals' draws could have gone, in which all their moves stay legal."""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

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

    def explain(showing: Showing, place: int | None = None) -> int:
        if place is None:
            (free,) = np.nonzero((seats[: showing.draws] == showing.seat) & (cards[: showing.draws] == NOBODY))
            odds = (stock[piles[free], showing.card] / stock.sum(axis=1)[piles[free]]).cumsum()
            place = int(free[odds.searchsorted(rng.random() * odds[-1], side="right")])
        cards[place] = showing.card
        stock[piles[place], showing.card] -= 1
        return place

    # Within the current pile, any choice leaves room for the later showings. Across piles it does not, so those
    # that an earlier pile explains start from the real one, and the sweeps then let them wander.
    theirs = [showing for showing in showings if showing.seat != viewer]
    real = _real_draws(draws, theirs)
    places = {index: explain(theirs[index], place) for index, place in enumerate(real) if piles[place] < pile}
    places |= {index: explain(showing) for index, showing in enumerate(theirs) if index not in places}
    recent = [index for index, showing in enumerate(theirs) if 0 < piles[showing.draws - 1] == pile]
    for index in rng.permutation(recent * _SWEEPS).tolist():
        cards[places[index]] = NOBODY
        stock[piles[places[index]], theirs[index].card] += 1
        places[index] = explain(theirs[index])

    for number, rest in enumerate(stock):
        (blanks,) = np.nonzero((cards == NOBODY) & (piles == number))
        cards[blanks] = rng.permutation(np.arange(len(rest)).repeat(rest))[: len(blanks)]
    return list(cards.tolist())


def _real_draws(draws: Sequence[Draw], showings: Sequence[Showing]) -> list[int]:
    """For each showing, its seat's oldest draw of that card that no earlier showing took."""
    places = defaultdict[tuple[int, int], deque[int]](deque)
    for place, draw in enumerate(draws):
        places[draw.seat, draw.card].append(place)
    return [places[showing.seat, showing.card].popleft() for showing in showings]
