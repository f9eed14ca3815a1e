"""Opus card files: their shape, their checks and their loader."""

from collections import Counter
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Annotated, Self, TypeAlias

from pydantic import AfterValidator, BeforeValidator, StrictInt, ValidationInfo, field_validator, model_validator

from alchemy_env.errors import InputError, unknown, whole_number
from alchemy_env.formats.files import (
    FilePath,
    Format1,
    Table,
    content_hash,
    load_card_set,
    plain_keys,
    plain_name,
)
from alchemy_env.opus import state as s
from alchemy_env.opus.names import as_listed, card_name, known_card

DEFAULT_FILE = Path(__file__).with_name("cards.toml")
BUILT_IN = ("market", "short")  # each is the file of that name beside this one
# A turn starts with at most a full hand and the card drawn; only a trade could bring more.
MAX_CARDS_FROM_HAND = s.HAND_LIMIT + 1


Name: TypeAlias = Annotated[str, BeforeValidator(card_name)]
Count: TypeAlias = Annotated[StrictInt, AfterValidator(partial(whole_number, "a count", low=1, high=s.MAX_COPIES))]
Counts: TypeAlias = Annotated[dict[Name, Count], BeforeValidator(partial(plain_keys, what="card"))]


class Recipe(Table):
    procedure: Name
    inputs: Counts
    byproduct: Name | None = None

    def spelt_as(self, names: list[str]) -> "Recipe":
        inputs = {as_listed(name, names): count for name, count in self.inputs.items()}
        if len(inputs) < len(self.inputs):
            raise ValueError(f"the inputs {', '.join(self.inputs)} name one card twice; keep one")
        byproduct = self.byproduct and as_listed(self.byproduct, names)
        return Recipe(procedure=as_listed(self.procedure, names), inputs=inputs, byproduct=byproduct)


class Substance(Table):
    name: Name
    copies: Count
    recipes: tuple[Recipe, ...]


