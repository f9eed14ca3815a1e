"""Whether the words around a move leave it in doubt. They can only send a reply back, and never choose a move."""

import re
from collections.abc import Collection

_NEARBY = 200  # characters
_NEGATIONS = r"~~|n['\u2019]t\b|\b(?:not?|never|cannot|nor|or|if|unless|avoid\w*|reject\w*|refus\w*)\b"
_CLAUSE_END = re.compile(r"[.,;:!?\n\]]|\b(?:so|therefore|thus|hence|but|then|rather(?! than))\b")
_SENTENCE_END = re.compile(r"[.!\n]|\b(?:because|since)\b")
_DISMISSES_NEXT = re.compile(rf"{_NEGATIONS}|\b(?:than|over|against|without|instead of|skip\w*)\b")
_DISMISSES_LAST = re.compile(
    rf"{_NEGATIONS}|\?|\b(?:but|[wc]ould|might|bad|wors[et]|wrong|mistake|risky|tempting|option|possible|los[et]s?)\b"
)
_RETRACTS = re.compile(
    r"\b(?:(?:no|wait)(?= ?[.,!]|$)|nope|actually|instead|however|rather|reject|refuse|second thoughts?|my mind"
    r"|i (?:won['\u2019]t|will not|pass)|final (?:answer|move|choice|decision)(?=\W{0,3}:| is))\b"
)
_LIST_JOINT = re.compile(r"(?:[^\w.!]|\d\.?|\b(?:and|then)\b)*+")


def is_doubtful(before: str, after: str, since_another: str | None, others: Collection[str]) -> bool:
    """`before` and `after` surround an answer's last move, and `others` are the moves on offer besides it.

    `since_another` is the text since another move in brackets, if the answer has one.
    """
    before, after = before.lower(), after.lower()
    clause = _CLAUSE_END.split(before[-_NEARBY:])[-1]
    if _DISMISSES_NEXT.search(clause) or _names_any(clause, others):
        return True
    if _DISMISSES_LAST.search(_SENTENCE_END.split(after[:_NEARBY])[0]) or _RETRACTS.search(after):
        return True
    if any(map(str.isalpha, after)):
        return since_another is not None or _names_any(f"{before} . {after}", others)
    return since_another is not None and "\n\n" not in since_another and bool(_LIST_JOINT.fullmatch(since_another))


def _names_any(text: str, moves: Collection[str]) -> bool:
    def spaced(words: str) -> str:
        return " {} ".format(" ".join(re.findall(r"[^\W_]+", words)))

    said = spaced(text)
    return any(spaced(move) in said for move in moves)
