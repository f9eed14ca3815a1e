"""Opus with a chance node for each card that is dealt or drawn. An outcome is a card's id."""

from collections.abc import Collection, Iterable
from math import comb
from typing import Any

import numpy as np

from alchemy_env.interop.openspiel.play import CHANCE, TERMINAL, Play
from alchemy_env.interop.openspiel.worlds import Draw, Showing, redraw
from alchemy_env.jit.fields import Array
from alchemy_env.opus.game import Opus
from alchemy_env.opus.state import MAX_PLAYERS, STARTING_HAND


class OpusPlay(Play):
    """The rules draw by themselves. Such a card is put back, and chance then picks one from the same pile."""

    rules, seats, hides_cards = Opus, range(2, MAX_PLAYERS + 1), True
    parameters = {"sorted_deal": False}
    game: Opus

    def __init__(self, game: Opus, sorted_deal: bool) -> None:
        super().__init__(game)
        self.sorted_deal = sorted_deal
        self.draws: tuple[Draw, ...] = ()
        self.showings: tuple[Showing, ...] = ()
        self.owed: tuple[int, ...] = ()  # the seats that wait for a card, in order
        self._take_back(self.states["hands"][0].copy())

        deck, turns = sum(game.cards.copies.values()), game.options["max_rounds"] * game.num_players
        self.outcome_count, self.deal_size = len(game.cards.names), STARTING_HAND * game.num_players + 1
        self.most_chance_nodes = self.deal_size + turns
        # An offer gives and asks for each card at most once. Each production or discard spends one.
        self.most_decisions = turns * (game.options["max_offers"] * (2 * deck + game.num_players) + deck + 1)

    def decide(self, action: int) -> None:
        before = self._unknown_cards()
        super().decide(action)
        change = self._unknown_cards() - before
        if change.any():
            for seat, card in np.argwhere(change < 0).tolist():
                self.showings += (Showing(seat, card, len(self.draws)),) * -int(change[seat, card])
            self._take_back(np.maximum(change, 0))

    def outcomes(self) -> list[tuple[int, float]]:
        weights = self._pile().tolist()
        if self.sorted_deal and len(self.draws) < self.deal_size:
            weights = self._sorted_weights(weights)
        total = sum(weights)
        return [(card, weight / total) for card, weight in enumerate(weights) if weight]

    def outcome_name(self, outcome: int) -> str:
        return (f"player_{self.owed[0]} draws " if self.owed else "") + self.game.cards.names[outcome]

    def resolve(self, outcome: int) -> None:
        state, seat = self.states[0], self.owed[0]
        pile, top = state["pile"], state["pile_size"] - 1
        pile[(pile[: top + 1] == outcome).argmax()] = pile[top]
        pile[top], state["pile_size"] = 0, top
        state["hands"][seat, outcome] += 1
        state["hand_sizes"][seat] += 1
        self.draws += (Draw(seat, outcome, int(state["reshuffles"])),)
        self.owed = self.owed[1:]
        if not self.owed:
            self.refresh()

    def outcome_in(self, state: Any) -> int:
        return int((state["hands"][self.owed[0]] > self.states["hands"][0, self.owed[0]]).argmax())

    def recall(self, history: list[tuple[int, int]], seats: Collection[int]) -> list[str]:
        names, lines = self.game.cards.names, list(map(self._dealt, seats))
        draws = iter(self.draws[self.deal_size :])
        for player, action in history[self.deal_size :]:
            if player == CHANCE:
                seat = next(draws).seat
                lines.append(f"{seat}: draws {names[action] if seat in seats else '?'}")
            else:
                lines.append(f"{player}: {self.game.action_names[action]}")
        return lines

    def secrets(self, seats: Collection[int], recalls: bool) -> list[str]:
        if recalls:
            draws = (draw for draw in self.draws[self.deal_size :] if draw.seat in seats)
            return [*map(self._dealt, seats), *(f"{draw.seat}: draws {self._named([draw.card])}" for draw in draws)]
        hands, cards = self.states["hands"][0], np.arange(self.outcome_count)
        return [f"{seat}: holds {self._named(cards.repeat(hands[seat, cards]))}" for seat in seats]

    def resample(self, history: list[tuple[int, int]], seat: int, rng: np.random.Generator) -> list[int]:
        cards = redraw(self.draws, self.showings, seat, self._pile(), int(self.states["reshuffles"][0]), rng)
        if self.sorted_deal:
            dealt = sorted((draw.seat, card) for draw, card in zip(self.draws[: self.deal_size], cards, strict=False))
            cards[: self.deal_size] = [card for _, card in dealt]
        drawn = iter(cards)
        return [next(drawn) if player == CHANCE else action for player, action in history]

    def _dealt(self, seat: int) -> str:
        # A starting hand is picked up whole, so the order of its cards is not seen.
        hand = sorted(draw.card for draw in self.draws[: self.deal_size] if draw.seat == seat)
        return f"{seat}: is dealt {self._named(hand)}"

    def _named(self, cards: Iterable[int]) -> str:
        return " ".join(self.game.cards.names[card] for card in cards)

    def _unknown_cards(self) -> Array:
        return np.asarray(self.states["hands"][0] - self.states["known"][0])

    def _pile(self) -> Array:
        return np.bincount(self.states["pile"][0, : self.states["pile_size"][0]], minlength=self.outcome_count)

    def _take_back(self, drawn: Array) -> None:
        """Return seats × cards to the pile. Unless the game is over, chance has to replace them."""
        state = self.states[0]
        for seat, card in np.argwhere(drawn).tolist():
            count, size = int(drawn[seat, card]), state["pile_size"]
            state["pile"][size : size + count], state["pile_size"] = card, size + count
            state["hands"][seat, card] -= count
            state["hand_sizes"][seat] -= count
            if self.player != TERMINAL:
                self.owed, self.player = (*self.owed, *[seat] * count), CHANCE

    def _sorted_weights(self, pile: list[int]) -> list[int]:
        """For each card, the number of starting hands in which it comes next, when hands are laid out by id."""
        to_come = self.owed.count(self.owed[0])
        hand = [draw.card for draw in self.draws if draw.seat == self.owed[0]]
        last = hand[-1] if hand else 0
        held = hand.count(last)
        copies, later = pile[last] + held, [sum(pile[card + 1 :]) for card in range(len(pile))]
        again = sum(comb(copies, held + more) * comb(later[last], to_come - more) for more in range(1, to_come + 1))
        higher = [
            comb(copies, held) * (comb(later[card - 1], to_come) - comb(later[card], to_come))
            for card in range(last + 1, len(pile))
        ]
        return [0] * last + [again, *higher]
