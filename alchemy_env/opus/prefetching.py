"""A hint to the CPU that changes no result.

A batch's states lie in a row, and a step reads too few and too scattered bytes of each for the CPU to foresee them.
"""

from alchemy_env.jit.compiled import inlined
from alchemy_env.jit.memory import prefetch
from alchemy_env.opus import state as s
from alchemy_env.opus.state import Setup, State

_LATER_GAME = 3 * s.STATE_DTYPE.itemsize
_BEFORE_DISCARDS, _BEFORE_HANDS = (s.STATE_DTYPE.fields[name][1] for name in ("discards", "hands"))  # type: ignore[index]


@inlined
def prefetch_a_later_game(state: State, setup: Setup) -> None:
    prefetch(state.discards, _LATER_GAME - _BEFORE_DISCARDS, _BEFORE_HANDS)
    prefetch(state.hands, _LATER_GAME, (setup.players + 1) * s.MAX_KINDS)
    prefetch(state.known, _LATER_GAME, (setup.players + 1) * s.MAX_KINDS)
    prefetch(state.tables, _LATER_GAME, (setup.players + 1) * s.MAX_SUBSTANCES)
    prefetch(state.last_offers, _LATER_GAME, setup.players * s.OFFER_SIZE)
