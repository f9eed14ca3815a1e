"""The compiled evaluator of the per-card network, for play. A test holds it equal to the torch layers, which train.

`ppo-v1` draws its actions, so it plays as it did only with this very rounding. Torch also takes fifteen times as long
for one row, and a game of Opus has thousands of decisions.
"""

from typing import NamedTuple

import numpy as np

from alchemy_agents.games.opus.assisted import layout as i
from alchemy_agents.games.opus.assisted.scripted import accepting_bonus, may_block
from alchemy_agents.search.nnue import Scratch, dense
from alchemy_env.jit.compiled import inlined, jitable, kernel
from alchemy_env.jit.fields import Array

_PRODUCTIONS_AT, _TABLE_AT = i.CARDS * i.CARD_SIZE, i.ROW_SIZE - i.TABLE_SIZE
_UNIT = np.float32(1 / i.ONE)
_TABLE_INPUTS = i.TABLE_SIZE - i.HAND_SIZE


class Tables(NamedTuple):
    """The layers, each as `nnue.table_of` lays it out."""

    read_card: Array
    context: Array
    reread_card: Array
    card_scores: Array
    table_scores: Array
    production_score: Array
    values: Array


class Ids(NamedTuple):
    """The first action id of each kind, or -1 if the game has none."""

    produce: int
    discard: int
    end_turn: int
    accept: int
    decline: int
    offer: int
    give_hand: int
    ask_hand: int
    propose: int
    withdraw: int


class Work(NamedTuple):
    kept: Array  # by card
    each: Array  # cards × units, after the first layer
    scores: Array  # cards × roles
    latent: Array
    spare: Array
    whole: Array


def work_for(size: int) -> Work:
    return Work(
        np.zeros(i.CARDS, np.bool_), *np.zeros((2, i.CARDS, size), np.float32), *np.zeros((3, size), np.float32)
    )


def fits(rows: Array, ids: Ids, kinds: int) -> bool:
    """Whether `infer`, which checks no index, stays inside its arrays."""
    return (
        rows.shape[1:] == (i.ROW_SIZE + i.RANKS,)
        and rows[:, : _PRODUCTIONS_AT : i.CARD_SIZE].max(initial=0) < kinds
        and rows[:, _PRODUCTIONS_AT : _TABLE_AT : i.PRODUCTION_SIZE].max(initial=0) < ids.discard
    )


@inlined
def _relu(units: Array, count: int) -> None:
    for unit in range(count):
        units[unit] = (units[unit] + abs(units[unit])) * np.float32(0.5)  # unlike max, this keeps a NaN


@jitable
def _habit_card(row: Array, scores: Array) -> int:
    card, best = -1, scores[i.NOTHING] + scores[i.NOTHING_IN_A_CROWD] * (row[i.CROWD] > 0)
    for rank in range(i.RANKS):
        if row[i.ROW_SIZE + rank] >= 0 and scores[rank] > best:
            card, best = row[i.ROW_SIZE + rank], scores[rank]
    return card


