"""Records as chat-format JSON Lines, for tuning a language model."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Sequence

from alchemy_agents.core.records import Record, distinct
from alchemy_agents.core.storage import replacing
from alchemy_agents.interop.llm import chat_prompt
from alchemy_env import InputError
from alchemy_env.errors import shown, unknown
from alchemy_env.formats.files import FilePath, user_path
from alchemy_env.interop.text import Narrator

FORMS = ("messages", "completion")
Messages = list[dict[str, str]]


def export_chat(
    records: Sequence[Record],
    out: FilePath,
    agent: str | None = None,
    winners: bool = False,
    *,
    form: str = "messages",
    system: bool = True,
    list_moves: bool = True,
) -> int:
    """Write a conversation for each real choice to the new file `out`, none twice, and return their number.

    The prompts are those that `llm:MODEL` gets with the same `system` and `list_moves`. `agent` keeps only that
    agent's moves, and `winners` only those of each game's winner. `form="completion"` writes the keys "prompt",
    "completion" and "deal" in place of "messages".
    """
    if not isinstance(records, list | tuple) or not all(isinstance(record, Record) for record in records):
        raise InputError(f"records must be a list from read_records, not {shown(records)}")
    if form not in FORMS:
        raise InputError(unknown("form", form, FORMS))
    wanted = None if agent is None else _meant(agent, dict.fromkeys(name for each in records for name in each.agents))
    if (path := user_path(out)).exists():
        raise InputError(f"{path} exists; name a new file")
    written: set[bytes] = set()
    deals: dict[int, int] = {}  # numbered, since many readers of JSON round a seed
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        for record in distinct(records):
            seats = [seat for seat, name in enumerate(record.agents) if wanted in (None, name)]
            seats = [seat for seat in seats if not winners or seat in record.winners]
            deal = deals.setdefault(record.seed, len(deals))
            for messages in _conversations(record, seats, system, list_moves):
                if (digest := hashlib.sha256(json.dumps(messages).encode()).digest()) not in written:
                    written.add(digest)
                    split = {"prompt": messages[:-1], "completion": messages[-1:], "deal": deal}
                    line = split if form == "completion" else {"messages": messages}
                    file.write(json.dumps(line, ensure_ascii=False) + "\n")
        if not written:
            raise InputError("these records hold no such moves, so nothing is written")
    return len(written)


def _meant(agent: str, names: Collection[str]) -> str:
    """The agent of exactly this name, or else the only one that it is short for, as "engine" for "engine-v0:1000"."""

    def is_short_for(name: str) -> bool:
        spellings = name, re.sub(r"-v\d+(?=$|[:+ ])", "", name)
        return any(re.match(rf"{re.escape(agent)}($|[:+,])", each) for each in spellings)

    found = [agent] if agent in names else list(filter(is_short_for, names))
    if not found:
        raise InputError(unknown("agent in these records", agent, names))
    if len(found) > 1:
        raise InputError(f"{shown(agent)} may mean {' or '.join(found)}; name one of them")
    return found[0]


def _conversations(record: Record, seats: list[int], system: bool, list_moves: bool) -> Iterator[Messages]:
    narrator = Narrator(record.game, next(record.replay()).positions.states)
    rules = {seat: narrator.rules(seat, list_moves) for seat in seats}
    prompt = None  # that of the reply in the making, which may take several actions
    for action in record.actions if seats else ():
        if prompt is None and narrator.player in seats and len(narrator.legal) > 1:
            prompt = chat_prompt(rules[narrator.player], narrator.observation(None, list_moves), system)
        if prompt is not None and (reply := narrator.reply_for(action)) is not None:
            yield [*prompt, {"role": "assistant", "content": reply}]
        if record.game.moves[action].kind not in narrator.wording.steps:
            prompt = None
        narrator.follow(action)
