"""Finding the move in a reply, and making a player's words safe to show."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from typing import NamedTuple

from alchemy_env.errors import InputError
from alchemy_env.interop.text.doubts import is_doubtful
from alchemy_env.interop.text.reasoning import final_answer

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
_ASIDE = re.compile(r"\[\W{0,9}(?:player[_ ]?)?\d{0,9}\W{0,9}\]", re.IGNORECASE)  # [1], [player_1], [...]
_NO_LETTER = re.compile("[^a-z0-9]+")
_MOVE_LIST_HEADING = re.compile(r"legal(?=[\W_]*move)", re.IGNORECASE)


class InvalidReplyError(InputError):
    """A reply holds no playable move. The message tells its writer why."""


class Choice(NamedTuple):
    actions: tuple[int, ...]  # several, for an offer that is built card by card
    message: str = ""


def squashed(words: str) -> str:
    """What is left of a move when case, spacing and punctuation are forgiven."""
    if words.isascii():
        return _NO_LETTER.sub("", words.lower())
    folded = unicodedata.normalize("NFKC", words).casefold()
    return "".join(char for char in folded if unicodedata.category(char)[0] in "LMN")


def final_move(reply: str, verbs: Collection[str], listed: Collection[str]) -> str:
    """The words in the last brackets of a reply's answer. An answer without brackets is taken whole.

    Moves start with one of `verbs`. Raises `InvalidReplyError` if the writer may have meant another.
    """
    answer, starts = final_answer(reply).strip(), tuple(map(squashed, verbs))
    if not answer:
        raise InvalidReplyError("it has reasoning, but no answer after it" if reply.strip() else "it is empty")
    if not (found := list(_brackets(answer, (0, len(answer)), starts))):
        if not squashed(answer).startswith(starts) or re.search(r"[:?~]", answer):
            raise InvalidReplyError("it holds no move in square brackets")
        return answer
    if found[0][0] == answer:
        return found[0][1].strip()
    last, chosen = found[-1], squashed(found[-1][1])
    another = next((each for each in reversed(found) if squashed(each[1]) != chosen), None)
    before, after = answer[: last.start()], _ASIDE.sub("", answer[last.end() :])
    others = [move for move in listed if squashed(move) != chosen]
    if is_doubtful(before, after, None if another is None else before[another.end() :], others):
        raise InvalidReplyError("it is not clear which move you chose, so end with that move alone in square brackets")
    return last[1].strip()


def _brackets(answer: str, span: tuple[int, int], starts: tuple[str, ...]) -> Iterator[re.Match[str]]:
    for match in _BRACKETED.finditer(answer, *span):
        if "[" in match[1] and not squashed(match[1]).startswith(starts):  # such as [final answer: [accept]]
            yield from _brackets(answer, match.span(1), starts)
        elif not _ASIDE.fullmatch(match[0]):
            yield match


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
