"""What a saved game has beyond its record: fast-forwards, what the person aims at, and a model's replies."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import NonNegativeInt, StrictInt, StrictStr

from alchemy_agents.core.records import transcript_path
from alchemy_agents.core.storage import read_json, write_json
from alchemy_agents.formats.bookmarks import BOOKMARKS_FORMAT, upgrade
from alchemy_agents.interop.journal import TRANSCRIPT_FORMAT, Exchange, Journal, Reply
from alchemy_app.guides.base import Aim
from alchemy_env import InputError
from alchemy_env.formats.files import Table, parse


class Bookmarks(NamedTuple):
    seed: int  # of their game, in case another has since been saved under its name
    skips: Sequence[tuple[int, int]] = ()
    aim: Aim = Aim()
    spent: Sequence[tuple[int, Aim]] = ()  # a move's index and what it took from the aim, which an undo gives back


class _File(Table):
    format: StrictInt
    seed: StrictInt
    skips: list[tuple[NonNegativeInt, NonNegativeInt]]
    target: StrictStr | None
    keep: tuple[StrictStr, ...]
    spent: list[tuple[NonNegativeInt, tuple[StrictStr | None, tuple[StrictStr, ...]]]]


def bookmarks_path(record: Path) -> Path:
    return record.with_name(f"{record.name.removesuffix('.jsonl')}.bookmarks.json")


def write_bookmarks(record: Path, marks: Bookmarks) -> None:
    """A game that has none needs no file."""
    if marks.skips or marks.spent or marks.aim != Aim():
        header = {"format": BOOKMARKS_FORMAT, "seed": marks.seed}
        write_json(bookmarks_path(record), header | {"skips": marks.skips, "spent": marks.spent} | marks.aim._asdict())
    else:
        bookmarks_path(record).unlink(missing_ok=True)


def read_bookmarks(record: Path, seed: int) -> Bookmarks:
    if not (path := bookmarks_path(record)).exists():
        return Bookmarks(seed)
    stored = parse(_File, upgrade(read_json(path, BOOKMARKS_FORMAT)), path)
    if stored.seed != seed:
        return Bookmarks(seed)
    return Bookmarks(seed, stored.skips, Aim(stored.target, stored.keep), [(at, Aim(*aim)) for at, aim in stored.spent])


def read_transcript(record: Path, seed: int, journal: Journal) -> None:
    """Add a saved game's transcript to its journal, so that the next save does not drop it."""
    path = transcript_path(record)
    if not path.exists() or (stored := read_json(path, TRANSCRIPT_FORMAT)).get("seed") != seed:
        return
    try:
        journal.rules |= {seat: rules for seat, rules in enumerate(stored["rules"]) if rules is not None}
        for each in stored["exchanges"]:
            reply = Reply(each["reply"], **{key: each[key] for key in Reply._fields if key in each})
            journal.exchanges.append(Exchange(int(each["move"]), each["seat"], each["observation"], reply))
    except (LookupError, TypeError, ValueError):
        raise InputError(f"{path} is damaged; move it away to go on with the game") from None
