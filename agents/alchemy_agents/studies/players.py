"""An agent as a study knows it: what it is called, what shows that it is still the same, and how it travels.

Our agents are known by their names and weights, and a user's network by the outputs stored with its weights. Other
code is taken at its word if it has a `version`. Without one its matches are played afresh. Runs cost too much for
that, so a study of runs stores what the code did at first, and the code must repeat it.
"""

import inspect
import pickle
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from alchemy_agents.analysis.sampling import play_games
from alchemy_agents.core.agent import Agent
from alchemy_agents.core.identity import module_of, users_parts, version_of, weights_checksum
from alchemy_agents.core.provenance import innermost
from alchemy_agents.registry import AgentSpec, make_agent
from alchemy_agents.studies.workers import pack
from alchemy_env import Game, InputError
from alchemy_env.formats.files import content_hash

_SAMPLE_GAMES = 32


class Player:
    """An agent for the game given. One that is `at_rest`, as a kept file is, is read again for each match."""

    def __init__(self, spec: AgentSpec, game: Game, at_rest: bool = False) -> None:
        agent = make_agent(spec, game)
        self.spec, self.game, self.name = spec, game, agent.name
        self.talks, self.terms = agent.talks, agent.terms()
        # A network that the user holds may have been changed since it was loaded.
        actors = [] if isinstance(spec, Agent) else [each.actor for each in innermost(agent)]
        verified = {id(actor.network): actor.verified_by for actor in actors if actor is not None}
        parts = users_parts(agent)
        versions = [version_of(part) or verified.get(id(part)) for part in parts]
        self.code = [part for part in parts if not hasattr(part, "state_dict")]  # what no checksum tells apart
        weights = weights_checksum(agent)
        self.is_plain = not versions and not self.terms  # its name and weights say all
        # No reading of a user's code shows that its globals, files and servers are as they were.
        self.is_provable = None not in versions
        more = content_hash([weights, self.terms, versions]) if self.is_provable else None
        self.identity = weights if self.is_plain else more
        self._agent = None if at_rest else agent

    @cached_property
    def is_live(self) -> bool:
        """Whether it plays in this process, uncopied. It must if it holds a lock or a connection."""
        try:
            return not (self.is_plain or self.packed(stays=False))
        except InputError:
            return True

    def identify_by_play(self) -> None:
        """Let the moves of some seeded games stand in for a version that is missing."""
        if self.is_provable:
            return
        seated = [self.spec, *["random"] * (self.game.num_players - 1)]
        records = play_games(self.game, seated, 1 if self.talks else _SAMPLE_GAMES)
        self.identity = f"sample {content_hash([list(record.actions) for record in records])}"

    def note(self) -> dict[str, Any]:
        """What a study stores about it."""
        return {"name": self.name, "identity": self.identity}

    def contradicts(self, note: Mapping[str, Any]) -> bool:
        """Whether it cannot be the player that a study noted."""
        noted = note.get("identity")
        if self.is_plain:
            return bool(note.get("weights", noted) != self.identity)
        return None not in (noted, self.identity) and noted != self.identity

    def is_twin_of(self, other: "Player") -> bool:
        return self is other or (self.is_provable and self.note() == other.note())

    def packed(self, stays: bool) -> bytes:
        """The agent with its weights, as by `pack`."""
        agent = self._agent or make_agent(self.spec, self.game)
        modules = map(module_of, users_parts(agent))
        # A game's own package stays behind, since the worker imports it, and compiled rules cannot be sent.
        own = type(self.game).__module__.partition(".")[0]
        try:
            return pack(agent, next((name for name in modules if name.partition(".")[0] != own), ""), stays)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"the agent {self.name} cannot be sent to a worker: {error}") from None


def players_of(agents: Sequence[AgentSpec], game: Game) -> list[Player]:
    """One for each agent, however often it is given. A name and a version that two of them share prove nothing."""
    keys = [spec if isinstance(spec, str) else id(spec) for spec in agents]
    made = {key: Player(spec, game) for key, spec in dict(zip(keys, agents, strict=True)).items()}
    players = list(made.values())
    for player in [one for one in players if any(one.is_twin_of(each) and one.code != each.code for each in players)]:
        player.is_provable, player.identity = False, None
    return [made[key] for key in keys]


def code_identity(code: Any) -> str:
    """Of a user's network, learner or function. Without a version, a run's first update is checked as well."""
    try:
        return version_of(code) or f"sample {content_hash(inspect.getsource(code))}"
    except (OSError, TypeError):  # typed at a prompt
        return "sample None"
