"""What an agent cost, what help it had and whom it met, through everything that it was made from."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from alchemy_agents.core.agent import Agent
from alchemy_agents.core.identity import as_bytes
from alchemy_agents.core.kit import kit_for
from alchemy_env import Game, InputError

TRACKS = PLAIN, ASSISTED = "plain", "assisted"
GROUPS = MODEL_FREE, SIMULATOR, _ = "model-free", "simulator", ASSISTED  # within which the benchmark ranks
# The `trained_for` of agents that learnt nothing.
UNTRAINED = {"track": PLAIN, "positions": 0, "uses_simulator": False, "saw_hidden": False}
SCRIPTED = UNTRAINED | {"track": ASSISTED}


@dataclass(frozen=True)
class Provenance:
    """None means unknown. `a | b` is the provenance of something that is made from both."""

    assisted: bool | None = False
    uses_simulator: bool | None = False
    saw_hidden: bool | None = False  # its training read what its seat cannot see
    # Positions by the weights that they went into, so that an ancestor counts once however often it is inherited.
    costs: Mapping[str, int] | None = field(default_factory=dict)
    met: frozenset[str] = frozenset()  # the agents that it is, descends from or trained against, by `fingerprint`

    @classmethod
    def read(cls, record: Mapping[str, Any], owner: str = "") -> "Provenance":
        """From the `trained_for` of weights whose fingerprint is `owner`. Without "met", opponents go by name."""
        costs = None
        model_free_steps = record.get("steps") if record.get("uses_simulator") is False else None
        if (positions := record.get("positions", model_free_steps)) is not None:
            # Each step is a position. Weights that were saved again unchanged are their own ancestor, so costs add up.
            positions, inherited = positions and max(positions, record.get("steps") or 0), record.get("inherited", {})
            costs = Counter(inherited) + Counter({owner: max(0, positions - sum(inherited.values()))})
        return cls(
            None if record.get("track") is None else record["track"] != PLAIN,
            record.get("uses_simulator"),
            record.get("saw_hidden"),
            costs,
            frozenset(record.get("met", record.get("opponents", ()))),
        )

    def record(self, positions: int | None = 0) -> dict[str, Any]:
        """What to store in `trained_for`, for weights that took so many `positions` of their own."""
        return {
            "track": self.track,
            "uses_simulator": self.uses_simulator,
            "saw_hidden": self.saw_hidden,
            "positions": None if self.positions is None or positions is None else self.positions + positions,
            "inherited": dict(self.costs or {}),
            "met": sorted(self.met),
        }

    @property
    def track(self) -> str:
        """Only what is known to have had no help is plain."""
        return PLAIN if self.assisted is False else ASSISTED

    @property
    def positions(self) -> int | None:
        return None if self.costs is None else sum(self.costs.values())

    def has_met_test_opponent(self, game: Game) -> bool:
        """Whether it is one of the benchmark's, plays through one, or was made from one."""
        with suppress(InputError):  # a game without a kit
            return not self.met.isdisjoint(kit_for(game).test_opponents)
        return False

    def __or__(self, other: "Provenance") -> "Provenance":
        return Provenance(
            _either(self.assisted, other.assisted),
            _either(self.uses_simulator, other.uses_simulator),
            _either(self.saw_hidden, other.saw_hidden),
            None if self.costs is None or other.costs is None else Counter(self.costs) | Counter(other.costs),
            self.met | other.met,
        )


def _either(first: bool | None, second: bool | None) -> bool | None:
    if first or second:
        return True
    return None if first is None or second is None else False


def group_of(track: str, uses_simulator: bool | None) -> str:
    """Only what is known to have used no simulator is model-free."""
    return ASSISTED if track != PLAIN else MODEL_FREE if uses_simulator is False else SIMULATOR


def for_training(agent: Agent) -> Agent:
    """`agent`, unless a test opponent of the benchmark is in it. Whatever trains takes its agents through this."""
    if provenance_of(agent).has_met_test_opponent(agent.game):
        raise InputError(
            f"{agent.name} is a test opponent of the benchmark, or is made from one, so training cannot use it; "
            "the opponents of the validation split are free to use"
        )
    return agent


def provenance_of(agent: Agent) -> Provenance:
    """A wrapper has that of the agents inside it, and whatever help and costs its own `trained_for` adds."""
    if agent.wrapped:
        return _added_by(agent) | inherited_from(agent.wrapped)
    owner = fingerprint(agent)
    return Provenance.read(agent.trained_for, owner) | Provenance(met=frozenset([owner]))


def _added_by(wrapper: Agent) -> Provenance:
    return Provenance.read({**UNTRAINED, **wrapper.trained_for}, wrapper.name)


def inherited_from(sources: Iterable[Agent] = (), opponents: Iterable[Agent] = ()) -> Provenance:
    """What a run owes to `sources`, which are its starting weights and its teachers, and to its opponents."""
    found = Provenance()
    for source in sources:
        found |= provenance_of(source)
    for opponent in opponents:
        found |= _owed_to_opponent(opponent)
    return found


def _owed_to_opponent(agent: Agent) -> Provenance:
    """Built-in opponents are free to all. One that the user trained is part of the user's method."""
    if agent.wrapped:
        return Provenance(costs=_added_by(agent).costs) | inherited_from(opponents=agent.wrapped)
    met = Provenance(met=frozenset([fingerprint(agent)]))
    if agent.is_built_in:
        return met
    if not agent.trained_for:  # a script is no help as an opponent, but code may hide a network of any cost
        return replace(met, costs=None)
    return provenance_of(agent)


def innermost(agent: Agent) -> list[Agent]:
    """The agents that are left when every wrapper is taken off."""
    return [each for inner in agent.wrapped for each in innermost(inner)] or [agent]


def fingerprint(agent: Agent) -> str:
    """The same for the same weights, whatever they are called. An agent without any goes by its name, less a depth."""
    if (tensors := agent.weights()) is None:
        family, _, setting = agent.name.partition(":")
        return family if setting.isdecimal() else agent.name
    digests = sorted(hashlib.sha256(as_bytes(tensor)).digest() for tensor in tensors.values())
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16]
