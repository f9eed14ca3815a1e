"""An Opus offer as one reply: "offer 2 fire, table azoth for mixing to player_1: a message"."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeAlias

from alchemy_env.core.aec import ONLY_ROW
from alchemy_env.core.game import View
from alchemy_env.core.positions import Positions
from alchemy_env.interop.text.replies import Choice, InvalidReplyError, harmless, squashed
from alchemy_env.opus.game import Opus
from alchemy_env.opus.state import EVERYONE, MAX_COPIES
from alchemy_env.render.words import title

Cards: TypeAlias = list[tuple[str, str]]  # the place and name of each

VERBS = ("offer", "trade")
_NO_CARDS = "no cards"  # with a space, which no card's own name has
_MAX_TERMS = 2000  # characters before the message
_TERMS = re.compile(
    rf"\W*(?:{'|'.join(VERBS)}) ?(.+?) for (.+?)(?: (?:to|with) (?:all|everyone|(?:player[_ ]?)?(\d{{1,3}})))?\W*"
)
_MESSAGE = re.compile('[:"\u201c]')
_ITEM = re.compile(r"(?:(\d{1,9}) ?(?:x |× ?)?)?(.*)")


def empty_side(game: Opus) -> str:
    return _NO_CARDS if "nothing" in game.cards.names else "nothing"


def write_offer(game: Opus, offer: dict[str, Any], partner: int | None) -> str:
    def side(name: str) -> str:
        counts = offer[f"{name}_hand"] | {f"table {card}": count for card, count in offer[f"{name}_table"].items()}
        cards = (card if count == 1 else f"{count} {card}" for card, count in counts.items())
        return ", ".join(cards) or empty_side(game)

    return f"offer {side('give')} for {side('ask')}" + ("" if partner is None else f" to player_{partner}")


def read_offer(game: Opus, words: str, view: View, trial: Positions) -> Choice:
    """The actions of an offer, checked by playing them on `trial`."""
    if not any(game.moves[action].kind in ("give", "ask", "offer") for action in trial.legal[0].nonzero()[0]):
        limit = game.options["max_offers"]
        raise InvalidReplyError(f"you can make {limit} offers on your own turn, and only before you produce or discard")
    mark = _MESSAGE.search(words)
    terms, message = (words[: mark.start()], words[mark.start() :].removeprefix(":")) if mark else (words, "")
    (given, asked, partner), seat = _read_terms(game, terms), view["player"]
    if partner is not None and int(partner) not in set(range(game.num_players)) - {seat}:
        raise InvalidReplyError(f"player_{partner} is not one of your rivals")
    steps = _steps(game, given, asked, 0 if partner is None else (int(partner) - seat) % game.num_players)
    for action, problem in steps:
        if not trial.legal[0, action]:
            raise InvalidReplyError(problem)
        trial.move(ONLY_ROW, [action])
    return Choice(tuple(action for action, _ in steps), harmless(message.strip().strip('"\u201c\u201d')))


def simple_offers(game: Opus, hand: Iterable[str]) -> dict[str, Choice]:
    """Each offer to everyone of at most one hand card a side, legal or not."""
    givable = [*hand, empty_side(game)]
    return {words: choice for given in givable for words, choice in _offers_of(game, given).items()}


@lru_cache(maxsize=512)
def _offers_of(game: Opus, given: str) -> dict[str, Choice]:
    found = {}
    for asked in (*game.cards.names, empty_side(game)):
        with suppress(InvalidReplyError):  # a card may have a name that no reply can hold, such as a number
            if given != asked:
                words = f"offer {given} for {asked}"
                steps = _steps(game, *_read_terms(game, words)[:2], 0)
                found[words] = Choice(tuple(action for action, _ in steps))
    return found


def _read_terms(game: Opus, terms: str) -> tuple[Cards, Cards, str | None]:
    """What is given, what is asked for, and the partner's seat."""
    if len(terms) > _MAX_TERMS or not (match := _TERMS.fullmatch(_with_names_joined(game, terms))):
        raise InvalidReplyError("an offer reads: offer CARDS for CARDS")
    return _cards(game, match[1]), _cards(game, match[2]), match[3]


def _steps(game: Opus, given: Cards, asked: Cards, target: int) -> list[tuple[int, str]]:
    """Each action, with what to say if it is illegal."""
    return (_pair if game.offers == "pairs" else _bundle)(game, given, asked, target)


@lru_cache(maxsize=64)
def _action_ids(game: Opus) -> dict[tuple[Any, ...], int]:
    return {(move.kind, *move.slots, *move.cards, move.target): index for index, move in enumerate(game.moves)}


@lru_cache(maxsize=64)
def _names_with_joining_words(game: Opus) -> list[str]:
    names = [name for name in game.cards.names if re.search("_(?:and|for|to|with)_", name)]
    return sorted(names, key=len, reverse=True)


def _with_names_joined(game: Opus, terms: str) -> str:
    """Observations write "Salt And Pepper", which must not be split at its "and"."""
    terms = " ".join(terms.lower().split())
    for name in _names_with_joining_words(game):
        terms = re.sub(rf"(?<!\w){name.replace('_', ' ')}(?!\w)", name, terms)
    return terms


@lru_cache(maxsize=64)
def _spellings(game: Opus) -> tuple[dict[str, tuple[str, str]], dict[str, tuple[str, str]]]:
    """Each card's place and name: by its exact spelling, and by those that are forgiven."""
    known = {place + squashed(name): ("hand", name) for name in game.cards.names for place in ("hand", "")}
    known |= {f"table{squashed(name)}": ("table", name) for name in game.cards.substance_names}
    known |= {f"{squashed(name)}table": ("table", name) for name in game.cards.substance_names}
    exact = {name: ("hand", name) for name in game.cards.names}
    exact |= {f"table {name}": ("table", name) for name in game.cards.substance_names}
    return exact, known


def _cards(game: Opus, words: str) -> Cards:
    """Those of "2 fire, table azoth"."""
    (exact, known), cards = _spellings(game), []
    for part in filter(None, map(str.strip, re.split(r",|\+| and ", words))):
        if part not in (_NO_CARDS, empty_side(game)) and (match := _ITEM.fullmatch(part)):
            if (card := exact.get(match[2]) or known.get(squashed(match[2]))) is None:
                raise InvalidReplyError(f'there is no card "{harmless(match[2], 60)}"')
            cards += [card] * min(int(match[1] or 1), MAX_COPIES + 1)
    return cards


def _pair(game: Opus, given: Cards, asked: Cards, target: int) -> list[tuple[int, str]]:
    if target or [place for place, _ in given] != ["hand"] or [place for place, _ in asked] != ["hand"]:
        raise InvalidReplyError("an offer is one hand card for one hand card, and goes to everyone")
    cards = given[0][1], asked[0][1]
    action = _action_ids(game)["offer", *cards, EVERYONE]
    return [(action, "the two cards must differ" if cards[0] == cards[1] else f"you hold no {title(cards[0])}")]


def _bundle(game: Opus, given: Cards, asked: Cards, target: int) -> list[tuple[int, str]]:
    ids, steps = _action_ids(game), []
    for side, cards, who in (("give", given, "you do not have"), ("ask", asked, "no rival can have")):
        for place, card in cards:
            where = "in hand" if place == "hand" else "on the table"
            steps.append((ids[side, place, card, None], f"{who} that many {title(card)} {where}"))
    return [*steps, (ids["propose", target], "an offer needs at least one card")]
