"""What language models were asked in a game, and what they said."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from alchemy_agents.core.history import History, history_of
from alchemy_env import AlchemyEnv

TRANSCRIPT_FORMAT = 2


class Reply(NamedTuple):
    text: str
    problem: str | None = None  # why it is invalid
    reasoning: str = ""  # what the server sent apart from the text
    served: str = ""  # the model that the server said it ran
    tokens_in: int = 0
    tokens_out: int = 0
    tokens_reasoning: int = 0  # a part of `tokens_out`

    @property
    def tokens(self) -> int:
        return self.tokens_in + self.tokens_out

    def with_cost_of(self, other: "Reply") -> "Reply":
        """This reply, with the tokens of a further request that it took."""
        return self._replace(**{name: getattr(self, name) + getattr(other, name) for name in _COUNTS})


_COUNTS = [name for name in Reply._fields if name.startswith("tokens_")]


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
    messages: dict[int, str] = field(default_factory=dict)  # public, by the index of the action that carries each
    rules: dict[int, str] = field(default_factory=dict)  # by seat, as its agent was told them
    exchanges: list[Exchange] = field(default_factory=list)

    def tally(self, seat: int) -> dict[str, Any]:
        """A seat's invalid replies, its tokens, and the models that its server named."""
        replies = [each.reply for each in self.exchanges if each.seat == seat]
        return {
            "invalid": sum(each.problem is not None for each in replies),
            **{name: sum(getattr(each, name) for each in replies) for name in _COUNTS},
            "served": ", ".join(sorted({each.served for each in replies} - {""})),
        }

    def forget_from(self, move: int) -> None:
        self.messages = {index: text for index, text in self.messages.items() if index < move}
        self.exchanges = [each for each in self.exchanges if each.move < move]

    def transcript_line(self, seed: int, agents: Sequence[str]) -> str:
        """All that was asked and answered, as a line of JSON. `seed` and `agents` are those of the game's record."""
        header = {"format": TRANSCRIPT_FORMAT, "seed": seed, "agents": list(agents)}
        rules = [self.rules.get(seat) for seat in range(len(agents))]
        return json.dumps(header | {"rules": rules, "exchanges": [each.as_data() for each in self.exchanges]}) + "\n"


def journal_of(game: History | AlchemyEnv) -> Journal:
    history = game if isinstance(game, History) else history_of(game)
    journal: Journal = history.journal or Journal()
    history.journal = journal
    return journal
