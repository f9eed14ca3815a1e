"""How many threads the numerical libraries get."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from alchemy_agents.core.agent import Agent

# For processes that fill the cores themselves. The libraries read these once, as they load.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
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
