"""What the value network reads, and its compiled use.

A holding is three counts for each card: the copies in one seat's hand, those on its table, and how scarce the other
seats have made it. The network has an input for "at least 1", "at least 2" and so on of each count.
A score is the log of the discounted win, so a win scores 0 and all else less.
"""

from typing import NamedTuple

import numpy as np

from alchemy_agents.search.sparse import Layers, Scratch, add_inputs, evaluate_change, scratch_for
from alchemy_env.jit.compiled import inlined, jitable, kernel
from alchemy_env.jit.counts import above, largest_member
from alchemy_env.jit.fields import Array
from alchemy_env.jit.memory import copy_bytes
from alchemy_env.opus import state as s
from alchemy_env.opus.state import Setup

HAND, TABLE, SCARCITY = PARTS = range(3)
SHAPE = len(PARTS), s.MAX_KINDS
PLENTY = 3  # a card is scarce by as many as the copies that other seats leave fall short of this
LEVELS = s.HAND_LIMIT  # the highest count that can have an input
LEAST_GAIN = 0.01  # a change that scores less is within the network's error
_SPARE_LEVELS = 2  # counts are told apart up to this many more than any one recipe takes


class Judge(NamedTuple):
    layers: Layers
    scratch: Scratch
    numbers: Array  # by part, card and count from 0 to LEVELS + 1: its input, or the number that stands for none
    sums: Array  # the first layer's for the loaded holding
    other_sums: Array


def input_numbers(setups: Array) -> Array:
    """`Judge.numbers`. Its largest entry stands for no input, and is also the number of inputs."""
    copies, most = setups["copies"][0], setups["most_needed"][0].astype(int)
    told_apart = np.minimum(copies, most + _SPARE_LEVELS)
    levels = np.stack(
        [told_apart, told_apart * (np.arange(s.MAX_KINDS) < setups["substances"][0]), PLENTY * (copies > 0)]
    )
    counts = np.arange(LEVELS + 2)
    has_input = (counts >= 1) & (counts <= np.minimum(levels, LEVELS)[..., None])
    return np.asarray(np.where(has_input, has_input.cumsum().reshape(has_input.shape) - 1, has_input.sum()), np.int16)


def judge_for(layers: Layers, numbers: Array) -> Judge:
    return Judge(layers, scratch_for(layers), numbers, *np.zeros((2, layers.first.shape[1]), np.float32))


@inlined
def input_of(judge: Judge, part: int, card: int, count: int) -> int:
    return int(judge.numbers[np.uint64(part), np.uint64(card), np.uint64(min(count, LEVELS + 1))])


@inlined
def no_input(judge: Judge) -> int:
    return int(judge.numbers[0, 0, 0])


@inlined
def copy(holding: Array, out: Array) -> None:
    for part in range(len(holding)):
        copy_bytes(out[part], 0, holding[part], s.MAX_KINDS)


@jitable
def list_inputs(judge: Judge, holding: Array) -> int:
    """Write the active inputs to `judge.scratch.rows`, and return how many there are."""
    count = 0
    for part in range(len(holding)):
        cards = above(holding[part], 0, s.MAX_KINDS)
        while cards:
            card = largest_member(cards)
            cards ^= 1 << card
            for level in range(1, min(holding[part, card], LEVELS) + 1):
                judge.scratch.rows[np.uint64(count)] = number = input_of(judge, part, card, level)
                count += number != no_input(judge)
    return count


@jitable
def load(judge: Judge, holding: Array) -> int:
    """Make this the holding that `changed` starts from. Returns what `list_inputs` does."""
    count = list_inputs(judge, holding)
    add_inputs(judge.layers.first, judge.scratch, count, judge.sums)
    return count


@inlined
def changed(judge: Judge, on: int, off: int) -> float:
    """The score of the loaded holding, with one input more and one fewer."""
    return evaluate_change(judge.layers, judge.scratch, judge.sums, on, off)


@jitable
def score(judge: Judge, setup: Setup, holding: Array) -> float:
    """The loaded holding stays as it is."""
    if holding[TABLE, setup.goal] > 0:
        return 0.0
    add_inputs(judge.layers.first, judge.scratch, list_inputs(judge, holding), judge.other_sums)
    return evaluate_change(judge.layers, judge.scratch, judge.other_sums, no_input(judge), no_input(judge))


@kernel
def score_alone(judge: Judge, setups: Array, holding: Array) -> float:
    return score(judge, setups[0], holding)


@inlined
def produce(setup: Setup, holding: Array, production: int, times: int) -> None:
    """What a production does to its maker's cards. With `times` of -1, it is taken back."""
    for place in range(setup.table_need_count[production]):
        holding[TABLE, setup.table_needs[production, place, 0]] -= times * setup.table_needs[production, place, 1]
    for place in range(setup.hand_need_count[production]):
        card, count = setup.hand_needs[production, place, 0], times * setup.hand_needs[production, place, 1]
        holding[HAND, card] -= count
        holding[TABLE, card] += count * (card < setup.substances)


@inlined
def lacking(setup: Setup, holding: Array, production: int) -> tuple[int, int]:
    """How many hand cards a production lacks, and one of them. One that lacks a table card lacks a whole hand."""
    for place in range(setup.table_need_count[production]):
        if holding[TABLE, setup.table_needs[production, place, 0]] < setup.table_needs[production, place, 1]:
            return s.HAND_LIMIT, s.NO_CARD
    missing, which = 0, s.NO_CARD
    for place in range(setup.hand_need_count[production]):
        card = np.int64(setup.hand_needs[production, place, 0])
        short = max(0, setup.hand_needs[production, place, 1] - holding[HAND, card])
        missing, which = missing + short, card if short else which  # type: ignore[assignment]
    return missing, which


@jitable
def score_after(judge: Judge, setup: Setup, holding: Array, production: int, added: int) -> float:
    """The score after a production, for which the hand first gets the card `added`, unless that is NO_CARD."""
    holding[HAND, added] += added != s.NO_CARD
    produce(setup, holding, production, 1)
    result = score(judge, setup, holding)
    produce(setup, holding, production, -1)
    holding[HAND, added] -= added != s.NO_CARD
    return result
