"""A cap on a model's tokens that holds for a whole command, over its seats, matches and worker processes."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from alchemy_agents.core.agent import OutageError
from alchemy_agents.core.command import command_folder
from alchemy_agents.interop.completions import ServerError
from alchemy_agents.interop.journal import Reply

_first_request = threading.Lock()


class TokenCapError(OutageError):
    """A model has used the tokens that it was allowed. With a higher cap, the command goes on."""


@dataclass
class TokenCap:
    """All agents with the same `account` add to one file of counts. Appending needs no lock between processes."""

    who: str  # the agent, for messages
    account: str
    limit: int
    latest: int = 0  # the cost of the latest request

    def spend(self, send: Callable[[], Reply], guess: int) -> Reply:
        """Make one request, unless the cap is reached. `guess` is its cost, if nothing better is known."""
        with _first_request:  # until a cost is known, concurrent requests could overshoot by any amount
            if not self.latest:
                return self._charged(send, guess)
        return self._charged(send, self.latest)

    def _charged(self, send: Callable[[], Reply], expected: int) -> Reply:
        # Charged in advance, so that other threads and processes count the requests that are still open.
        if (used := self.add(expected) - expected) >= self.limit:
            self.add(-expected)
            raise TokenCapError(f"{self.who} has used {used:,} tokens; raise token_cap={self.limit} to go on")
        try:
            reply = send()
        except ServerError as error:
            self.add((error.cost.tokens or expected * error.may_be_billed) - expected)
            raise
        if not reply.tokens and reply.problem is None:
            raise TokenCapError(f"the server of {self.who} does not count tokens, so token_cap cannot be kept")
        self.latest = reply.tokens or self.latest
        self.add((reply.tokens or expected) - expected)
        return reply

    def add(self, tokens: int) -> int:
        """Charge the account, and return its total."""
        file = command_folder() / self.account
        with file.open("ab", buffering=0) as counts:
            counts.write(np.int64(tokens).tobytes())
            end = counts.tell()
        return int(np.fromfile(file, np.int64, end // 8).sum())
