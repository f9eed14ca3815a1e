"""A critic of one seat's cards, whose derivatives say what each card in the hand is worth."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

LEVELS = 3  # a count is read as "at least 1", "at least 2" and "at least 3"
FIRST_LOG_VALUE = -5.0
# These set how fast the two factors of a unit learn.
_GATE_SCALE, _HAND_SCALE = 0.3, 1.5


def levels_of(counts: Tensor) -> Tensor:
    """Rows × (`LEVELS` × cards), level by level."""
    return torch.cat([counts - level for level in range(LEVELS)], dim=1).clamp(0, 1)


def on_two_scales(worth: Tensor) -> list[Tensor]:
    """The first tells the dear cards apart, and the second the cheap ones."""
    return [30 * worth, (200 * worth.relu() + 1).log()]


class Estimate(NamedTuple):
    log_value: Tensor  # rows
    context: Tensor  # rows × width: what the critic makes of the table
    hand: Tensor  # as it was given
    changes: Tensor  # like `hand`: how much higher the log value is with each input on than with it off

    @property
    def loss(self) -> Tensor:
        """Rows × cards: by how much the log value falls with one copy fewer in the hand."""
        (first, second, third), (_, has_two, has_three) = self.changes.chunk(LEVELS, 1), self.hand.chunk(LEVELS, 1)
        return first.lerp(second, has_two).lerp(third, has_three)

    @property
    def gain(self) -> Tensor:
        """Likewise: by how much it rises with one more."""
        first, second, third = self.changes.chunk(LEVELS, 1)
        has_one, has_two, has_three = self.hand.chunk(LEVELS, 1)
        return first.lerp(second, has_one).lerp(third, has_two) * (1 - has_three)


class CardCritic(nn.Module):
    """The log of the discounted win. Each unit responds to a group of hand cards, and the table gates the units.

    So what is learnt of a nearly complete group also holds for its first card, and the policy starts to collect it.
    """

    def __init__(self, cards: int, substances: int, width: int) -> None:
        super().__init__()
        self.read_table = nn.Linear(LEVELS * substances, width)
        self.read_hand = nn.Linear(LEVELS * cards, width, bias=False)
        self.gate, self.shift, self.base = nn.Linear(width, width), nn.Linear(width, width), nn.Linear(width, 1)
        with torch.no_grad():
            self.gate.weight *= 0.1
            self.gate.bias.zero_()
            self.base.weight *= 0.1
            self.base.bias.fill_(FIRST_LOG_VALUE)

    def forward(self, hand: Tensor, table: Tensor) -> Estimate:
        """`hand` and `table` are from `levels_of`. No gradient flows back through `changes`."""
        context, weights = self.read_table(table).relu(), _HAND_SCALE * self.read_hand.weight
        gate, drive = _GATE_SCALE * self.gate(context), torch.addmm(self.shift(context), hand, weights.t())
        log_value = self.base(context)[:, 0] + (gate * nn.functional.silu(drive)).sum(dim=1)

        # Taylor's formula to the second order. The derivatives are written out, since play runs without autograd.
        gate, drive, weights = gate.detach(), drive.detach(), weights.detach()
        opened = drive.sigmoid()
        closed, gated = 1 - opened, gate * opened
        slopes = torch.addcmul(gated, gated, drive * closed) @ weights
        curvatures = (gated * closed * (2 + drive * (closed - opened))) @ weights.square()
        return Estimate(log_value, context, hand, torch.addcmul(slopes, curvatures, 0.5 - hand))
