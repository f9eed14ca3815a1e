"""The per-card network's two habits: which scarce card it blocks, and of which it keeps a copy in reserve.

Each is a choice among the scarce cards of the shortest plan from an empty table, ranked from the goal backwards, or of
none. A choice by rank stays the same for a whole game, as blocking must, and carries over to other card sets.
"""

import torch
from torch import Tensor

from alchemy_agents.games.opus.assisted import inputs as i
from alchemy_agents.games.opus.assisted.plans import SCARCE_COPIES
from alchemy_agents.games.opus.assisted.scripted import may_block
from alchemy_env.opus.game import Opus

RANKS = 8
# A habit has a score for each rank, one for holding nothing, and what is added to that with more than one rival.
NOTHING, NOTHING_IN_A_CROWD = RANKS, RANKS + 1
HABITS = 2 * (RANKS + 2)
# Under noise of 1, a score this far ahead beats all the ranks in about two games of three.
_RARE_RESERVE = 2.0


def first_habits() -> Tensor:
    """Both hold nothing, and exploration tries the reserve seldom.

    A seat that both blocks and reserves mostly stalls. From an even start it would nearly always reserve, so the cards
    most worth blocking would look the worst, and be given up before the reserve is.
    """
    habits = torch.zeros(HABITS)
    habits[HABITS // 2 + NOTHING] = _RARE_RESERVE
    return habits


def ranked_cards(game: Opus) -> list[int]:
    """The ids of the cards to choose among, by rank."""
    played = dict.fromkeys(card for step in reversed(game.shortest_plan()) for card in step.from_hand)
    return [game.cards.names.index(card) for card in played if game.cards.copies[card] <= SCARCE_COPIES][:RANKS]


@torch.no_grad()
def kept_cards(cards: Tensor, table: Tensor, ranked: Tensor, habits: Tensor) -> Tensor:
    """Rows × cards: whether the habits hold on to each. `ranked` has each row's ids by rank, and -1 beyond them."""
    scores = habits.expand(len(cards), -1).unflatten(1, (2, -1))
    best, rank = scores[..., :RANKS].masked_fill(ranked[:, None] < 0, -torch.inf).max(dim=2)
    least = scores[..., NOTHING] + scores[..., NOTHING_IN_A_CROWD] * (cards[:, :1, i.CROWD] > 0)
    chosen = (cards[:, None, :, i.CARD_ID] == ranked.gather(1, rank)[..., None]) & (best > least)[..., None]
    blocked = chosen[:, 0] & (cards[..., i.RIVAL_USES] > 0) & may_block(table[:, i.RIVAL_SHARE, None])
    kept: Tensor = blocked | chosen[:, 1] & (cards[..., i.OWN_USES] > 0) & (cards[..., i.HELD] == i.ONE)
    return kept
