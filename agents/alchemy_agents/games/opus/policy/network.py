"""Opus's default network. It reads counts from the observation, and knows nothing of the recipes."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from alchemy_agents.games.opus.policy.critic import (
    FIRST_LOG_VALUE,
    CardCritic,
    Estimate,
    levels_of,
    on_two_scales,
)
from alchemy_agents.games.opus.policy.inputs import Encoder, Inputs, input_sizes
from alchemy_agents.games.opus.policy.trading import NEVER, Discards, Opponents, Trader
from alchemy_agents.networks.contract import Output
from alchemy_agents.networks.features import FeatureNetwork
from alchemy_env.core.game import Game

_LEAST_LOG_VALUE = -60.0
# A production is seldom legal, so its logit would run away on a few samples, and it would never be tried again.
_PRODUCTION_BIAS, _PRODUCTION_SCALE = 3.0, 0.25


class OpusNetwork(FeatureNetwork):
    """The critic has `width` units, and the policy has the layers `hidden`.

    The logits for discarding, giving, asking and accepting also read what the critic says each card is worth. Its own
    offers are one hand card for one, to all opponents, and it never gives up a card from its table.

    With `log_value`, its value is the discounted chance of a win. Without, it can be any return, as a loss or a
    shaped reward needs.
    """

    plays_any_layout = takes_any_dtype = True

    def __init__(
        self,
        game: Game,
        hidden: Sequence[int] = (32,),
        width: int = 64,
        memory: bool = False,
        critic: bool = False,
        log_value: bool = True,
    ) -> None:
        super().__init__(game, hidden[-1], memory, critic)
        self.has_log_value = log_value
        self.cards, self.substances = cards, substances = len(game.cards.names), len(game.cards.substance_names)
        self.actions = {kind: ids.stop - ids.start for kind, ids in game.action_layout.items()}
        self.card_critic = CardCritic(cards, substances, width)
        layers = (nn.Linear(*sizes) for sizes in pairwise([width + cards, *hidden]))
        self.trunk = nn.Sequential(*(each for layer in layers for each in (layer, nn.ReLU())))
        self.score_productions = nn.Linear(width, self.actions["produce"])
        self.score_discards = nn.Linear(hidden[-1], cards)
        self.trader = Trader(cards, self.actions, hidden[-1], width)
        self.weigh_discard = nn.Parameter(torch.tensor([-2.0, 0.0]))  # at first it spares the cards that are worth much
        self.heads += [self.score_productions, self.score_discards, self.card_critic.base, *self.trader.children()]
        with torch.no_grad():
            for layer in (self.score_productions, self.score_discards):
                layer.weight *= 0.01
                layer.bias.zero_()

    def encoder(self, game: Game) -> Callable[[Tensor], Tensor]:
        return Encoder.of(game)

    def _split(self, inputs: Tensor) -> Inputs:
        sizes = input_sizes(self.cards, self.substances)
        return Inputs(*inputs.split([*sizes, inputs.shape[1] - sum(sizes)], dim=1))

    def _read(self, inputs: Tensor) -> tuple[Inputs, Estimate, Tensor]:
        """The parts of the inputs, the critic's estimate, and the policy's features."""
        parts = self._split(inputs)
        own = self.card_critic(parts.hand.float(), parts.table.float())
        # The policy's gradient is far noisier than the critic's, and is kept out of the critic's layers.
        return parts, own, self.trunk(torch.cat([own.context.detach(), own.hand[:, : self.cards]], dim=1))

    def features(self, inputs: Tensor) -> Tensor:
        return self._read(inputs)[2]

    def forward(self, inputs: Tensor, state: Tensor | None = None) -> Output:
        parts, own, features = self._read(inputs)
        if type(self).features is not OpusNetwork.features:  # a subclass has its own
            features = self.features(inputs)
        features, state = self.remember(features, state)
        bias = self.score_discards(features)
        logits = {
            "produce": _PRODUCTION_BIAS + _PRODUCTION_SCALE * self.score_productions(own.context.detach()),
            "discard": bias + self._parting(own.loss),
            "end_turn": features.new_zeros((1, 1)),
        }
        # Most training is without trading, and need not pay for it. A recorded graph must hold it all.
        if torch.jit.is_tracing() or torch.compiler.is_compiling() or parts.has_trading.any():  # type: ignore[attr-defined, no-untyped-call]
            parts, discard = Inputs(*(each.float() for each in parts)), logits["discard"]
            opponents = self._judge_opponents(parts)
            discards = Discards(discard.detach(), bias.detach(), self._parting(own.gain).detach())
            logits |= self.trader(parts, own, opponents, features, discards)
            logits["discard"] = torch.addcmul(discard, parts.has_trading, logits["discard"])
        logits["discard"] = (logits["discard"] + NEVER * (1 - own.hand[:, : self.cards])).log_softmax(dim=1)
        never = features.new_full((1, 1), NEVER)
        columns = [logits.get(kind, never).expand(inputs.shape[0], size) for kind, size in self.actions.items()]
        return Output(torch.cat(columns, dim=1), self._value_of(own.log_value), state, extras=self.extras(features))

    def critic(self, observation: Tensor, full_state: Tensor) -> Tensor:
        """The hidden cards correct the seat's own log value."""
        return self._value_of(self._read(observation)[1].log_value.detach() + super().critic(observation, full_state))

    def opponents_log_value(self, inputs: Tensor) -> Tensor:
        """In a game with trading: the log of the sum of their values, as far as the seat can tell."""
        return self._judge_opponents(self._split(inputs)).log_value.logsumexp(dim=1)

    @torch.no_grad()
    def avoid(self, action: int) -> None:
        """For exploration by withholding. A card that it will not discard, it will not trade away either."""
        if 0 <= (card := action - self.actions["produce"]) < self.cards:
            self.score_discards.bias[card] += NEVER / 3

    def _parting(self, worth: Tensor) -> Tensor:
        """How readily it gives up cards of this worth."""
        linear, logarithmic = on_two_scales(worth)
        return self.weigh_discard[0] * linear + self.weigh_discard[1] * logarithmic

    @torch.no_grad()
    def _judge_opponents(self, parts: Inputs) -> Opponents:
        sizes = [self.cards, self.substances, 1]
        count = parts.opponents.shape[1] // sum(sizes)
        known, table, is_active = parts.opponents.float().reshape(-1, sum(sizes)).split(sizes, dim=1)
        estimate = self.card_critic(levels_of(known), levels_of(table))
        found = estimate.log_value, estimate.gain, estimate.context, known, is_active
        return Opponents(*(each.reshape(-1, count, *each.shape[1:]) for each in found))

    def _value_of(self, log_value: Tensor) -> Tensor:
        return _chance(log_value) if self.has_log_value else log_value - FIRST_LOG_VALUE


def _chance(log_value: Tensor) -> Tensor:
    """At most 1, and above 0. The gradient ignores these limits, so that it can lead back inside them."""
    return (log_value.detach().clamp(_LEAST_LOG_VALUE, 0) + (log_value - log_value.detach())).exp()