@jitable
def _read_cards(tables: Tables, width: int, row: Array, habits: Array, scratch: Scratch, work: Work) -> None:
    """Fill `kept` and `each`, and the trunk's inputs in `latent`."""
    blocked, reserved = _habit_card(row, habits), _habit_card(row, habits[i.HABITS // 2 :])
    blocks = may_block(row[_TABLE_AT + i.OPPONENT_SHARE])
    for unit in range(i.SUMS * width):
        work.latent[unit] = 0
    for slot in range(i.CARDS):
        card, each = row[slot * i.CARD_SIZE :], work.each[slot]
        work.kept[slot] = (blocks and card[i.CARD_ID] == blocked and card[i.OPPONENT_USES] > 0) or (
            card[i.CARD_ID] == reserved and card[i.OWN_USES] > 0 and card[i.HELD] == i.ONE
        )
        for entry in range(i.CARD_SIZE):
            work.spare[entry] = card[entry] * _UNIT
        work.spare[i.CARD_ID] = work.kept[slot]
        dense(tables.read_card, scratch, work.spare, i.CARD_SIZE, each)
        _relu(each, width)
        for kind in range(i.SUMS):
            if card[i.HELD + kind]:
                weight, sums = card[i.HELD + kind] * _UNIT * np.float32(i.SUM_SCALES[kind]), work.latent[kind * width :]
                for unit in range(width):
                    sums[unit] += weight * each[unit]
    for entry in range(_TABLE_INPUTS):
        work.latent[i.SUMS * width + entry] = row[_TABLE_AT + i.HAND_SIZE + entry] * _UNIT


@jitable
def _score_cards(tables: Tables, width: int, units: int, scratch: Scratch, work: Work) -> None:
    dense(tables.context, scratch, work.latent, units, work.whole)
    for slot in range(i.CARDS):
        dense(tables.reread_card, scratch, work.each[slot], width, work.spare)
        for unit in range(width):
            work.spare[unit] += work.whole[unit]
        _relu(work.spare, width)
        dense(tables.card_scores, scratch, work.spare, width, work.scores[slot])
        for role in range(len(i.CARD_ROLES)):
            work.scores[slot, role] *= i.CARD_GAIN


@jitable
def _place_offers(row: Array, ids: Ids, kinds: int, work: Work, logits: Array) -> None:
    count, most, total, stage = 0, -np.inf, 0.0, row[_TABLE_AT + i.OFFER_STAGE]
    while count < i.CARDS and row[count * i.CARD_SIZE] >= 0:
        most, count = max(most, work.scores[count, i.ASK]), count + 1
    for slot in range(count):
        total += np.exp(work.scores[slot, i.ASK] - most)
    norm = most + np.log(total)
    for slot in range(count):
        card = row[slot * i.CARD_SIZE]
        give = i.NEVER if work.kept[slot] else work.scores[slot, i.GIVE] + work.whole[i.OFFER]
        if ids.offer >= 0:
            for other in range(count):
                logits[ids.offer + card * kinds + row[other * i.CARD_SIZE]] = give + work.scores[other, i.ASK] - norm
        elif stage == i.NO_OFFER:
            logits[ids.give_hand + card] = give
        elif stage == i.GIVEN:
            logits[ids.ask_hand + card] = work.scores[slot, i.ASK] - norm
    if ids.offer < 0:
        logits[ids.propose], logits[ids.withdraw] = i.NEVER * (stage != i.COMPLETE), i.LAST_RESORT


@jitable
def _place_others(tables: Tables, row: Array, ids: Ids, scratch: Scratch, work: Work, logits: Array) -> None:
    accept = work.whole[i.ACCEPT] + accepting_bonus(row[_TABLE_AT + i.OFFER_GAIN])
    refused = row[_TABLE_AT + i.IS_REFUSED] > 0
    for slot in range(i.CARDS):
        card, scores = row[slot * i.CARD_SIZE :], work.scores[slot]
        accept += (scores[i.GET] * card[i.COMING] + scores[i.LOSE] * card[i.GOING]) * _UNIT
        refused |= work.kept[slot] and card[i.GOING] > 0
        if card[i.CARD_ID] >= 0:
            logits[ids.discard + card[i.CARD_ID]] = i.LAST_RESORT if work.kept[slot] else scores[i.DISCARD]
    logits[ids.accept], logits[ids.decline] = i.NEVER if refused else accept, 0
    logits[ids.end_turn] = work.whole[i.END_TURN]
    for slot in range(i.PRODUCTIONS):
        entry = row[_PRODUCTIONS_AT + slot * i.PRODUCTION_SIZE :]
        if entry[i.ACTION_ID] >= 0:
            for place in range(1, i.PRODUCTION_SIZE):
                work.spare[place - 1] = entry[place] * _UNIT
            dense(tables.production_score, scratch, work.spare, i.PRODUCTION_SIZE - 1, work.spare)
            logits[ids.produce + entry[i.ACTION_ID]] = i.PRODUCTION_GAIN * work.spare[0] + work.whole[i.PRODUCE]


@kernel
def infer(
    tables: Tables,
    trunk: tuple[Array, ...],
    ids: Ids,
    kinds: int,
    rows: Array,
    habits: Array,
    scratch: Scratch,
    work: Work,
    logits: Array,
    values: Array,
) -> None:
    """`habits` has a row for each of `rows`, or one for all. `logits` must come filled with `NEVER`."""
    width = len(tables.reread_card) - 1
    for index in range(len(rows)):
        row = rows[index]
        _read_cards(tables, width, row, habits[index % len(habits)], scratch, work)
        for layer in trunk:
            dense(layer, scratch, work.latent, len(layer) - 1, work.latent)
            _relu(work.latent, layer.shape[1])
        units = len(tables.context) - 1
        _score_cards(tables, width, units, scratch, work)
        dense(tables.values, scratch, work.latent, units, work.whole)
        values[index, 0], values[index, 1] = work.whole[0], work.whole[1]
        dense(tables.table_scores, scratch, work.latent, units, work.whole)
        _place_others(tables, row, ids, scratch, work, logits[index])
        _place_offers(row, ids, kinds, work, logits[index])
