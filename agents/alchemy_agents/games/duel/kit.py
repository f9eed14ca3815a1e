"""Duel's kit."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from alchemy_agents.core.kit import Kit
from alchemy_agents.evaluation.review import Annotator
from alchemy_agents.games.duel.analysis import behaviours, columns
from alchemy_agents.games.duel.engine import SHIPPED, make_engine
from alchemy_agents.games.duel.inputs import slot_map
from alchemy_agents.games.duel.scripted import KNOWLEDGE
from alchemy_agents.games.duel.tasks import TASKS, TEST_OPPONENTS
from alchemy_env.duel import log
from alchemy_env.duel.game import Duel
from alchemy_env.duel.random_cards import random_cards

PRESETS = Path(__file__).with_name("presets")


class DuelAnnotator(Annotator):
    report = staticmethod(log.entry)


def defaults(choice: Mapping[str, Any]) -> list[Path]:
    """Only the slot network reads what a card does, which several card sets call for."""
    cards = choice.get("options.cards")
    return [PRESETS / "slots.toml"] if isinstance(cards, list) and len(cards) > 1 else []


def policies(game: Duel) -> dict[str, Path]:
    """The later ones know the default cards by name, so on any others `ppo` is the policy that reads them."""
    any_cards = {"ppo-v0": SHIPPED / "duel_v0.safetensors"}
    default_cards = {f"ppo-v{number}": SHIPPED / f"duel_ppo_v{number}.safetensors" for number in (3, 2, 1)}
    return default_cards | any_cards if game.cards_hash == game.load_cards().hash else any_cards | default_cards


KIT = Kit(
    KNOWLEDGE,
    guide=DuelAnnotator,
    agents={"engine": make_engine},
    networks={
        "cards": "alchemy_agents.games.duel.policy:CardNetwork",
        "value": "alchemy_agents.games.duel.treestrap:PositionNetwork",
    },
    presets=PRESETS,
    defaults=defaults,
    policies=policies,
    columns=columns,
    random_cards=random_cards,
    behaviours=behaviours,
    slots=slot_map(),
    tasks=TASKS,
    test_opponents={mark: SHIPPED / "heldout" / f"{name}.safetensors" for name, mark in TEST_OPPONENTS.items()},
)
