"""What a game's position does not hold: how it came about, and what was said in it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from alchemy_agents.core.user_code import AgentError
from alchemy_env import AlchemyEnv
from alchemy_env.jit.fields import Array, copy_records

TRANSCRIPT_FORMAT = 2
# In place of an action, from an agent that `talks`: its seat gives the game up.
FORFEIT = -2


class ForfeitError(AgentError):
    """An agent gave its game up, where only an action could be returned."""


class OutageError(AgentError):
    """The service behind an agent did not answer. That is nobody's loss, and the game can go on later."""


class TokenCapError(OutageError):
    """An agent has used the tokens that it was allowed. With a higher cap, the match goes on."""


class Reply(NamedTuple):
    text: str
    problem: str | None = None  # why it is invalid
    reasoning: str = ""  # what the server sent apart from the text
    served: str = ""  # the model that the server said it ran
    tokens_in: int = 0
    tokens_out: int = 0
    tokens_reasoning: int = 0  # a part of `tokens_out`


class Exchange(NamedTuple):
    move: int  # how many actions had been played
    seat: int
    observation: str
    reply: Reply

    def as_data(self) -> dict[str, Any]:
        details = self.reply._asdict()
        return self._asdict() | {"reply": details.pop("text")} | details


@dataclass
class Journal:
    """One game so far, shared by its agents. Whoever runs the game adds the actions, and agents add the rest."""

    start: Array  # the first position, as a length-1 array of states
    actions: list[int] = field(default_factory=list)
    messages: dict[int, str] = field(default_factory=dict)  # public, by the index of the action that carries each
    rules: dict[int, str] = field(default_factory=dict)  # by seat, as its agent was told them
    exchanges: list[Exchange] = field(default_factory=list)
    notes: dict[str, Any] = field(default_factory=dict)  # what agents have worked out from the actions

    def tally(self, seat: int) -> dict[str, Any]:
        """A seat's invalid replies, its tokens, and the models that its server named."""
        replies = [each.reply for each in self.exchanges if each.seat == seat]
        return {
            "invalid": sum(each.problem is not None for each in replies),
            "tokens_in": sum(each.tokens_in for each in replies),
            "tokens_out": sum(each.tokens_out for each in replies),
            "tokens_reasoning": sum(each.tokens_reasoning for each in replies),
            "served": ", ".join(sorted({each.served for each in replies} - {""})),
        }

    def catch_up(self, actions: Sequence[int]) -> None:
        """Take these as the game's actions. What was said with moves that were taken back is forgotten."""
        pairs = zip(self.actions, actions, strict=False)
        shared = next((index for index, (old, new) in enumerate(pairs) if old != new), len(actions))
        if shared < len(self.actions):
            self.messages = {move: text for move, text in self.messages.items() if move < shared}
            self.exchanges = [each for each in self.exchanges if each.move < shared]
            self.notes = {}
        self.actions = list(actions)

    def transcript_line(self, seed: int, agents: Sequence[str]) -> str:
        """All that was asked and answered, as a line of JSON. `seed` and `agents` are those of the game's record."""
        header = {"format": TRANSCRIPT_FORMAT, "seed": seed, "agents": list(agents)}
        rules = [self.rules.get(seat) for seat in range(len(agents))]
        return json.dumps(header | {"rules": rules, "exchanges": [each.as_data() for each in self.exchanges]}) + "\n"


def transcript_path(record: Path) -> Path:
    """games.jsonl has its transcripts in games.transcript.jsonl, line for line."""
    return record.with_name(f"{record.name.removesuffix('.jsonl')}.transcript.jsonl")


_journals: WeakKeyDictionary[AlchemyEnv, Journal] = WeakKeyDictionary()


def journal_of(env: AlchemyEnv) -> Journal:
    """The journal of the game in `env`, up to date. It outlasts an undo, which resets to the same deal."""
    start, journal = env._start, _journals.get(env)
    if start is None:
        raise RuntimeError("call reset() first")
    if journal is None or journal.start.tobytes() != start.tobytes():
        journal = _journals[env] = Journal(copy_records(start))
    journal.catch_up(env.actions)
    return journal
