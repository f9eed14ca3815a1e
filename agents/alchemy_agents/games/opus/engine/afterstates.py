"""What the value network reads, and its compiled use.

An afterstate is what one seat has after its move and before its next draw. It is three counts for each card: the copies
in the hand, those on the table, and how scarce the other seats have made it. The network has an input for "at least 1",
"at least 2" and so on of each count.
A score is the log of the discounted win, so a win scores 0 and all else less.
"""

from typing import NamedTuple

import numpy as np

from alchemy_agents.search.nnue import Layers, Scratch, add_inputs, evaluate_change, scratch_for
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


class Evaluator(NamedTuple):
    layers: Layers
    scratch: Scratch
    numbers: Array  # by part, card and count from 0 to LEVELS + 1: its input, or the number that stands for none
    sums: Array  # the first layer's for the loaded afterstate
    other_sums: Array

    @property
    def evaluations(self) -> int:
        """How many afterstates it has scored."""
        return int(self.scratch.rows[-1])


def input_numbers(setups: Array) -> Array:
    """`Evaluator.numbers`. Its largest entry stands for no input, and is also the number of inputs."""
    copies, most = setups["copies"][0], setups["most_needed"][0].astype(int)
    told_apart = np.minimum(copies, most + _SPARE_LEVELS)
    levels = np.stack(
        [told_apart, told_apart * (np.arange(s.MAX_KINDS) < setups["substances"][0]), PLENTY * (copies > 0)]
    )
    counts = np.arange(LEVELS + 2)
    has_input = (counts >= 1) & (counts <= np.minimum(levels, LEVELS)[..., None])
    return np.asarray(np.where(has_input, has_input.cumsum().reshape(has_input.shape) - 1, has_input.sum()), np.int16)


def evaluator_for(layers: Layers, numbers: Array) -> Evaluator:
    sums, other_sums = np.zeros((2, layers.first.shape[1]), np.float32)
    return Evaluator(layers, scratch_for(layers), numbers, sums, other_sums)


@inlined
def input_of(evaluator: Evaluator, part: int, card: int, count: int) -> int:
    return int(evaluator.numbers[np.uint64(part), np.uint64(card), np.uint64(min(count, LEVELS + 1))])


@inlined
def no_input(evaluator: Evaluator) -> int:
    return int(evaluator.numbers[0, 0, 0])


@inlined
def copy(afterstate: Array, out: Array) -> None:
    for part in range(len(afterstate)):
        copy_bytes(out[part], 0, afterstate[part], s.MAX_KINDS)


@jitable
def list_inputs(evaluator: Evaluator, afterstate: Array) -> int:
    """Write the active inputs to `evaluator.scratch.rows`, and return how many there are."""
    count = 0
    for part in range(len(afterstate)):
        cards = above(afterstate[part], 0, s.MAX_KINDS)
        while cards:
            card = largest_member(cards)
            cards ^= 1 << card
            for level in range(1, min(afterstate[part, card], LEVELS) + 1):
                evaluator.scratch.rows[np.uint64(count)] = number = input_of(evaluator, part, card, level)
                count += number != no_input(evaluator)
    return count


@jitable
def load(evaluator: Evaluator, afterstate: Array) -> int:
    """Make this the afterstate that `changed` starts from. Returns what `list_inputs` does."""
    count = list_inputs(evaluator, afterstate)
    add_inputs(evaluator.layers.first, evaluator.scratch, count, evaluator.sums)
    return count


@inlined
def _count(scratch: Scratch) -> None:
    """No input reaches the last entry. One more array in `Evaluator` would slow every call by a fifth."""
    scratch.rows[np.uint64(len(scratch.rows) - 1)] += 1


@inlined
def changed(evaluator: Evaluator, on: int, off: int) -> float:
    """The score of the loaded afterstate, with one input more and one fewer."""
    _count(evaluator.scratch)
    return evaluate_change(evaluator.layers, evaluator.scratch, evaluator.sums, on, off)


@jitable
def score(evaluator: Evaluator, setup: Setup, afterstate: Array) -> float:
    """The loaded afterstate stays as it is."""
    if afterstate[TABLE, setup.goal] > 0:
        return 0.0
    _count(evaluator.scratch)
    add_inputs(evaluator.layers.first, evaluator.scratch, list_inputs(evaluator, afterstate), evaluator.other_sums)
    return evaluate_change(
        evaluator.layers, evaluator.scratch, evaluator.other_sums, no_input(evaluator), no_input(evaluator)
    )


@kernel
def score_alone(evaluator: Evaluator, setups: Array, afterstate: Array) -> float:
    return score(evaluator, setups[0], afterstate)


@inlined
def produce(setup: Setup, afterstate: Array, production: int, times: int) -> None:
    """What a production does to its maker's cards. With `times` of -1, it is taken back."""
    for place in range(setup.table_need_count[production]):
        afterstate[TABLE, setup.table_needs[production, place, 0]] -= times * setup.table_needs[production, place, 1]
    for place in range(setup.hand_need_count[production]):
        card, count = setup.hand_needs[production, place, 0], times * setup.hand_needs[production, place, 1]
        afterstate[HAND, card] -= count
        afterstate[TABLE, card] += count * (card < setup.substances)


@inlined
def lacking(setup: Setup, afterstate: Array, production: int) -> tuple[int, int]:
    """How many hand cards a production lacks, and one of them. One that lacks a table card lacks a whole hand."""
    for place in range(setup.table_need_count[production]):
        if afterstate[TABLE, setup.table_needs[production, place, 0]] < setup.table_needs[production, place, 1]:
            return s.HAND_LIMIT, s.NO_CARD
    missing, which = 0, s.NO_CARD
    for place in range(setup.hand_need_count[production]):
        card = np.int64(setup.hand_needs[production, place, 0])
        short = max(0, setup.hand_needs[production, place, 1] - afterstate[HAND, card])
        missing, which = missing + short, card if short else which  # type: ignore[assignment]
    return missing, which


@jitable
def score_after(evaluator: Evaluator, setup: Setup, afterstate: Array, production: int, added: int) -> float:
    """The score after a production, for which the hand first gets the card `added`, unless that is NO_CARD."""
    afterstate[HAND, added] += added != s.NO_CARD
    produce(setup, afterstate, production, 1)
    result = score(evaluator, setup, afterstate)
    produce(setup, afterstate, production, -1)
    afterstate[HAND, added] -= added != s.NO_CARD
    return result
