"""The play that is written into the per-card network, and not learnt.

It is a way round a blocked card, refusals, a bonus for accepting, and a limit on blocking.
"""

from typing import Any

import numpy as np

from alchemy_agents.games.opus.assisted import layout as i
from alchemy_agents.games.opus.assisted.plans import SCARCE_COPIES, Memo, Places, find_plan, size_at
from alchemy_env.jit.compiled import inlined, jitable
from alchemy_env.jit.fields import Array
from alchemy_env.opus import state as s
from alchemy_env.opus.state import Setup

_SHARE_USED = 2  # in the clock
_PACE = 0.6  # what a production usually takes, in draws of half a deck
_SUSPICION, _SUSPICION_A_STEP = 1.0, 0.3
# Blocked opponents keep their substances on their tables. With more than this, too few are left for the blocker.
_MOST_BLOCKED_OPPONENTS = 4


@inlined
def may_block(opponent_share: Any) -> Any:
    """From the input `OPPONENT_SHARE`, as a number or a tensor."""
    return opponent_share >= i.ONE // _MOST_BLOCKED_OPPONENTS


@inlined
def refuses(gain: int, given: int, asked: int) -> bool:
    """Training sees few bundles. So one that lengthens my plan, or takes more than it brings in vain, is refused."""
    return gain < 0 or (gain == 0 and asked > given)


@inlined
def accepting_bonus(offer_gain: Any) -> Any:
    """Added to the logit of accepting. The input is unscaled, so one step saved outweighs all that is learnt."""
    return offer_gain


@jitable
def way_round(blanks: Array, setup: Setup, memo: Memo, plans: Array, shortest: int, seen: Array, at: Places) -> int:
    """The plan to follow: the shortest, or a way round a card that seems to be blocked.

    An observation holds no history, so there are two signs: no copy has been discarded although the draw pile runs low,
    and the table is behind the usual pace. The longer the way round, the stronger they must be.
    """
    plan, pile, discarded = plans[shortest], size_at(seen, at.draw_pile_size), 0
    for card in range(setup.kinds):
        discarded += seen[at.discard_pile + card]
    for card in range(setup.substances):
        memo.trial[card] = 0
    made = plans[find_plan(blanks, setup, memo, plans, memo.trial, s.NO_CARD)].distance - plan.distance
    rounds = seen[at.clock + _SHARE_USED] / 100 * setup.max_turns / setup.players
    overdue = max(0.0, 2 * rounds / setup.deck_size - _PACE * made - 1)
    for card in range(setup.substances, setup.kinds):
        awaited = plan.first_depth[card] == 0 and plan.uses[card] > 0 and not plan.is_vital[card]
        if awaited and setup.copies[card] <= SCARCE_COPIES and seen[at.hand + card] + seen[at.discard_pile + card] == 0:
            suspicion = overdue + setup.copies[card] * np.log((1 + pile + discarded) / (1 + pile))
            other = find_plan(blanks, setup, memo, plans, plan.table, card)
            longer = plans[other].distance - plan.distance
            if plans[other].uses[card] == 0 and suspicion > _SUSPICION + _SUSPICION_A_STEP * longer:
                return other
    return shortest
