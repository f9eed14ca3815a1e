"""Opus's default network. It reads counts from the observation, and knows nothing of the recipes."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from alchemy_agents.games.opus.policy.critic import FIRST_LOG_VALUE, LEVELS, CardCritic, Estimate, levels_of
from alchemy_agents.networks.contract import Output
from alchemy_agents.networks.features import FeatureNetwork
from alchemy_env.core.game import Game
from alchemy_env.jit.fields import Array

_NEVER = -1000.0  # the logit of a legal action that the policy does not take
_LEAST_LOG_VALUE = -60.0
_SIGNS = 6
# A production is seldom legal, so its logit would run away on a few samples, and it would never be tried again.
_PRODUCTION_BIAS, _PRODUCTION_SCALE = 3.0, 0.25
_SIGN_SCALE = 4.0  # few updates are of games with trading, so the weights of the signs must learn quickly


class _Inputs(NamedTuple):
    """The parts of the encoder's rows."""

    hand: Tensor  # by `levels_of`
    table: Tensor  # likewise
    has_trading: Tensor  # whether the game allows offers
    signs: Tensor  # for each card, what the latest offers say of it
    given: Tensor  # the hand cards that the open offer gives
    asked: Tensor  # those that it asks for
    asks_table: Tensor  # whether it asks for a card from a table


class _Encoder(NamedTuple):
    """From observations to `_Inputs`. Games that differ only in their length get equal ones, and share a call."""

    at: dict[str, slice]
    seats: int
    has_trading: bool
    offer_sizes: list[int]
    trading_inputs: int

    def __call__(self, observations: Tensor) -> Tensor:
        def by_seat(name: str) -> Tensor:
            return torch.unflatten(observations[:, self.at[name]], 1, (self.seats, -1))

        own = [levels_of(observations[:, self.at["hand"]]), levels_of(by_seat("tables")[:, 0])]
        if not self.has_trading:
            blank = observations.new_zeros((observations.shape[0], self.trading_inputs), dtype=torch.int8)
            return torch.cat([*(each.to(torch.int8) for each in own), blank], dim=1)
        given, _, asked, from_table = observations[:, self.at["offer"]].split(self.offer_sizes, dim=1)
        last_given, _, last_asked, _ = by_seat("last_offers").split(self.offer_sizes, dim=2)
        known, was_declined = by_seat("known"), by_seat("last_outcomes")[:, 0, 1:2]
        of_rivals = [each[:, 1:].amax(dim=1) for each in (known, last_given, last_asked)]
        of_own = [known[:, 0], last_given[:, 0] * was_declined, last_asked[:, 0] * was_declined]
        marks = torch.cat([*own, torch.ones_like(was_declined), *of_rivals, *of_own], dim=1).clamp(0, 1)
        return torch.cat([marks, given, asked, from_table.amax(dim=1, keepdim=True)], dim=1).to(torch.int8)

    def on_arrays(self, observations: Array) -> Array:
        """Without the detour through float32."""
        return self(torch.from_numpy(observations)).numpy()


def _cues(worth: Tensor) -> list[Tensor]:
    """What a card is worth, on two scales: the first tells the dear cards apart, and the second the cheap ones."""
    return [30 * worth, (200 * worth.relu() + 1).log()]


def _weighed(weights: Tensor, cues: Sequence[Tensor]) -> Tensor:
    return torch.stack([weights[index] * cue for index, cue in enumerate(cues)]).sum(dim=0)


