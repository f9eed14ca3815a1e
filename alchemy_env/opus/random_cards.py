"""Random Opus card sets, for training on some sets and testing on others."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeVar

from alchemy_env.errors import whole_number
from alchemy_env.jit.rng import derive_seed
from alchemy_env.opus.cards import CardSet, load_cards

Choice = TypeVar("Choice")
_PLAN_LENGTHS = range(4, 17)
_RAW_SUBSTANCES = 4  # made from elements alone, so that every tree has leaves
_REACH = 6  # a recipe's inputs are among the substances just before it, or trees would stay shallow
# A plan makes no substance more often than this. With more, players tie up all its copies and wait on each other.
_MOST_OF_ONE = 2


def random_cards(seed: int) -> CardSet:
    """The default deck with the recipes and the goal of this seed. Its shortest plan has 4 to 16 productions.

    Every substance keeps its number of recipes, so all these sets have the default set's layout.
    """
    seed, deck = whole_number("seed", seed, 0), load_cards()
    attempt = 0
    while (cards := _attempt(deck, seed, attempt)) is None:
        attempt += 1
    return cards


def _pick(choices: Sequence[Choice], *key: object) -> Choice:
    """A hashed draw, so that a seed's set never depends on a library's generator."""
    return choices[derive_seed("opus cards", *key) % len(choices)]


def _attempt(deck: CardSet, seed: int, attempt: int) -> CardSet | None:
    """None if no substance turns out to be as far away as this seed's goal must be."""
    order = sorted(deck.substances, key=lambda each: derive_seed("opus order", seed, attempt, each.name))
    raw = [each.name for each in order[:_RAW_SUBSTANCES]]
    plans: dict[str, Counter[str]] = {}  # what the shortest way to each substance makes
    recipes: dict[str, list[dict[str, Any]]] = {}
    for substance in order:
        name, ways = substance.name, []
        for number, printed in enumerate(substance.recipes):
            key = seed, attempt, name, number
            inputs, plan = _substance_inputs({} if name in raw else plans, key)
            elements = range(_pick((0, 1, 1, 2) if inputs else (2, 2, 3), *key, "elements"))
            inputs.update(_pick(list(deck.elements), *key, "element", index) for index in elements)
            recipe = {"procedure": _pick(list(deck.procedures), *key, "procedure"), "inputs": dict(inputs)}
            if printed.byproduct:
                recipe["byproduct"] = _pick([each for each in raw if each not in (name, *inputs)], *key, "byproduct")
            recipes.setdefault(name, []).append(recipe)
            ways.append(plan + Counter([name]))
        plans[name] = min(ways, key=Counter.total)
    length = _pick(_PLAN_LENGTHS, seed, "length")
    # A byproduct could save a step, and the plan would then be shorter than counted.
    savers = {each.name for each in deck.substances if any(recipe.byproduct for recipe in each.recipes)}
    goals = [name for name, plan in plans.items() if plan.total() == length and not savers & plan.keys()]
    if not goals:
        return None
    substances = [{"name": each.name, "copies": each.copies, "recipes": recipes[each.name]} for each in deck.substances]
    return CardSet.model_validate(
        {"goal": goals[0], "elements": deck.elements, "procedures": deck.procedures, "substances": substances}
    )


def _substance_inputs(plans: dict[str, Counter[str]], key: tuple[object, ...]) -> tuple[Counter[str], Counter[str]]:
    """Up to two earlier substances for one recipe, and all that their shortest ways make."""
    inputs: Counter[str] = Counter()
    whole: Counter[str] = Counter()
    for index in range(_pick((0, 1, 1, 1, 1, 2, 2, 2, 2, 2), *key, "substances")):
        fitting = [name for name, plan in plans.items() if max((whole + plan).values()) <= _MOST_OF_ONE]
        if fitting:
            chosen = _pick(fitting[-_REACH:], *key, "substance", index)
            inputs[chosen] += 1
            whole += plans[chosen]
    return inputs, whole
