"""Finding the move in a reply, and making a player's words safe to show."""

import re
import unicodedata
from collections.abc import Collection
from typing import NamedTuple

from alchemy_env.errors import InputError

MAX_MESSAGE = 200  # characters
TRIES = 2  # replies for one decision, before the seat forfeits

# No branch backtracks, so a reply of any length is read in one pass.
_BRACKETED = re.compile(
    r"""\[(
        [^\[\]:"]*+ :?\s*+ "[^"]*+" \s*+                  # with a message in quotes, which may hold any brackets
      | [^\[\]:]*+ : (?: [^\[\]]++ | \[[^\[\]]*+\] )*+    # with a bare message, which may hold pairs of them
      | [^\[\]]*+
    )\]""",
    re.VERBOSE,
)
_MOVE_LIST_HEADING = re.compile(r"legal(?=[\W_]*move)", re.IGNORECASE)


class InvalidReplyError(InputError):
    """A reply holds no playable move. The message tells its writer why."""


class Choice(NamedTuple):
    actions: tuple[int, ...]  # several, for an offer that is built card by card
    message: str = ""


def squashed(words: str) -> str:
    """What is left of a move when case, spacing and punctuation are forgiven."""
    folded = unicodedata.normalize("NFKC", words).casefold()
    return "".join(char for char in folded if unicodedata.category(char)[0] in "LMN")


def last_move(reply: str, verbs: Collection[str]) -> str:
    """The words in the last brackets that start like a move. A reply without brackets is taken whole."""
    starts = tuple(map(squashed, verbs))
    candidates = _BRACKETED.findall(reply) if "[" in reply else [reply]
    while candidates:
        words = str(candidates.pop())
        if squashed(words).startswith(starts) and not squashed(words).startswith("player"):
            return words.strip()
        if "[" in words:  # a remark such as [final answer: [accept]]
            candidates += _BRACKETED.findall(words)
    raise InvalidReplyError("it holds no move in square brackets" if reply.strip() else "it is empty")


def harmless(text: str, limit: int = MAX_MESSAGE) -> str:
    """A player's words on one line, unable to close the quotes around them or to pass for a list of moves."""
    kept = []
    for char in unicodedata.normalize("NFKC", text[: 20 * limit]):
        kind = unicodedata.category(char)
        if char == '"' or kind in ("Pi", "Pf"):
            kept.append("'")
        elif kind in ("Ps", "Pe"):
            kept.append("(" if kind == "Ps" else ")")
        elif char.isspace() or char in "<>|\\`":  # chat templates mark their roles with the first three
            kept.append(" ")
        elif kind[0] != "C":
            kept.append(char)
    line = _MOVE_LIST_HEADING.sub("valid", " ".join("".join(kept).split()))
    return line if len(line) <= limit else f"{line[: limit - 1]}…"