class OpusNetwork(FeatureNetwork):
    """The critic has `width` units, and the policy has the layers `hidden`.

    The logits for discarding, giving, asking and accepting also read what the critic's gradient says each card is
    worth. Its own offers are one hand card for one, to all rivals, and it never gives up a card from its table.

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
        cards, substances = len(game.cards.names), len(game.cards.substance_names)
        self.cards, self.actions = cards, {kind: ids.stop - ids.start for kind, ids in game.action_layout.items()}
        self.input_sizes = [LEVELS * cards, LEVELS * substances, 1, _SIGNS * cards, cards, cards, 1]
        self.card_critic = CardCritic(cards, substances, width)
        layers = (nn.Linear(*sizes) for sizes in pairwise([width + cards, *hidden]))
        self.trunk = nn.Sequential(*(each for layer in layers for each in (layer, nn.ReLU())))
        self.score_productions = nn.Linear(width, self.actions["produce"])
        self.score_discards = nn.Linear(hidden[-1], cards)
        self.score_trades = nn.Linear(hidden[-1], 2 * cards + 2)
        # The weights of the cues. They start out sparing the cards that are worth much, and asking for such cards.
        self.weigh_discard = nn.Parameter(torch.tensor([-2.0, 0.0]))
        self.weigh_give = nn.Parameter(torch.zeros(2 + _SIGNS))
        self.weigh_ask = nn.Parameter(torch.tensor([0.3, 2.0] + [0.0] * _SIGNS))
        self.weigh_deal = nn.Parameter(torch.zeros(4))
        self.weigh_keeping = nn.Parameter(torch.zeros(_SIGNS))
        scores = [self.score_productions, self.score_discards, self.score_trades]
        self.heads += [*scores, self.card_critic.base]
        with torch.no_grad():
            for layer in scores:
                layer.weight *= 0.01
                layer.bias.zero_()

    def encoder(self, game: Game) -> Callable[[Tensor], Tensor]:
        sizes = [self.cards, len(game.cards.substance_names)] * 2, sum(self.input_sizes[2:])
        return _Encoder(game.observation.slices, game.num_players, game.options["max_offers"] > 0, *sizes)

    def _read(self, inputs: Tensor) -> tuple[_Inputs, Estimate, Tensor]:
        parts = _Inputs(*inputs.split(self.input_sizes, dim=1))
        hand = parts.hand.float()
        estimate = self.card_critic(hand, parts.table.float())
        # The policy's gradient is far noisier than the critic's, and is kept out of the critic's layers.
        return parts, estimate, self.trunk(torch.cat([estimate.context.detach(), hand[:, : self.cards]], dim=1))

    def features(self, inputs: Tensor) -> Tensor:
        return self._read(inputs)[2]

    def forward(self, inputs: Tensor, state: Tensor | None = None) -> Output:
        parts, estimate, features = self._read(inputs)
        if type(self).features is not OpusNetwork.features:  # a subclass has its own
            features = self.features(inputs)
        features, state = self.remember(features, state)
        lacking = _NEVER * (1 - parts.hand[:, : self.cards].float())
        logits = {
            "produce": _PRODUCTION_BIAS + _PRODUCTION_SCALE * self.score_productions(estimate.context.detach()),
            "discard": self.score_discards(features) + _weighed(self.weigh_discard, _cues(estimate.loss)) + lacking,
            "end_turn": features.new_zeros((1, 1)),
        }
        # Most training is without trading, and need not pay for it. A recorded graph must hold it all.
        if torch.jit.is_tracing() or torch.compiler.is_compiling() or parts.has_trading.any():  # type: ignore[attr-defined, no-untyped-call]
            logits |= self._trade_logits(
                _Inputs(*(each.float() for each in parts)), estimate, features, logits["discard"], lacking
            )
        logits["discard"] = logits["discard"].log_softmax(dim=1)
        never = features.new_full((1, 1), _NEVER)
        columns = [logits.get(kind, never).expand(inputs.shape[0], size) for kind, size in self.actions.items()]
        value = self._value_of(estimate.log_value)
        return Output(torch.cat(columns, dim=1), value, state, extras=self.extras(features))

    def critic(self, observation: Tensor, full_state: Tensor) -> Tensor:
        """The hidden cards correct the seat's own log value."""
        return self._value_of(self._read(observation)[1].log_value.detach() + super().critic(observation, full_state))

    def _value_of(self, log_value: Tensor) -> Tensor:
        return _chance(log_value) if self.has_log_value else log_value - FIRST_LOG_VALUE

    def _trade_logits(
        self, parts: _Inputs, estimate: Estimate, features: Tensor, discard: Tensor, lacking: Tensor
    ) -> dict[str, Tensor]:
        """The two cards of an offer are drawn apart, so it is as likely in one decision as in three."""
        give, ask, offering, accepting = self.score_trades(features).split([self.cards, self.cards, 1, 1], dim=1)
        losses, gains, signs = (
            _cues(estimate.loss),
            _cues(estimate.gain),
            (_SIGN_SCALE * parts.signs).chunk(_SIGNS, dim=1),
        )
        # Trades are too few to learn how dear a card is, so their own weights only correct those of the discards.
        parting = self.weigh_discard.detach()
        give = give + _weighed(parting, losses) + _weighed(self.weigh_give, [*losses, *signs])
        give = offering + (give + lacking).log_softmax(dim=1)
        ask = (ask + _weighed(self.weigh_ask, [*gains, *signs])).log_softmax(dim=1)
        deal = [*(parts.given * each for each in gains), *(parts.asked * each for each in losses)]
        accepting = accepting + _weighed(torch.cat([-parting, parting]) + self.weigh_deal, deal).sum(
            dim=1, keepdim=True
        )
        logits = {
            "discard": discard + _weighed(self.weigh_keeping, signs),
            "accept": accepting + _NEVER * parts.asks_table.clamp(max=1),
            "decline": features.new_zeros((1, 1)),
        }
        if "offer" in self.actions:
            return logits | {"offer": (give[:, :, None] + ask[:, None]).flatten(1)}
        has_given, has_asked = (each.amax(dim=1, keepdim=True).clamp(max=1) for each in (parts.given, parts.asked))
        to_one = give.new_full((1, self.actions["propose"] - 1), _NEVER).expand(give.shape[0], -1)
        return logits | {
            "give_hand": give + _NEVER * has_given,
            "ask_hand": ask + _NEVER * (parts.given + 1 - has_given + has_asked).clamp(max=1),
            "propose": torch.cat([_NEVER * (1 - has_given * has_asked), to_one], dim=1),
            "withdraw": give.new_full((1, 1), _NEVER / 2),  # for when no card can be asked for
        }


def _chance(log_value: Tensor) -> Tensor:
    """At most 1, and above 0. The gradient ignores these limits, so that it can lead back inside them."""
    return (log_value.detach().clamp(_LEAST_LOG_VALUE, 0) + (log_value - log_value.detach())).exp()
