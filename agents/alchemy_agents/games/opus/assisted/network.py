"""One small network shared by all cards. Nothing in its weights depends on the cards, the goal or the table's size."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from alchemy_agents.games.opus.assisted import layout as i
from alchemy_agents.games.opus.assisted.features import Features
from alchemy_agents.games.opus.assisted.inference import Ids, Tables, fits, infer, work_for
from alchemy_agents.games.opus.assisted.plans import SCARCE_COPIES
from alchemy_agents.games.opus.assisted.scripted import accepting_bonus, may_block
from alchemy_agents.networks.contract import Network, Output
from alchemy_agents.search.nnue import scratch_for, table_of
from alchemy_env import InputError
from alchemy_env.core.sharing import Turns
from alchemy_env.jit.fields import Array
from alchemy_env.opus.game import Opus

_FIRST_OFFER_LOGIT = -2.0  # an even start would spend most steps on offers
# Under noise of 1, a score this far ahead beats all the ranks in about two games of three.
_RARE_RESERVE = 2.0
_WIDTHS = i.CARDS * i.CARD_SIZE, i.PRODUCTIONS * i.PRODUCTION_SIZE, i.TABLE_SIZE, i.RANKS


class PlanEncoder:
    """From observations to the rows that `layout` describes, and then the cards that the habits choose among."""

    def __init__(self, game: Opus, plan_features: bool) -> None:
        self._features, self._plan_features = Features(game), plan_features
        self._ranked = np.array([[*ranked_cards(game), *[-1] * i.RANKS][: i.RANKS]], np.int8)

    def __call__(self, observations: Tensor) -> Tensor:
        if torch.jit.is_tracing() or torch.compiler.is_compiling():  # type: ignore[attr-defined, no-untyped-call]
            raise InputError("Opus's features are compiled code, which cannot be exported with the network")
        return torch.from_numpy(self.on_arrays(observations.to(torch.int8).cpu().numpy())).to(observations.device)

    def on_arrays(self, observations: Array) -> Array:
        rows = np.concatenate([self._features(observations), self._ranked.repeat(len(observations), axis=0)], axis=1)
        if not self._plan_features:
            cards, productions, table, _ = _split(torch.from_numpy(rows))
            cards[..., i.LEAD :] = productions[..., i.SHORTENS :] = table[:, i.OWN_DISTANCE :] = 0
        return rows


class CardsNetwork(Network):
    """It offers one hand card for one, to all opponents, under either kind of offer, and never what its habits hold."""

    plays_any_table = has_outlook = assisted = allows_bfloat16 = takes_any_dtype = True
    habits: Tensor

    def __init__(self, game: Opus, hidden: Sequence[int] = (96,), width: int = 32, plan_features: bool = True) -> None:
        super().__init__()
        self.kinds, self.actions, self.pairs = len(game.cards.names), len(game.moves), game.offers == "pairs"
        self.first_id = {kind: ids.start for kind, ids in game.action_layout.items()}
        self.plan_features = plan_features
        self._ids = Ids(*(self.first_id.get(kind, -1) for kind in Ids._fields))
        self._turns = Turns()
        self._laid_out: tuple[list[bytes], Any] = [], None
        self.register_buffer("habits", first_habits())
        self.read_card = nn.Linear(i.CARD_SIZE, width)
        sizes = [i.SUMS * width + i.TABLE_SIZE - i.HAND_SIZE, *hidden]
        self.trunk = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))
        self.context, self.reread_card = nn.Linear(sizes[-1], width), nn.Linear(width, width, bias=False)
        self.card_scores = nn.Linear(width, len(i.CARD_ROLES))
        self.table_scores = nn.Linear(sizes[-1], len(i.TABLE_ROLES))
        self.production_score = nn.Linear(i.PRODUCTION_SIZE - 1, 1)
        self.values = nn.Linear(sizes[-1], 2)
        self._layers = [*(getattr(self, name) for name in Tables._fields), *self.trunk]
        self.heads = [self.card_scores, self.table_scores, self.production_score, self.values]
        for layer in (self.read_card, *self.trunk, self.context, self.reread_card, *self.heads):
            nn.init.orthogonal_(layer.get_parameter("weight"), 0.01 if layer in self.heads else 1.0)
        for layer in self.heads:
            nn.init.zeros_(layer.bias)
        self.table_scores.bias.data[i.OFFER] = _FIRST_OFFER_LOGIT

    def encoder(self, game: Opus) -> Callable[[Tensor], Tensor]:
        return PlanEncoder(game, self.plan_features)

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
            produce = i.PRODUCTION_GAIN * self.production_score(productions[..., 1:] * (1 / i.ONE))[..., 0]

        ids, coming, going = cards[..., i.CARD_ID].long(), cards[..., i.COMING].float(), cards[..., i.GOING].float()
        discard, give, ask, get, lose = scores.unbind(dim=2)
        end_turn, offer, accept, producing = whole.split(1, dim=1)
        refused = (table[:, i.IS_REFUSED] > 0) | (kept & (going > 0)).any(dim=1)
        bonus = (get * coming + lose * going).sum(dim=1) / i.ONE + accepting_bonus(table[:, i.OFFER_GAIN])
        singles = {"end_turn": end_turn, "decline": torch.zeros_like(accept)}
        singles["accept"] = torch.where(refused[:, None], i.NEVER, accept + bonus[:, None])
        groups = {
            "produce": (productions[..., i.ACTION_ID].long(), produce + producing),
            "discard": (ids, torch.where(kept, i.LAST_RESORT, discard)),
        }
        give, ask = torch.where(kept, i.NEVER, give + offer), ask.masked_fill(ids < 0, i.NEVER).log_softmax(dim=1)
        # The card to give and the card to ask for are drawn apart, so one decision or three give the same offers.
        if self.pairs:
            is_empty = (ids[:, :, None] < 0) | (ids[:, None] < 0)
            pairs = torch.where(is_empty, -1, ids[:, :, None] * self.kinds + ids[:, None])
            groups["offer"] = pairs.flatten(1), (give[:, :, None] + ask[:, None]).flatten(1)
        else:
            stage = table[:, i.OFFER_STAGE, None]
            groups["give_hand"] = torch.where(stage == i.NO_OFFER, ids, -1), give
            groups["ask_hand"] = torch.where(stage == i.GIVEN, ids, -1), ask
            singles |= {"propose": i.NEVER * (stage != i.COMPLETE), "withdraw": torch.full_like(accept, i.LAST_RESORT)}
        groups |= {kind: (torch.zeros_like(ids[:, :1]), logit) for kind, logit in singles.items()}
        return _output(self._logits(groups), values)

    def _read(self, raw_cards: Tensor, kept: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
        """The trunk's output, and each card's scores."""
        kind = torch.bfloat16 if torch.is_autocast_enabled("cpu") else self.habits.dtype
        cards = raw_cards.contiguous().to(kind, copy=True).mul_(1 / i.ONE)  # a strided conversion is far slower
        cards[..., i.CARD_ID] = kept
        flat = self.read_card(cards.flatten(0, 1)).relu_()  # in place on a view, the gradient would need a copy
        sums = cards[..., i.HELD : i.HELD + i.SUMS].transpose(1, 2) * cards.new_tensor(i.SUM_SCALES)[:, None]
        summed = (sums.contiguous() @ flat.unflatten(0, kept.shape)).flatten(1)
        latent = torch.cat([summed, table[:, i.HAND_SIZE :].to(kind) * (1 / i.ONE)], dim=1)
        for layer in self.trunk:
            latent = layer(latent).relu_()
        scores = self.card_scores(
            (self.reread_card(flat).unflatten(0, kept.shape) + self.context(latent)[:, None]).relu_()
        )
        return latent.to(self.habits.dtype), scores.to(self.habits.dtype) * i.CARD_GAIN

    def _logits(self, groups: dict[str, tuple[Tensor, Tensor]]) -> Tensor:
        """From ids within each kind of action, and their scores. An id of -1 writes to a spare last column."""
        places = [torch.where(ids < 0, self.actions, ids + self.first_id[kind]) for kind, (ids, _) in groups.items()]
        scores = torch.cat([each for _, each in groups.values()], dim=1)
        blank = scores.new_full((len(scores), self.actions + 1), i.NEVER)
        return blank.scatter_(1, torch.cat(places, dim=1), scores)[:, :-1]

    def _infer(self, rows: Array, habits: Array) -> tuple[Array, Array]:
        logits, values = np.full((len(rows), self.actions), i.NEVER, np.float32), np.empty((len(rows), 2), np.float32)
        with self._turns:  # for the one room
            tables, trunk, scratch, work = self._tables()
            infer(
                tables, trunk, self._ids, self.kinds, rows, habits.reshape(-1, i.HABITS), scratch, work, logits, values
            )
        return logits, values

    def _tables(self) -> Any:
        """The layers for compiled code, and the room that they need. They are laid out again if a weight changes."""
        tensors = [[each for each in (layer.weight, layer.bias) if each is not None] for layer in self._layers]
        arrays = [[each.numpy(force=True) for each in layer] for layer in tensors]
        if (weights := [each.tobytes() for layer in arrays for each in layer]) != self._laid_out[0]:
            tables = [table_of(*layer) for layer in arrays]
            named, scratch = len(Tables._fields), scratch_for(tables)
            room = scratch, work_for(len(scratch.rows))
            self._laid_out = weights, (Tables(*tables[:named]), tuple(tables[named:]), *room)
        return self._laid_out[1]


def first_habits() -> Tensor:
    """Both hold nothing, and exploration tries the reserve seldom.

    A seat that both blocks and reserves mostly stalls. From an even start it would nearly always reserve, so the cards
    most worth blocking would look the worst, and be given up before the reserve is.
    """
    habits = torch.zeros(i.HABITS)
    habits[i.HABITS // 2 + i.NOTHING] = _RARE_RESERVE
    return habits


def ranked_cards(game: Opus) -> list[int]:
    """The ids of the cards to choose among, by rank."""
    played = dict.fromkeys(card for step in reversed(game.shortest_plan()) for card in step.from_hand)
    return [game.cards.names.index(card) for card in played if game.cards.copies[card] <= SCARCE_COPIES][: i.RANKS]


@torch.no_grad()
def kept_cards(cards: Tensor, table: Tensor, ranked: Tensor, habits: Tensor) -> Tensor:
    """Rows × cards: whether the habits hold on to each. `ranked` has each row's ids by rank, and -1 beyond them."""
    scores = habits.expand(len(cards), -1).unflatten(1, (2, -1))
    best, rank = scores[..., : i.RANKS].masked_fill(ranked[:, None] < 0, -torch.inf).max(dim=2)
    least = scores[..., i.NOTHING] + scores[..., i.NOTHING_IN_A_CROWD] * (cards[:, :1, i.CROWD] > 0)
    chosen = (cards[:, None, :, i.CARD_ID] == ranked.gather(1, rank)[..., None]) & (best > least)[..., None]
    blocked = chosen[:, 0] & (cards[..., i.OPPONENT_USES] > 0) & may_block(table[:, i.OPPONENT_SHARE, None])
    kept: Tensor = blocked | chosen[:, 1] & (cards[..., i.OWN_USES] > 0) & (cards[..., i.HELD] == i.ONE)
    return kept


def _output(logits: Tensor, values: Tensor) -> Output:
    return Output(logits, values[:, 0], outlook=values[:, 1])


def _split(rows: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    cards, productions, table, ranked = rows.split(_WIDTHS, dim=1)
    return cards.unflatten(1, (i.CARDS, -1)), productions.unflatten(1, (i.PRODUCTIONS, -1)), table, ranked