class CardSet(Table):
    """The deck and recipes of Opus."""

    format: Format1 = 1
    elements: Counts
    procedures: Counts
    substances: tuple[Substance, ...]
    goal: Name | None = None  # the winning substance, unless the game is given another

    @field_validator("substances")
    @classmethod
    def _one_spelling(cls, substances: tuple[Substance, ...], info: ValidationInfo) -> tuple[Substance, ...]:
        names = [*(each.name for each in substances), *info.data.get("elements", ()), *info.data.get("procedures", ())]
        return tuple(
            each.model_copy(update={"recipes": tuple(recipe.spelt_as(names) for recipe in each.recipes)})
            for each in substances
        )

    @field_validator("goal")
    @classmethod
    def _goal_as_listed(cls, goal: str | None, info: ValidationInfo) -> str | None:
        return goal and as_listed(goal, [each.name for each in info.data.get("substances", ())])

    @cached_property
    def substance_names(self) -> tuple[str, ...]:
        return tuple(substance.name for substance in self.substances)

    @cached_property
    def copies(self) -> dict[str, int]:
        """Every card's copies, in the order of card ids: substances, elements, procedures."""
        return {substance.name: substance.copies for substance in self.substances} | self.elements | self.procedures

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.copies)

    @property
    def hash(self) -> str:
        """The same for all files that play the same. The order of cards counts, since it sets their ids.

        The goal does not: it is an option of the game, and is stored with the others.
        """
        recipes = [[(r.procedure, r.inputs, r.byproduct) for r in each.recipes] for each in self.substances]
        return content_hash([list(self.copies.items()), len(self.elements), recipes])

    def build_order(self) -> list[str]:
        """The substances that can be made, each after its inputs; in a loop, after those of one recipe."""
        made: list[str] = []
        while True:
            ready = {
                substance.name: [r.inputs.keys() <= {*self.elements, *made} for r in substance.recipes]
                for substance in self.substances
                if substance.name not in made
            }
            batch = [name for name, recipes in ready.items() if recipes and all(recipes)]
            batch = batch or [name for name, recipes in ready.items() if any(recipes)][:1]
            if not batch:
                return made
            made += batch

    @cached_property
    def plan_lengths(self) -> dict[str, int]:
        """The fewest productions that make each substance from nothing, without byproducts."""
        lengths = dict.fromkeys(self.elements, 0)
        recipes = {substance.name: substance.recipes for substance in self.substances}
        for name in self.build_order():
            ready = [recipe.inputs for recipe in recipes[name] if recipe.inputs.keys() <= lengths.keys()]
            lengths[name] = 1 + min(sum(count * lengths[card] for card, count in each.items()) for each in ready)
        return {name: lengths[name] for name in self.substance_names}

    @model_validator(mode="after")
    def _is_playable(self) -> Self:
        names = Counter([*self.substance_names, *self.elements, *self.procedures])
        for what, count, limit in (
            ("substances", len(self.substances), s.MAX_SUBSTANCES),
            ("kinds of card", names.total(), s.MAX_KINDS),
            ("cards", sum(self.copies.values()), s.MAX_CARDS),
            ("recipes", sum(len(substance.recipes) for substance in self.substances), s.MAX_RECIPES),
        ):
            if not 1 <= count <= limit:
                raise ValueError(f"the file has {count} {what}; the limit is 1 to {limit}")
        if doubled := [name for name, count in names.items() if count > 1]:
            raise ValueError(f"the card {doubled[0]!r} is listed twice; keep one")
        for substance in self.substances:
            for number, recipe in enumerate(substance.recipes, 1):
                if problem := self._recipe_problem(substance.name, recipe):
                    raise ValueError(f"substances {substance.name!r}, recipes #{number}, {problem}")
        made = self.build_order()
        # One without recipes comes first: it is the cause, and those made from it only follow.
        for substance in sorted(self.substances, key=lambda substance: bool(substance.recipes)):
            if substance.name not in made:
                stuck = sorted({name for r in substance.recipes for name in r.inputs} - {*made, *self.elements})
                cause = f"it needs {stuck[0]!r}, which cannot be made either" if stuck else "it has no recipe"
                raise ValueError(
                    f"substances {substance.name!r}, recipes: it can never be made, since {cause}; "
                    "add a recipe that starts from elements or from substances that can be made"
                )
        if self.goal is not None:
            self.checked_goal(self.goal)
        return self

    def checked_goal(self, goal: object) -> str:
        """The substance that `goal` names, if it can be made."""
        name = known_card("goal", goal, self.substance_names)
        if (length := self.plan_lengths[name]) > s.MAX_PLAN_LENGTH:
            raise InputError(
                f"the goal {name!r} takes {length:,} productions, and the limit is {s.MAX_PLAN_LENGTH:,}; "
                "choose a nearer goal"
            )
        return name

    def _recipe_problem(self, output: str, recipe: Recipe) -> str | None:
        if recipe.procedure not in self.procedures:
            return f"procedure: {unknown('procedure', recipe.procedure, self.procedures)}"
        if recipe.byproduct not in (None, *self.substance_names):
            return f"byproduct: {unknown('substance', recipe.byproduct, self.substance_names)}"
        if recipe.byproduct == output or {output, recipe.byproduct} & recipe.inputs.keys():
            return "inputs: the inputs, the output and the byproduct must be different cards"
        if not 1 <= len(recipe.inputs) <= s.MAX_INPUTS:
            return f"inputs: list 1 to {s.MAX_INPUTS} different cards"
        for name, count in recipe.inputs.items():
            if name not in self.elements and name not in self.substance_names:
                return f"inputs: {unknown('element or substance', name, [*self.elements, *self.substance_names])}"
            if count > self.copies[name]:
                return f"inputs: it can never be made, since the deck has only {self.copies[name]} {name}; use fewer"
        from_hand = 2 + sum(count for name, count in recipe.inputs.items() if name in self.elements)
        if from_hand > MAX_CARDS_FROM_HAND:
            return (
                f"inputs: it never fits a hand, since it takes {from_hand} cards with the procedure and the "
                f"output, and a turn starts with at most {MAX_CARDS_FROM_HAND}; use fewer elements"
            )
        return None


@cache
def _shipped(file: Path) -> CardSet:
    return load_cards(file)


def load_cards(cards: FilePath | CardSet | None = None) -> CardSet:
    """Read and check a card file. None gives the default set, and "market" or "short" that built-in one."""
    if isinstance(cards, str) and (name := plain_name(cards)) in BUILT_IN:
        return _shipped(DEFAULT_FILE.with_stem(name))
    return load_card_set(cards, CardSet, partial(_shipped, DEFAULT_FILE), "name")
