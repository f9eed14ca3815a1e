"""What an Opus card may be called, and which card a name means."""

import re
import unicodedata
from collections.abc import Collection

from alchemy_env.errors import shown
from alchemy_env.formats.files import known_name, plain_name

MAX_NAME_LENGTH = 40
# The rulebook's spellings, where this project's differ.
_PRINTED = {
    "alchemists_spirit": "spirit",
    "alchemists_soul": "soul",
    "antimon": "antimony",
    "destillation": "distillation",
    "resurrected_lapis_philosophorum": "resurrected_lapis",
}


def _belongs_in_a_word(character: str) -> bool:
    # Many scripts write vowels as combining marks, and some spell with the two zero-width joiners.
    return character.isalnum() or character in "_\u200c\u200d" or unicodedata.category(character) in ("Mn", "Mc")


def card_name(name: object) -> str:
    # With no other characters, a name cannot be markup, an escape sequence or a spreadsheet formula.
    plain = _without_gloss(plain_name(name))
    if not plain[:1].isalpha() or not all(map(_belongs_in_a_word, plain)) or len(plain) > MAX_NAME_LENGTH:
        raise ValueError(
            f"the name {shown(name)} must start with a letter and have up to {MAX_NAME_LENGTH} letters, "
            "digits, spaces or underscores"
        )
    return plain


def _without_gloss(plain: str) -> str:
    return re.sub(r"_?\(\w+\)$", "", plain)


def _usual(plain: str) -> str:
    bare = _without_gloss(plain).removeprefix("the_")
    return _PRINTED.get(bare, bare)


def as_listed(plain: str, names: Collection[str]) -> str:
    """The one of `names` that is this name, or else another spelling of it. An unknown name stays as it is."""
    return plain if plain in names else next((name for name in names if _usual(name) == _usual(plain)), plain)


def known_card(what: str, name: object, names: Collection[str]) -> str:
    """Like `known_name`, with the rulebook's spellings too."""
    return known_name(what, as_listed(plain_name(name), names) if isinstance(name, str) else name, names)
