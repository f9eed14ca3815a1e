"""Records as chat-format JSON Lines, for tuning a language model."""

import json
from collections.abc import Iterator, Sequence

from alchemy_agents.core.records import Record
from alchemy_agents.core.storage import replacing
from alchemy_agents.interop.llm import chat_prompt
from alchemy_env import InputError
from alchemy_env.errors import shown, unknown
from alchemy_env.formats.files import FilePath, user_path
from alchemy_env.interop.text import Narrator


def export_chat(records: Sequence[Record], out: FilePath, agent: str | None = None, winners: bool = False) -> int:
    """Write a conversation for each real choice to the new file `out`, and return their number.

    The prompts are those that `llm:MODEL` gets. `agent` keeps only that agent's moves, and `winners` only those
    of each game's winner.
    """
    if not isinstance(records, list | tuple) or not all(isinstance(record, Record) for record in records):
        raise InputError(f"records must be a list from read_records, not {shown(records)}")
    names = dict.fromkeys(name for record in records for name in record.agents)
    # "engine" also means "engine-v0:1000", as it does on the command line.
    wanted = [name for name in names if agent in (None, name, name.split(":")[0], name.split("-v")[0])]
    if agent is not None and not wanted:
        raise InputError(unknown("agent in these records", agent, names))
    if (path := user_path(out)).exists():
        raise InputError(f"{path} exists; name a new file")
    count = 0
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        for record in records:
            seats = [seat for seat, name in enumerate(record.agents) if name in wanted]
            for messages in _conversations(record, [seat for seat in seats if not winners or seat == record.winner]):
                file.write(json.dumps({"messages": messages}, ensure_ascii=False) + "\n")
                count += 1
        if not count:
            raise InputError("these records hold no such moves, so nothing is written")
    return count


def _conversations(record: Record, seats: list[int]) -> Iterator[list[dict[str, str]]]:
    narrator = Narrator(record.game, next(record.replay()).positions.states)
    rules = {seat: narrator.rules(seat) for seat in seats}
    prompt = None  # that of the reply in the making, which may take several actions
    for action in record.actions if seats else ():
        if prompt is None and narrator.player in seats and len(narrator.legal) > 1:
            prompt = chat_prompt(rules[narrator.player], narrator.observation())
        if prompt is not None and (reply := narrator.reply_for(action)) is not None:
            yield [*prompt, {"role": "assistant", "content": reply}]
        if record.game.moves[action].kind not in narrator.wording.steps:
            prompt = None
        narrator.follow(action)
