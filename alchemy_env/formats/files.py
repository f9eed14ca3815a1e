"""Reading the TOML files that people write, and turning their mistakes into one-line errors."""

import codecs
import hashlib
import json
import os
import re
import tomllib
import unicodedata
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeAlias, TypeVar

import tomli_w
from pydantic import AfterValidator, BaseModel, ConfigDict, StrictInt, ValidationError, model_validator

from alchemy_env.errors import InputError, shown, unknown

FilePath: TypeAlias = str | os.PathLike[str]
Model = TypeVar("Model", bound=BaseModel)

MAX_FILE_BYTES = 256 * 1024


def user_path(path: FilePath) -> Path:
    """`path` with ~ expanded. Unlike `Path.expanduser`, it takes "~name" as it is if there is no such user."""
    return Path(os.path.expanduser(path))


def read_toml(path: FilePath) -> dict[str, Any]:
    try:
        with user_path(path).open("rb") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read it ({error.strerror})") from None
    if len(raw) > MAX_FILE_BYTES:
        raise InputError(f"{path}: the file is over the limit of {MAX_FILE_BYTES // 1024} KiB")
    text = ""
    try:
        text = decode(raw)
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = "; replace the curly quotes with straight ones" if re.search("[\u201c\u201d]", text) else ""
        raise InputError(f"{path}: not valid TOML: {error}{hint}") from None


def decode(raw: bytes) -> str:
    """Text as editors save it: UTF-8, UTF-16 or Windows-1252, with any line ends."""
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = raw.decode("utf-16")
    elif b"\0" in raw[:2]:
        text = raw.decode("utf-16-be" if raw[0] == 0 else "utf-16-le")
    else:
        try:
            text = raw.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = raw.decode("cp1252")
    return re.sub("\r\n?", "\n", text).replace("\xa0", " ")


def plain_name(name: object) -> str:
    """ "Guild Master", "guild-master" and "guild_master" are one name."""
    if not isinstance(name, str):
        raise ValueError(f"expected a name in quotes, not {shown(name)}")
    folded = unicodedata.normalize("NFC", name).strip().lower()
    return re.sub(r"[\s_-]+", "_", re.sub("['\u2019]", "", folded))


def known_name(what: str, name: object, choices: Collection[str]) -> str:
    plain = plain_name(name) if isinstance(name, str) else None
    if plain is None or plain not in choices:
        raise InputError(unknown(what, plain or name, choices))
    return plain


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
    try:
        return model.model_validate(data)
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
