"""Duel's default network, for one card set. It reads the inputs that `inputs.INPUTS` lists."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from alchemy_agents.games.duel import inputs as i
from alchemy_agents.networks.contract import Output
from alchemy_agents.networks.features import FeatureNetwork
from alchemy_agents.search.nnue import Scratch, dense, scratch_for, table_of
from alchemy_env import Game, InputError
from alchemy_env.core.sharing import Turns
from alchemy_env.duel import state as s
from alchemy_env.jit.compiled import kernel
from alchemy_env.jit.fields import Array

_FACES = 2 * s.CARD_COUNT
# What an action does with a card that it names.
_ROLES = ("rotate", "play 1", "play 2", "from own", "to own", "from opponent", "to opponent")
_BY_FACE = _FACES * len(_ROLES)


def _passed_on(game: Game) -> list[str]:
    """The observation's entries that are passed on as they are."""
    return [name for name in ("my_turn", "energy_on_offer", "out_of_turn") if name in game.observation.slices]


class CardEncoder(nn.Module):
    """From observations to the inputs, then the entries passed on, then each slot's face.

    A face is twice its card, plus 1 for the top. Each column that may be non-zero has an index and a value that
    are both linear in the observation, so one product and one scatter do all the work.
    """

    table: Tensor

    def __init__(self, game: Game) -> None:
        super().__init__()
        size = game.observation.size
        entry = {
            name: np.moveaxis(part, 0, -1) for name, part in game.observation.split(np.eye(size + 1)[:, :size]).items()
        }
        one, each_card = np.eye(size + 1)[size], np.arange(s.CARD_COUNT)
        columns: list[tuple[Array, Array]] = []
        passed_on = _passed_on(game)
        for slot, row in enumerate(i.ROW_OF_SLOT):
            card, top = each_card @ entry["cards"][slot], entry["top_faces_me"][slot]
            in_row = card * i.ROW_COUNT + row * one
            columns += [
                (i.PLACED * one + 2 * in_row + top, one),
                (i.TOKEN * one + 2 * card + top, entry["token"][slot]),
                (i.LOCKED * one + in_row, entry["locked"][slot]),
                (i.SWAPPED * one + in_row, entry["swapped"][slot]),
                (i.PLAYED * one + card, entry["played"][slot]),
                ((i.INPUTS.size + len(passed_on) + slot) * one, 2 * card + top),
            ]
        for side in range(2):
            columns.append(((i.CHARACTERS + side * s.CARD_COUNT) * one + each_card @ entry["characters"][side], one))
            for item in range(s.ITEM_COUNT):
                first = i.ITEM_COUNTS + (side * s.ITEM_COUNT + item) * i.COUNTS
                columns.append((first * one + entry["inventories"][side, item], one))
        stage = 4 * entry["actions_left"][0] + 2 * entry["rotated"][0] + entry["ability_used"][0]
        columns.append((i.STAGE * one + stage, one))
        columns += [((i.INPUTS.size + index) * one, entry[name][0]) for index, name in enumerate(passed_on)]

        table = np.array(columns, np.float32).transpose(2, 1, 0).reshape(size + 1, -1)
        read = np.flatnonzero(table[:size].any(axis=1))
        self.count, self.width = len(columns), i.INPUTS.size + len(passed_on) + s.SLOT_COUNT
        self.register_buffer("read", torch.from_numpy(read), persistent=False)
        self.register_buffer("table", torch.from_numpy(table[[*read, size]]), persistent=False)
        self._size, self._arrays = size, (read.astype(np.uint64), table_of(table[read].T, table[size]), self.count)
        self._scratch, self._turns = scratch_for([self._arrays[1]]), Turns()

    def forward(self, observation: Tensor) -> Tensor:
        table = self.table.to(observation.device)
        read = observation.index_select(1, self.get_buffer("read").to(observation.device))
        both = torch.addmm(table[-1], read, table[:-1])
        blank = both.new_zeros((both.shape[0], self.width))
        return blank.scatter_(1, both[:, : self.count].long(), both[:, self.count :])

    def on_arrays(self, observations: Array) -> Array:
        out = np.zeros((len(observations), self.width), np.int8)
        with self._turns:  # for the one scratch memory
            if observations.shape[1:] != (self._size,) or not _encode(*self._arrays, observations, self._scratch, out):
                raise InputError(f"expected Duel's observations, of shape (rows, {self._size})")
        return out


