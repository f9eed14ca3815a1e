"""Whether the words around a move leave it in doubt. They can only send a reply back, and never choose a move."""

import re
from collections.abc import Collection

_NEARBY = 300  # characters
_SENTENCE_END = re.compile(r"[.!?\n]")
# The end of the words before a move that announce it.
_ANNOUNCES = re.compile(
    r"(?:\b(?:i(?: will|['\u2019]ll)?|and|so)(?: therefore)? (?:play|choose|pick|select|go with)"
    r"|(?:^|\b(?:my|the|final|best) )(?:answer|move|choice|decision|action)(?: is)?"
    r"|\b(?:so|therefore|thus|hence)|(?<!would )(?<!d )\brather)[\s:,*`\"'-]*$"
)
_NEGATES = re.compile(
    r"~~|n['\u2019]t\b|\b(?:not?|never|cannot|nor|or|if|unless|than|over|against|without|instead|bad|wors[et]|wrong"
    r"|[wc]ould|might|maybe|perhaps|(?:avoid|reject|refus|skip|alternat|consider)\w*)\b"
)
_SUPPOSES = re.compile(r"\b(?:if|unless|whether|should|suppose)\b[^,;:]*$")
_GIVES_A_REASON = re.compile(r"[\s*`,]*(?:\(|(?:because|since|as|to|so)\b)")
_RETRACTS = re.compile(
    r"^\W*\?|\b(?:(?:no|wait)(?= ?[.,!]|$)|nope|but|actually|instead|however|rather|reject|refuse|second thoughts?"
    r"|my mind|i (?:won['\u2019]t|will not|pass)|final (?:answer|move|choice|decision)(?=\W{0,3}:| is))\b"
)


def is_doubtful(before: str, after: str, since_another: str | None, others: Collection[str]) -> bool:
    """`before` and `after` surround an answer's last move, and `others` are the moves on offer besides it.

    `since_another` is the text since another move in brackets, if the answer has one. A move is clear if it is
    announced or has a line to itself. The only move of an answer may also end a sentence that does not negate it.
    """
    before, after = before.lower(), after.lower()
    lead = _SENTENCE_END.split(before[-_NEARBY:].rstrip(": \n*") if before.rstrip("* \n").endswith(":") else before)[-1]
    lead = lead[-_NEARBY:].lstrip(" *#-_")
    is_announced = bool(_ANNOUNCES.search(lead)) and not _SUPPOSES.search(lead)
    if _RETRACTS.search(after) or (not is_announced and (_NEGATES.search(lead) or _names_any(lead, others))):
        return True
    if _has_words(after):
        goes_on = _has_words(after.partition("\n")[0]) and not _GIVES_A_REASON.match(after)
        return (goes_on and not is_announced) or since_another is not None or _names_any(f"{before} . {after}", others)
    if since_another is None or is_announced:
        return False
    # What sets it apart from the other move must be more than the next line of a list.
    return _has_words(lead) or not (re.search(r"(?<!\d)[.!]|\n\s*\n", since_another) or _is_prose(since_another))


def _has_words(text: str) -> bool:
    return any(map(str.isalpha, text))


def _is_prose(text: str) -> bool:
    """Whether it has words, and then ends its line without starting an item."""
    return _has_words(text) and bool(re.search(r"\n[ *`]*$", text))


def _names_any(text: str, moves: Collection[str]) -> bool:
    def spaced(words: str) -> str:
        return " {} ".format(" ".join(re.findall(r"[^\W_]+", words)))

    said = spaced(text)
    return any(spaced(move) in said for move in moves)
