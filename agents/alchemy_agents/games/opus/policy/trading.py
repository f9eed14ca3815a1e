"""The part of Opus's default policy that makes and answers offers."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from alchemy_agents.games.opus.policy.critic import LEVELS, Estimate, on_two_scales
from alchemy_agents.games.opus.policy.inputs import SIGNS, Inputs

NEVER = -1000.0  # the logit of a legal action that the policy does not take
_CUES, _UNITS = 17, 12
_USES = 5  # a card can be given, asked for, discarded, received by accepting, or lost by accepting
# The weights of the cues must move by several units within a few hundred updates.
_SCALE, _SIGN_SCALE = 3.0, 2.0


class Discards(NamedTuple):
    """What the policy has learnt of each card in all games, which trades are too few to teach. Each is rows × cards."""

    logits: Tensor
    bias: Tensor  # the part of those that does not follow the card's worth, as for a card that it hoards
    next_copy: Tensor  # the other part, for one more copy of the card


class Opponents(NamedTuple):
    """How the seat's own critic judges the others, from what it knows of them. Each starts with rows × opponents."""

    log_value: Tensor
    gain: Tensor
    context: Tensor
    known: Tensor
    is_active: Tensor


class Trader(nn.Module):
    """One small network scores every card, from what the card is worth to the seat and to its opponents."""

    def __init__(self, cards: int, actions: dict[str, int], features: int, width: int) -> None:
        super().__init__()
        self.cards, self.actions = cards, actions
        self.by_features = nn.Linear(features, 2 * cards + 2)
        self.by_opponents = nn.Linear(width, 2 * cards, bias=False)
        self.read_cues, self.by_units = nn.Linear(_CUES, _UNITS), nn.Linear(_UNITS, _USES, bias=False)
        self.by_cues = nn.Linear(_CUES, _USES, bias=False)
        with torch.no_grad():
            for layer in (self.by_features, self.by_opponents, self.by_units, self.by_cues):
                layer.weight *= 0.01
            self.by_features.bias.zero_()
            self.by_features.bias[-2] = 2.0  # an offer costs nothing
            self.read_cues.weight *= 0.3
            # At first it gives the cards that it misses least, and asks for those that gain it most.
            self.by_cues.weight[0, :2] = torch.tensor([-0.5, -0.5]) / _SCALE
            self.by_cues.weight[1, 2:4] = torch.tensor([0.3, 2.0]) / _SCALE

    def _score_cards(self, inputs: Inputs, own: Estimate, opponents: Opponents) -> Tensor:
        """Uses × rows × cards."""
        threat = (opponents.log_value - own.log_value.detach()[:, None]).sigmoid()[:, :, None] * opponents.gain
        signs = torch.cat([inputs.signs, opponents.known.amax(dim=1)], dim=1).clamp(max=1)
        cues = [
            *on_two_scales(own.loss),
            *on_two_scales(own.gain),
            *on_two_scales(opponents.gain.amax(dim=1)),
            30 * threat.amax(dim=1),
            30 * (threat * opponents.is_active).sum(dim=1),
            *(_SIGN_SCALE * signs).chunk(SIGNS + 1, dim=1),
            inputs.unseen.clamp(max=LEVELS),
            _SIGN_SCALE * (1 - inputs.unseen).relu(),
            own.hand[:, : self.cards],
        ]
        flat = torch.stack(cues).flatten(1)
        units = torch.addmm(self.read_cues.bias[:, None], self.read_cues.weight, flat).relu_()
        scores = torch.addmm(self.by_cues.weight @ flat, self.by_units.weight, units, beta=_SCALE, alpha=_SCALE)
        return scores.reshape(_USES, -1, self.cards)

    def forward(
        self, inputs: Inputs, own: Estimate, opponents: Opponents, features: Tensor, discards: Discards
    ) -> dict[str, Tensor]:
        """Logits by kind of action; those of the discards are corrections.

        The two cards of an offer are drawn apart, so it is as likely in one decision as in three.
        """
        to_give, to_ask, to_discard, to_take, to_part = self._score_cards(inputs, own, opponents)
        give, ask, offering, accepting = self.by_features(features).split([self.cards, self.cards, 1, 1], dim=1)
        wanted, spare = self.by_opponents(opponents.context.mean(dim=1)).mul(_SCALE).chunk(2, dim=1)
        lacking = NEVER * (1 - own.hand[:, : self.cards])
        give = offering + (give + to_give + wanted + discards.bias + lacking).log_softmax(dim=1)
        ask = (ask + to_ask + spare).log_softmax(dim=1)
        deal = inputs.given * (to_take - discards.next_copy) + inputs.asked * (to_part + discards.logits)
        logits = {
            "discard": to_discard,
            "accept": accepting + deal.sum(dim=1, keepdim=True) + NEVER * inputs.asks_table.clamp(max=1),
            "decline": features.new_zeros((1, 1)),
        }
        if "offer" in self.actions:
            return logits | {"offer": (give[:, :, None] + ask[:, None]).flatten(1)}
        has_given, has_asked = (each.amax(dim=1, keepdim=True).clamp(max=1) for each in (inputs.given, inputs.asked))
        to_one = give.new_full((1, self.actions["propose"] - 1), NEVER).expand(give.shape[0], -1)
        return logits | {
            "give_hand": give + NEVER * has_given,
            "ask_hand": ask + NEVER * (inputs.given + 1 - has_given + has_asked).clamp(max=1),
            "propose": torch.cat([NEVER * (1 - has_given * has_asked), to_one], dim=1),
            "withdraw": give.new_full((1, 1), NEVER / 2),  # for when no card can be asked for
        }
