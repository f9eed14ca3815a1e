"""What a saved game has beyond its record: which moves were fast-forwarded, and what the person aims at."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import NonNegativeInt, StrictInt, StrictStr

from alchemy_agents.core.storage import read_json, write_json
from alchemy_app.guides.base import Aim
from alchemy_env.formats.files import Table, parse

BOOKMARKS_FORMAT = 1


class Bookmarks(NamedTuple):
    seed: int  # of their game, in case another has since been saved under its name
    skips: Sequence[tuple[int, int]] = ()
    aim: Aim = Aim()


class _File(Table):
    format: StrictInt
    seed: StrictInt
    skips: list[tuple[NonNegativeInt, NonNegativeInt]]
    target: StrictStr | None
    keep: tuple[StrictStr, ...]


def bookmarks_path(record: Path) -> Path:
    return record.with_name(f"{record.name.removesuffix('.jsonl')}.bookmarks.json")


def write_bookmarks(record: Path, marks: Bookmarks) -> None:
    """A game that has none needs no file."""
    if marks.skips or marks.aim != Aim():
        header = {"format": BOOKMARKS_FORMAT, "seed": marks.seed}
        write_json(bookmarks_path(record), header | {"skips": marks.skips} | marks.aim._asdict())
    else:
        bookmarks_path(record).unlink(missing_ok=True)


def read_bookmarks(record: Path, seed: int) -> Bookmarks:
    if not (path := bookmarks_path(record)).exists():
        return Bookmarks(seed)
    stored = parse(_File, read_json(path, BOOKMARKS_FORMAT), path)
    return Bookmarks(seed, stored.skips, Aim(stored.target, stored.keep)) if stored.seed == seed else Bookmarks(seed)
