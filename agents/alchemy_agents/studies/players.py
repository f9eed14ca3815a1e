"""An agent as a study knows it: what it is called, what shows that it is still the same, and how it travels."""

import pickle
import re
import warnings
from collections.abc import Collection
from contextlib import suppress
from functools import partial

from alchemy_agents.core.identity import FIRST_VERSION, users_parts, version_of, weights_checksum
from alchemy_agents.registry import AgentSpec, make_agent
from alchemy_agents.studies.workers import pack
from alchemy_env import Game, InputError
from alchemy_env.formats.files import content_hash

# A family that ships weights, named without a version, on its own or as the network after a plus.
_BARE = re.compile(r"(?:^|(?<=\+))(?:ppo|engine)(?=$|:)", re.IGNORECASE)
_MOST_VERSIONS = 10


class Player:
    """An agent for the game given. One that is `at_rest`, as a kept file is, is read again for each match."""

    def __init__(self, spec: AgentSpec, game: Game, at_rest: bool = False) -> None:
        agent = make_agent(spec, game)
        self.spec, self.game, self.name, self.talks = spec, game, agent.name, agent.talks
        self.terms, weights, versions = (
            agent.terms(),
            weights_checksum(agent),
            list(map(version_of, users_parts(agent))),
        )
        self.is_plain = not versions and not self.terms  # its name and weights say all
        # No reading of a user's code shows that its globals, files and servers are as they were.
        self.is_provable = None not in versions
        self.is_as_before = set(versions) == {FIRST_VERSION}
        more = content_hash([weights, self.terms, versions]) if self.is_provable else None
        self.identity = weights if self.is_plain else more
        self._agent = None if at_rest else agent

    def packed(self, stays: bool) -> bytes:
        """The agent with its weights, as by `pack`."""
        agent = self._agent or make_agent(self.spec, self.game)
        parts = [part.func if isinstance(part, partial) else part for part in users_parts(agent)]
        modules = [str(getattr(part, "__module__", "")) for part in parts]
        # A game's own package stays behind, since the worker imports it, and compiled rules cannot be sent.
        own = type(self.game).__module__.partition(".")[0]
        try:
            return pack(agent, next((name for name in modules if name.partition(".")[0] not in ("", own)), ""), stays)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"the agent {self.name} cannot be sent to a worker: {error}") from None

    def contradicts(self, identity: str | None, study_format: int) -> bool:
        """Whether it cannot be the player that a study noted. What format 1 noted of users' code proves nothing."""
        is_comparable = self.is_plain or (study_format > 1 and None not in (identity, self.identity))
        return is_comparable and identity != self.identity


def as_noted(spec: AgentSpec, game: Game, noted: Collection[str | None]) -> Player:
    """The player that `spec` means, or the earlier version that a bare name meant when a study `noted` its identity."""
    player = Player(spec, game)
    if isinstance(spec, str) and _BARE.search(spec.strip()) and any(noted) and player.identity not in noted:
        for version in range(_MOST_VERSIONS):
            with suppress(InputError), warnings.catch_warnings(action="ignore"):
                if (earlier := Player(_BARE.sub(rf"\g<0>-v{version}", spec.strip()), game)).identity in noted:
                    return earlier
    return player
