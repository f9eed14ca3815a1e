"""Reading the TOML files that people write, and turning their mistakes into one-line errors."""

import hashlib
import json
import os
import re
import tomllib
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, ClassVar, TextIO, TypeAlias, TypeVar

import numpy as np
import tomli_w
from pydantic import AfterValidator, BaseModel, ConfigDict, StrictInt, ValidationError, model_validator

from alchemy_env.errors import InputError, shown, unknown

FilePath: TypeAlias = str | os.PathLike[str]
Model = TypeVar("Model", bound=BaseModel)

MAX_FILE_BYTES = 256 * 1024
_NOT_UTF8 = re.compile("[\udc80-\udcff]|\0[^\0]\0")  # the second is how UTF-16 reads
_PLAIN = re.compile("[a-z0-9]+(?:_[a-z0-9]+)*")


def user_path(path: FilePath) -> Path:
    """`path` with ~ expanded. Unlike `Path.expanduser`, it takes "~name" as it is if there is no such user."""
    return Path(os.path.expanduser(path))


@contextmanager
def _reading(path: FilePath) -> Iterator[TextIO]:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected the path of a file, not {shown(path)}")
    try:
        # Other bytes are let through as surrogates, so that `_plain_text` can name their line.
        with user_path(path).open(encoding="utf-8", errors="surrogateescape") as file:
            yield file
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot read it ({getattr(error, 'strerror', error)})") from None


def read_toml(path: FilePath) -> dict[str, Any]:
    with _reading(path) as file:
        text = file.read(MAX_FILE_BYTES + 1)
    if len(text.encode(errors="surrogateescape")) > MAX_FILE_BYTES:
        raise InputError(f"{path}: the file is over the limit of {MAX_FILE_BYTES // 1024} KiB")
    text = _plain_text(text, path, 1)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = "; replace the curly quotes with straight ones" if re.search("[\u201c\u201d]", text) else ""
        raise InputError(f"{path}: not valid TOML: {error}{hint}") from None


def read_lines(path: FilePath, longest: int) -> Iterator[tuple[int, str]]:
    """The lines of a text file that are not blank, with their numbers, one at a time."""
    with _reading(path) as file:
        for number, line in enumerate(iter(partial(file.readline, longest + 1), ""), 1):
            if len(line) > longest:
                raise InputError(f"{path}, line {number}: it is over the limit of {longest:,} characters")
            if text := _plain_text(line, path, number).strip():
                yield number, text


def _plain_text(text: str, path: FilePath, first_line: int) -> str:
    if found := _NOT_UTF8.search(text):
        line = first_line + text.count("\n", 0, found.start())
        raise InputError(f"{path}, line {line}: it is not text in UTF-8; save the file again with that encoding")
    return text.replace("\xa0", " ").replace("\ufeff", "")


def plain_name(name: object) -> str:
    """ "Guild Master", "guild-master" and "guild_master" are one name."""
    if not isinstance(name, str):
        raise ValueError(f"expected a name in quotes, not {shown(name)}")
    if _PLAIN.fullmatch(name):  # as hundreds are in each snapshot
        return name
    folded = unicodedata.normalize("NFC", name).replace("\u200b", "").strip().lower()
    return re.sub(r"[\s_\u2010-\u2014-]+", "_", re.sub("['\u2019]", "", folded))


def known_name(what: str, name: object, choices: Collection[str]) -> str:
    """The choice that `name` means, also as a card prints it: "The Thief", "Latona (Philosophical Sulfur)"."""
    plain = plain_name(name) if isinstance(name, str) else ""
    if plain in choices:
        return plain
    if (bare := re.sub(r"^the_|_?\(.*\)$", "", unicodedata.normalize("NFKC", plain))) in choices:
        return bare
    raise InputError(unknown(what, plain or name, choices))


