"""Duel card files: their shape, their checks and their loader."""

from collections import Counter
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, Self, TypeAlias

from pydantic import AfterValidator, BeforeValidator, StrictBool, StrictInt, model_validator

from alchemy_env.duel.state import ACTION_TYPES, CAPACITY, CHARACTERS, ITEMS, MAX_TRANSMUTES
from alchemy_env.errors import whole_number
from alchemy_env.formats.files import (
    FilePath,
    Format1,
    Table,
    content_hash,
    known_name,
    load_card_set,
    plain_keys,
    plain_name,
)

DEFAULT_FILE = Path(__file__).with_name("cards.toml")
BUILT_IN = ("balanced",)

KEYS_OF_TYPE = {
    "collect": ("pay", "gain", "rival_gains", "rival_loses"),
    "steal": ("pay", "take"),
    "transmute": ("pay", "gain"),
    "trade": ("give", "get"),
}
_NEEDED_KEYS = {"collect": (), "steal": ("take",), "transmute": ("pay", "gain"), "trade": ("give", "get")}
AMOUNT_KEYS = ("pay", "gain", "rival_gains", "rival_loses", "take", "give", "get")

Amount: TypeAlias = Annotated[StrictInt, AfterValidator(partial(whole_number, "an amount", low=1, high=CAPACITY))]
Amounts: TypeAlias = Annotated[
    dict[str, Amount], BeforeValidator(partial(plain_keys, what="item", choices=(*ITEMS, "gold")))
]
Character: TypeAlias = Annotated[str, BeforeValidator(partial(known_name, "character", choices=CHARACTERS))]


def _one_to(most: int, what: str) -> AfterValidator:
    def check(entries: tuple[Any, ...]) -> tuple[Any, ...]:
        if not 1 <= len(entries) <= most:
            raise ValueError(f"list 1 to {most} {what}, not {len(entries)}")
        return entries

    return AfterValidator(check)


class Action(Table):
    type: Annotated[str, BeforeValidator(partial(known_name, "action type", choices=ACTION_TYPES))]
    pay: Amounts = {}
    gain: Amounts = {}
    rival_gains: Amounts = {}
    rival_loses: Amounts = {}
    take: Amounts = {}
    give: Amounts = {}
    get: Amounts = {}
    required: tuple[Annotated[str, BeforeValidator(plain_name)], ...] = ()
    printed: StrictBool = False

    @property
    def amounts(self) -> dict[str, dict[str, int]]:
        return {key: getattr(self, key) for key in AMOUNT_KEYS if getattr(self, key)}

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        amounts, allowed = self.amounts, KEYS_OF_TYPE[self.type]
        for key, items in amounts.items():
            if key not in allowed:
                raise ValueError(f"a {self.type} has no {key!r}; its keys are {', '.join(allowed)}")
            if "gold" in items and (self.type, key) != ("transmute", "gain"):
                raise ValueError(f"{key!r} lists gold, which can only be the 'gain' of a transmute")
        for key in _NEEDED_KEYS[self.type]:
            if key not in amounts:
                raise ValueError(f"a {self.type} needs {key!r}, such as {key} = {{ lead = 1 }}")
        if not amounts.keys() - {"pay"}:
            raise ValueError("the action does nothing; add 'gain', 'rival_gains' or 'rival_loses'")
        for one, other in (("give", "get"), ("rival_gains", "rival_loses")):
            if both := sorted(amounts.get(one, {}).keys() & amounts.get(other, {}).keys()):
                raise ValueError(f"{both[0]} is under both {one!r} and {other!r}; keep one")
        if self.required and self.type not in ("collect", "steal"):
            raise ValueError(f"all of a {self.type} is required already; remove 'required'")
        for key in self.required:
            known_name("key under 'required'", key, amounts)
        return self

    def meaning(self) -> dict[str, Any]:
        """All that affects play, and nothing else."""
        return {"type": self.type, "required": sorted(set(self.required) - {"pay"}), **self.amounts}


class Transmute(Action):
    type: Annotated[str, BeforeValidator(partial(known_name, "action type", choices=("transmute",)))] = "transmute"


def _some_yield_gold(transmutes: tuple[Transmute, ...]) -> tuple[Transmute, ...]:
    if not any("gold" in transmute.gain for transmute in transmutes):
        raise ValueError("no way to gold; give one of these transmutes gain = { gold = 1 }")
    return transmutes


End: TypeAlias = Annotated[tuple[Action, ...], _one_to(2, "actions")]
Transmutes: TypeAlias = Annotated[
    tuple[Transmute, ...], _one_to(MAX_TRANSMUTES, "transmutes"), AfterValidator(_some_yield_gold)
]


class Card(Table):
    character: Character
    top: End
    bottom: End
    transmutes: Transmutes | None = None


class CardSet(Table):
    """The nine cards of a Duel."""

    format: Format1 = 1
    transmutes: Transmutes
    cards: tuple[Card, ...]

    def card(self, character: str) -> Card:
        """The card of a character."""
        return next(card for card in self.cards if card.character == character)

    def transmutes_of(self, character: str) -> tuple[Transmute, ...]:
        """A character's own transmutes, or else the default ones."""
        return self.card(character).transmutes or self.transmutes

    @property
    def hash(self) -> str:
        """The same for all files that play the same."""
        lists = [(self.card(name).top, self.card(name).bottom, self.transmutes_of(name)) for name in CHARACTERS]
        return content_hash([[[action.meaning() for action in each] for each in card] for card in lists])

    @model_validator(mode="after")
    def _is_playable(self) -> Self:
        counts = Counter(card.character for card in self.cards)
        problems = [f"{name!r} has {counts[name] or 'no'} cards" for name in CHARACTERS if counts[name] != 1]
        if problems:
            raise ValueError(f"cards: {' and '.join(problems)}; give each character exactly one [[cards]] entry")
        printed = [action for card in self.cards for action in (*card.top, *card.bottom)]
        basics = {"energy", "lead"}  # from the Mage and the Miner, whatever the cards say
        by_anyone = set().union(*(self._obtainable_items(name, printed, basics) for name in CHARACTERS))
        passed_on = {item for action in printed for item in (*action.take, *action.give, *action.get)} & by_anyone
        for name in CHARACTERS:
            obtainable = self._obtainable_items(name, printed, basics | passed_on)
            lacking = [t.pay.keys() - obtainable for t in self.transmutes_of(name) if "gold" in t.gain]
            if all(lacking):
                raise ValueError(
                    f"cards {name!r}, transmutes: no way to gold, since nothing that it can play yields "
                    f"{min(lacking[0])}; add an action that does"
                )
        return self

    def _obtainable_items(self, character: str, printed: list[Action], start: set[str]) -> set[str]:
        items = set(start)
        for _ in ITEMS:
            for action in (*printed, *self.transmutes_of(character)):
                if action.pay.keys() <= items:
                    items |= action.gain.keys() | action.rival_gains.keys()
            if character == "smelter" and "silver" in items:
                items.add("copper")
        return items


@cache
def _shipped(file: Path) -> CardSet:
    return load_cards(file)


def load_cards(cards: FilePath | CardSet | None = None) -> CardSet:
    """Read and check a card file. None gives the default set, and "balanced" that built-in one."""
    if isinstance(cards, str) and (name := plain_name(cards)) in BUILT_IN:
        return _shipped(DEFAULT_FILE.with_stem(name))
    return load_card_set(cards, CardSet, partial(_shipped, DEFAULT_FILE), "character")
