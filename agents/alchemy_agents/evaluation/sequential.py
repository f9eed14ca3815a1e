"""Stopping a match as soon as it has shown a difference, or ruled one out."""

import math

import numpy as np

from alchemy_agents.evaluation.results import Result
from alchemy_env.jit.fields import Array

FIRST_LOOK = 16  # deals
_FALSE_ALARM, _MISS = 0.025, 0.05  # in each direction


def verdict_on(result: Result, elo: float, is_last: bool) -> str:
    """A sentence; none while the match should go on."""
    first, *others = result.agents
    rest, played = " and ".join(dict.fromkeys(others)), f"After {len(result.games):,} games"
    match decide(result.points_by_deal() / len(result.agents), len(result.agents), elo):
        case None:
            return f"{played}, a difference of {elo:g} Elo is neither shown nor ruled out." if is_last else ""
        case 0:
            return f"{played}, a difference of {elo:g} Elo between {first} and {rest} is ruled out."
        case sign:
            return f"{played}, {first} is shown to be {'stronger' if sign > 0 else 'weaker'} than {rest}."


def decide(shares: Array, seats: int, elo: float) -> int | None:
    """Wald's test on each deal's share of the points: 1 if stronger, -1 if weaker, 0 if within `elo`, None if open."""
    even = 1 / seats
    spread = np.square(np.append(shares, [0, 1]) - even).mean()  # an imagined loss and win keep luck from making it 0
    apart = 1 / (1 + (seats - 1) * 10 ** (np.array([-elo, elo]) / 400))
    evidence = len(shares) * (apart - even) * (2 * shares.mean() - even - apart) / (2 * spread)
    if evidence.max() >= math.log((1 - _MISS) / _FALSE_ALARM):
        return 1 if evidence.argmax() == 0 else -1
    return 0 if evidence.max() <= math.log(_MISS / (1 - _FALSE_ALARM)) else None


def next_look(deals: int) -> int:
    """How many more deals to play before the next decision."""
    return max(FIRST_LOOK, deals // 8)
