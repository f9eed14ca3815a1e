"""How many threads torch gets while agents play."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from alchemy_agents.core.agent import Agent

_SMALL = 2_000_000  # weights


@contextmanager
def threads_for(agents: Sequence[Agent]) -> Iterator[None]:
    """One, if all their networks are small: further threads then mostly wait, and for long if a core is busy."""
    torch = sys.modules.get("torch")  # it takes seconds to import, and without it nobody has a network
    before = 1 if torch is None else torch.get_num_threads()
    sizes = [sum(each.numel() for each in (agent.weights() or {}).values()) for agent in agents if before > 1]
    if torch is None or not 0 < max(sizes, default=0) <= _SMALL:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