@kernel
def _encode(read: Array, table: Array, count: int, observations: Array, scratch: Scratch, out: Array) -> bool:
    both = scratch.sums
    for row, seen in enumerate(observations):
        for place, entry in enumerate(read):
            both[place] = seen[entry]
        dense(table, scratch, both, len(read), both)
        for column in range(count):
            if not 0 <= both[column] < out.shape[1]:
                return False
            out[row, np.uint32(both[column])] = np.int32(both[np.uint64(count + column)])
    return True


def _links(game: Game) -> tuple[Tensor, Tensor]:
    """For each action, the slots' roles and the kind of action whose scores add up to its logit."""
    by_slot, kinds = torch.zeros(len(game.moves), s.SLOT_COUNT, len(_ROLES)), []
    for action, move in enumerate(game.moves):
        slots = [s.SLOTS.index(slot) for slot in move.slots]
        if len(slots) == 2:
            row = "own" if slots[0] < s.CENTER else "opponent"
            roles = [f"from {row}", f"to {row}"]
        else:
            roles = [f"play {move.number}" if move.kind == "play" else "rotate"] * len(slots)
        for slot, role in zip(slots, roles, strict=True):
            by_slot[action, slot, _ROLES.index(role)] = 1
        kinds.append(move.kind if slots else move.name)
    numbers = [list(dict.fromkeys(kinds)).index(kind) for kind in kinds]
    return by_slot.flatten(1), nn.functional.one_hot(torch.tensor(numbers)).float()


class CardNetwork(FeatureNetwork):
    """A policy that scores cards, not slots: a swap's logit is the sum of a score for each of its two cards."""

    links: Tensor
    columns_of_face: Tensor
    allows_bfloat16 = takes_any_dtype = True

    def __init__(
        self, game: Game, hidden: Sequence[int] = (192, 128), memory: bool = False, critic: bool = False
    ) -> None:
        super().__init__(game, hidden[-1], memory, critic)
        by_slot, by_kind = _links(game)
        self.register_buffer("links", torch.cat([by_slot, by_kind], dim=1), persistent=False)
        self.register_buffer("columns_of_face", torch.arange(_BY_FACE).view(_FACES, -1), persistent=False)
        self.inputs = i.INPUTS.size + len(_passed_on(game))
        self.layers = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise([self.inputs, *hidden]))
        self.logits = nn.Linear(self.width, _BY_FACE + by_kind.shape[1])
        self.value = nn.Linear(self.width, 1)
        self.heads += [self.logits, self.value]
        with torch.no_grad():
            self.logits.weight *= 0.1
            self.logits.bias.zero_()

    def encoder(self, game: Game) -> Callable[[Tensor], Tensor]:
        return CardEncoder(game)

    def features(self, inputs: Tensor) -> Tensor:
        kind = torch.bfloat16 if torch.is_autocast_enabled("cpu") else self.links.dtype
        features = inputs.narrow(1, 0, self.inputs).to(kind)
        for layer in self.layers:
            features = layer(features).relu_()
        return features

    def forward(self, inputs: Tensor, state: Tensor | None = None) -> Output:
        features, state = self.remember(self.features(inputs), state)
        scores, faces = self.logits(features), inputs.narrow(1, self.inputs, s.SLOT_COUNT).long()
        by_face, by_kind = scores.split_with_sizes([_BY_FACE, scores.shape[1] - _BY_FACE], dim=1)
        by_slot = by_face.gather(1, nn.functional.embedding(faces, self.columns_of_face).flatten(1))
        logits = nn.functional.linear(torch.cat([by_slot, by_kind], dim=1), self.links)
        return Output(logits, self.value(features).squeeze(1), state, extras=self.extras(features))
