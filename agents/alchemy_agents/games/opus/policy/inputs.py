"""What Opus's default network reads of an observation."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from alchemy_agents.games.opus.policy.critic import LEVELS, levels_of
from alchemy_env.core.game import Game
from alchemy_env.jit.fields import Array

SIGNS = 5


class Inputs(NamedTuple):
    """The parts of the encoder's rows. In a game without trading, all but the first two are zero."""

    hand: Tensor  # by `levels_of`
    table: Tensor  # likewise
    has_trading: Tensor  # whether the game allows offers
    signs: Tensor  # for each card, what the latest offers say of it
    unseen: Tensor  # for each card, the copies that an opponent's hand could hold
    given: Tensor  # the hand cards that the open offer gives
    asked: Tensor  # those that it asks for
    asks_table: Tensor  # whether it asks for a card from a table
    opponents: Tensor  # for each: the cards known to be in its hand, its table, and whether it is its turn


def input_sizes(cards: int, substances: int) -> list[int]:
    """Of all parts but the last, which grows with the number of seats."""
    return [LEVELS * cards, LEVELS * substances, 1, SIGNS * cards, cards, cards, cards, 1]


@dataclass(frozen=True)
class Encoder:
    """From observations to `Inputs`. Games that differ only in their length get equal ones, and share a call."""

    at: dict[str, slice]
    seats: int
    has_trading: bool
    copies: tuple[int, ...]  # of each card, in the whole deck
    substances: int

    @classmethod
    def of(cls, game: Game) -> "Encoder":
        deck = tuple(game.cards.copies.values()), len(game.cards.substance_names)
        return cls(game.observation.slices, game.num_players, game.options["max_offers"] > 0, *deck)

    def __call__(self, observations: Tensor) -> Tensor:
        def by_seat(name: str) -> Tensor:
            return torch.unflatten(observations[:, self.at[name]], 1, (self.seats, -1))

        cards, hand, tables = len(self.copies), observations[:, self.at["hand"]], by_seat("tables")
        own = [levels_of(hand), levels_of(tables[:, 0])]
        if not self.has_trading:
            blank = sum(input_sizes(cards, self.substances)[2:]) + (self.seats - 1) * (cards + self.substances + 1)
            return torch.cat([*own, hand.new_zeros((hand.shape[0], blank))], dim=1).to(torch.int8)

        offer_sizes = [cards, self.substances] * 2
        given, _, asked, from_table = observations[:, self.at["offer"]].split(offer_sizes, dim=1)
        last_given, _, last_asked, _ = by_seat("last_offers").split(offer_sizes, dim=2)
        known, was_declined = by_seat("known"), by_seat("last_outcomes")[:, 0, 1:2]
        signs = [each[:, 1:].amax(dim=1) for each in (last_given, last_asked)]
        signs += [known[:, 0], last_given[:, 0] * was_declined, last_asked[:, 0] * was_declined]
        on_tables = nn.functional.pad(tables.sum(dim=1, dtype=hand.dtype), (0, cards - self.substances))
        unseen = hand.new_tensor(self.copies) - hand - on_tables - observations[:, self.at["discard_pile"]]
        opponents = torch.cat([known, tables, by_seat("seats")[:, :, :1]], dim=2)[:, 1:].flatten(1)
        offer = [given, asked, from_table.amax(dim=1, keepdim=True)]
        return torch.cat([*own, torch.ones_like(was_declined), *signs, unseen, *offer, opponents], dim=1).to(torch.int8)

    def on_arrays(self, observations: Array) -> Array:
        """Without the detour through float32."""
        return self(torch.from_numpy(observations)).numpy()
