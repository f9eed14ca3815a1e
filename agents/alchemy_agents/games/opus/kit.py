"""Opus's kit."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from alchemy_agents.core.kit import Kit
from alchemy_agents.games.opus.agents import TREE_SEARCHES, PassiveAgent, guided_search, make_engine, make_hoarder
from alchemy_agents.games.opus.analysis import behaviours, columns
from alchemy_agents.games.opus.assisted.plans import progress
from alchemy_agents.games.opus.chances import OpusAnnotator
from alchemy_agents.games.opus.scripted.greedy import KNOWLEDGE, goal_ladder
from alchemy_agents.games.opus.tasks import TASKS, TEST_OPPONENTS
from alchemy_env.opus.cards import load_cards
from alchemy_env.opus.game import GOAL, Opus
from alchemy_env.opus.random_cards import random_cards

SHIPPED, PRESETS = Path(__file__).with_name("weights"), Path(__file__).with_name("presets")


def _defaults(choice: Mapping[str, Any]) -> list[Path]:
    """Only the assisted network is told the recipes, which several card sets call for."""
    cards = choice.get("options.cards")
    return [PRESETS / "assisted.toml"] if isinstance(cards, list) and len(cards) > 1 else []


def _policies(game: Opus) -> dict[str, Path]:
    """`ppo-v2` knows one card set and its goal, so in any other game `ppo` is the policy that is told the recipes."""
    cards, prefix = ("market", "opus_market") if game.cards_hash == load_cards("market").hash else (None, "opus")
    stems = {"ppo-v2": f"{prefix}_v2", "ppo-v1": f"{prefix}_v1", "ppo-v0": "opus_v0"}
    if game.cards_hash != load_cards(cards).hash or game.options["goal"] != (game.cards.goal or GOAL):
        del stems["ppo-v2"]
    return {name: SHIPPED / f"{stem}.safetensors" for name, stem in stems.items()}


KIT = Kit(
    KNOWLEDGE,
    guide=OpusAnnotator,
    agents={"engine": make_engine, "hoarder": make_hoarder, "passive": PassiveAgent},
    tree_searches=TREE_SEARCHES,
    guided_search=guided_search,
    networks={
        "cards": "alchemy_agents.games.opus.assisted.network:CardsNetwork",
        "counts": "alchemy_agents.games.opus.policy.counts:CountsNetwork",
        "hand": "alchemy_agents.games.opus.policy.network:OpusNetwork",
        "value": "alchemy_agents.games.opus.engine.network:AfterstateNetwork",
    },
    presets=PRESETS,
    defaults=_defaults,
    policies=_policies,
    columns=columns,
    random_cards=random_cards,
    behaviours=behaviours,
    ladder=goal_ladder,
    progress=progress,
    tasks=TASKS,
    test_opponents={mark: SHIPPED / "heldout" / f"{name}.safetensors" for name, mark in TEST_OPPONENTS.items()},
    counters=lambda game: [f"hoarder:{card}" for card in game.cards.procedures],
)
