"""One small network shared by all cards. Nothing in its weights depends on the cards, the goal or the table's size."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from alchemy_agents.games.opus.assisted import inputs as i
from alchemy_agents.games.opus.assisted import outputs as o
from alchemy_agents.games.opus.assisted.features import Features
from alchemy_agents.games.opus.assisted.holding import HABITS, RANKS, first_habits, kept_cards, ranked_cards
from alchemy_agents.games.opus.assisted.inference import Ids, Tables, fits, infer, work_for
from alchemy_agents.games.opus.assisted.scripted import accepting_bonus
from alchemy_agents.networks.compiled import CompiledNetwork, Views
from alchemy_agents.networks.contract import Output
from alchemy_agents.search.sparse import scratch_for, table_of
from alchemy_env import InputError
from alchemy_env.core.sharing import Turns
from alchemy_env.jit.fields import Array
from alchemy_env.opus.game import Opus

_FIRST_OFFER_LOGIT = -2.0  # an even start would spend most steps on offers
_WIDTHS = i.CARDS * i.CARD_SIZE, i.PRODUCTIONS * i.PRODUCTION_SIZE, i.TABLE_SIZE, RANKS


class CardsNetwork(CompiledNetwork):
    """It offers one hand card for one, to all rivals, under either kind of offer, and never what its habits hold."""

    plays_any_table = has_outlook = assisted = allows_bfloat16 = True
    habits: Tensor

    def __init__(self, game: Opus, hidden: Sequence[int] = (96,), width: int = 32, plan_features: bool = True) -> None:
        super().__init__()
        self.kinds, self.actions, self.pairs = len(game.cards.names), len(game.moves), game.offers == "pairs"
        self.first_id = {kind: ids.start for kind, ids in game.action_layout.items()}
        self.plan_features = plan_features
        self._ids = Ids(*(self.first_id.get(kind, -1) for kind in Ids._fields))
        self._views, self._turns = Views(), Turns()
        self._laid_out: tuple[list[bytes], Any] = [], None
        self.register_buffer("habits", first_habits())
        self.read_card = nn.Linear(i.CARD_SIZE, width)
        sizes = [i.SUMS * width + i.TABLE_SIZE - i.HAND_SIZE, *hidden]
        self.trunk = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))
        self.context, self.reread_card = nn.Linear(sizes[-1], width), nn.Linear(width, width, bias=False)
        self.card_scores = nn.Linear(width, len(o.CARD_ROLES))
        self.table_scores = nn.Linear(sizes[-1], len(o.TABLE_ROLES))
        self.production_score = nn.Linear(i.PRODUCTION_SIZE - 1, 1)
        self.values = nn.Linear(sizes[-1], 2)
        self._layers = [*(getattr(self, name) for name in Tables._fields), *self.trunk]
        self.heads = [self.card_scores, self.table_scores, self.production_score, self.values]
        for layer in (self.read_card, *self.trunk, self.context, self.reread_card, *self.heads):
            nn.init.orthogonal_(layer.get_parameter("weight"), 0.01 if layer in self.heads else 1.0)
        for layer in self.heads:
            nn.init.zeros_(layer.bias)
        self.table_scores.bias.data[o.OFFER] = _FIRST_OFFER_LOGIT

    def encoder(self, game: Opus) -> Callable[[Tensor], Tensor]:
        on_arrays = self.on_arrays(game)

        def encode(observations: Tensor) -> Tensor:
            if torch.jit.is_tracing() or torch.compiler.is_compiling():  # type: ignore[attr-defined, no-untyped-call]
                raise InputError("Opus's features are compiled code, which cannot be exported with the network")
            return torch.from_numpy(on_arrays(observations.to(torch.int8).cpu().numpy())).to(observations.device)

        return encode

    def on_arrays(self, game: Any) -> Callable[[Array], Array]:
        features, ranked = Features(game), np.array([[*ranked_cards(game), *[-1] * RANKS][:RANKS]], np.int8)

        def encode(observations: Array) -> Array:
            rows = np.concatenate([features(observations), ranked.repeat(len(observations), axis=0)], axis=1)
            if not self.plan_features:
                cards, productions, table, _ = _split(torch.from_numpy(rows))
                cards[..., i.LEAD :] = productions[..., i.SHORTENS :] = table[:, i.OWN_DISTANCE :] = 0
            return rows

        return encode

    def logits_for(self, inputs: Array) -> Array:
        return self._infer(inputs, self.habits.numpy())[0]

    def forward(self, rows: Tensor, habits: Tensor | None = None) -> Output:
        habits = self.habits if habits is None else habits
        if rows.is_cpu and not torch.is_grad_enabled():
            inputs = np.ascontiguousarray(rows.numpy(), np.int8)
            if not fits(inputs, self._ids, self.kinds):
                raise InputError("these rows are not from this network's encoder, or are from one for other cards")
            return _output(*map(torch.from_numpy, self._infer(inputs, habits.numpy())))
        cards, productions, table, ranked = _split(rows)
        kept = kept_cards(cards, table, ranked, habits)
        latent, scores = self._read(cards, kept, table)
        with torch.autocast(rows.device.type, enabled=False):  # the outputs need every digit
            whole, values = self.table_scores(latent), self.values(latent)
            produce = o.PRODUCTION_GAIN * self.production_score(productions[..., 1:] * (1 / i.ONE))[..., 0]

        ids, coming, going = cards[..., i.CARD_ID].long(), cards[..., i.COMING].float(), cards[..., i.GOING].float()
        discard, give, ask, get, lose = scores.unbind(dim=2)
        end_turn, offer, accept, producing = whole.split(1, dim=1)
        refused = (table[:, i.IS_REFUSED] > 0) | (kept & (going > 0)).any(dim=1)
        bonus = (get * coming + lose * going).sum(dim=1) / i.ONE + accepting_bonus(table[:, i.OFFER_GAIN])
        singles = {"end_turn": end_turn, "decline": torch.zeros_like(accept)}
        singles["accept"] = torch.where(refused[:, None], o.NEVER, accept + bonus[:, None])
        groups = {
            "produce": (productions[..., i.ACTION_ID].long(), produce + producing),
            "discard": (ids, torch.where(kept, o.LAST_RESORT, discard)),
        }
        give, ask = torch.where(kept, o.NEVER, give + offer), ask.masked_fill(ids < 0, o.NEVER).log_softmax(dim=1)
        # The card to give and the card to ask for are drawn apart, so one decision or three give the same offers.
        if self.pairs:
            is_empty = (ids[:, :, None] < 0) | (ids[:, None] < 0)
            pairs = torch.where(is_empty, -1, ids[:, :, None] * self.kinds + ids[:, None])
            groups["offer"] = pairs.flatten(1), (give[:, :, None] + ask[:, None]).flatten(1)
        else:
            stage = table[:, i.OFFER_STAGE, None]
            groups["give_hand"] = torch.where(stage == i.NO_OFFER, ids, -1), give
            groups["ask_hand"] = torch.where(stage == i.GIVEN, ids, -1), ask
            singles |= {"propose": o.NEVER * (stage != i.COMPLETE), "withdraw": torch.full_like(accept, o.LAST_RESORT)}
        groups |= {kind: (torch.zeros_like(ids[:, :1]), logit) for kind, logit in singles.items()}
        return _output(self._logits(groups), values)

    def _read(self, raw_cards: Tensor, kept: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
        """The trunk's output, and each card's scores."""
        kind = torch.bfloat16 if torch.is_autocast_enabled("cpu") else self.habits.dtype
        cards = raw_cards.contiguous().to(kind, copy=True).mul_(1 / i.ONE)  # a strided conversion is far slower
        cards[..., i.CARD_ID] = kept
        flat = self.read_card(cards.flatten(0, 1)).relu_()  # in place on a view, the gradient would need a copy
        sums = cards[..., i.HELD : i.HELD + i.SUMS].transpose(1, 2) * cards.new_tensor(o.SUM_SCALES)[:, None]
        summed = (sums.contiguous() @ flat.unflatten(0, kept.shape)).flatten(1)
        latent = torch.cat([summed, table[:, i.HAND_SIZE :].to(kind) * (1 / i.ONE)], dim=1)
        for layer in self.trunk:
            latent = layer(latent).relu_()
        scores = self.card_scores(
            (self.reread_card(flat).unflatten(0, kept.shape) + self.context(latent)[:, None]).relu_()
        )
        return latent.to(self.habits.dtype), scores.to(self.habits.dtype) * o.CARD_GAIN

    def _logits(self, groups: dict[str, tuple[Tensor, Tensor]]) -> Tensor:
        """From ids within each kind of action, and their scores. An id of -1 writes to a spare last column."""
        places = [torch.where(ids < 0, self.actions, ids + self.first_id[kind]) for kind, (ids, _) in groups.items()]
        scores = torch.cat([each for _, each in groups.values()], dim=1)
        blank = scores.new_full((len(scores), self.actions + 1), o.NEVER)
        return blank.scatter_(1, torch.cat(places, dim=1), scores)[:, :-1]

    def _infer(self, rows: Array, habits: Array) -> tuple[Array, Array]:
        logits, values = np.full((len(rows), self.actions), o.NEVER, np.float32), np.empty((len(rows), 2), np.float32)
        with self._turns:  # for the one room
            tables, trunk, scratch, work = self._tables()
            infer(tables, trunk, self._ids, self.kinds, rows, habits.reshape(-1, HABITS), scratch, work, logits, values)
        return logits, values

    def _tables(self) -> Any:
        """The layers for compiled code, and the room that they need. They are laid out again if a weight changes."""
        if (weights := [each.tobytes() for each in self._views.of(self._layers)]) != self._laid_out[0]:
            tables = [table_of(*(each.detach().numpy() for each in layer.parameters())) for layer in self._layers]
            named, scratch = len(Tables._fields), scratch_for(tables)
            room = scratch, work_for(len(scratch.rows))
            self._laid_out = weights, (Tables(*tables[:named]), tuple(tables[named:]), *room)
        return self._laid_out[1]


def _output(logits: Tensor, values: Tensor) -> Output:
    return Output(logits, values[:, 0], outlook=values[:, 1])


def _split(rows: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    cards, productions, table, ranked = rows.split(_WIDTHS, dim=1)
    return cards.unflatten(1, (i.CARDS, -1)), productions.unflatten(1, (i.PRODUCTIONS, -1)), table, ranked