def plain_keys(table: object, what: str = "key", choices: Collection[str] | None = None) -> Any:
    """A table with plain names as keys. Anything else is returned as it is, for pydantic to refuse."""
    if not isinstance(table, dict):
        return table
    result = {}
    for key, value in table.items():
        name = plain_name(key) if choices is None else known_name(what, key, choices)
        if name in result:
            raise ValueError(f"{what} {shown(name)} is given twice; keep one")
        result[name] = value
    return result


def plain_data(value: Any, depth: int = 16) -> Any:
    """Nested data with Python's numbers, strings and lists in place of NumPy's."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if depth and isinstance(value, dict):
        return {plain_data(key, 0): plain_data(entry, depth - 1) for key, entry in value.items()}
    if depth and type(value) in (list, tuple):
        return type(value)(plain_data(entry, depth - 1) for entry in value)
    return value


def format_version(newest: int) -> AfterValidator:
    def check(version: int) -> int:
        if version > newest:
            raise ValueError(f"format {version} is newer than this release reads ({newest}); upgrade Alchemy")
        if version < 1:
            raise ValueError(f"there is no format {version}; formats start at 1")
        return version

    return AfterValidator(check)


Format1: TypeAlias = Annotated[StrictInt, format_version(1)]


class Table(BaseModel):
    """A table of a user's file. Keys match in any case, and an unknown one gets a suggestion."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)
    key_noun: ClassVar[str] = "key"

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: object) -> Any:
        return plain_keys(table, cls.key_noun, cls.model_fields)


def parse(model: type[Model], data: object, source: object, labels: Iterable[str] = ()) -> Model:
    """Validate `data`. An error names `source` and the place; list entries go by their `labels` key."""
    with suppress(ValidationError):
        return model.model_validate(data)
    try:  # only now, since converting takes longer than validating
        return model.model_validate(data := plain_data(data))
    except ValidationError as failure:
        error = failure.errors()[0]
    if error["type"] == "value_error":
        problem = str(error["ctx"]["error"])
    elif error["type"] == "missing":
        problem = "this key is missing; add it"
    else:
        expected = _PLAIN_TYPES.get(error["type"]) or error["msg"].replace("Input should", "must")
        problem = f"{expected}, not {shown(error['input'])}"
    raise InputError(": ".join(filter(None, [str(source), _place(data, error["loc"], labels), problem])))


_PLAIN_TYPES = {
    "model_type": "must be a table",
    "dict_type": "must be a table",
    "tuple_type": "must be a list in [ ]",
    "int_type": "must be a whole number without quotes",
}


def _place(data: Any, path: tuple[int | str, ...], labels: Iterable[str]) -> str:
    steps = []
    for step in path:
        if isinstance(step, int):
            data = data[step] if isinstance(data, list | tuple) and step < len(data) else None
            names = [name for label in labels if isinstance(name := _lookup(data, label), str)]
            steps.append(f" {shown(names[0])}" if names else f" #{step + 1}")
        else:
            data = _lookup(data, step)
            steps.append(f", {step if step.isidentifier() else shown(step)}")
    return "".join(steps).removeprefix(", ")


def _lookup(table: object, name: str) -> Any:
    entries = table.items() if isinstance(table, dict) else ()
    return next((value for key, value in entries if plain_name(str(key)) == name), None)


def load_card_set(cards: object, model: type[Model], default: Callable[[], Model], label: str) -> Model:
    """The card set that a `cards=` argument means."""
    if cards is None:
        return default()
    if isinstance(cards, model):
        return cards
    if not isinstance(cards, str | os.PathLike):
        raise InputError(f"cards must be a path or a loaded card set of this game, not {shown(cards)}")
    return parse(model, read_toml(cards), cards, [label])


def as_toml(cards: BaseModel) -> str:
    """A card set as the text of a file that loads to the same set."""
    return tomli_w.dumps({"format": 1} | cards.model_dump(mode="json", exclude_defaults=True))


def content_hash(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:16]
