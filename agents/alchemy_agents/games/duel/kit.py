"""Duel's kit."""

from alchemy_agents.core.kit import DEFAULTS, SHIPPED, Kit
from alchemy_agents.games.duel.columns import columns
from alchemy_agents.games.duel.greedy import KNOWLEDGE
from alchemy_agents.games.duel.guide import DuelGuide
from alchemy_env.duel.random_cards import random_cards

KIT = Kit(
    KNOWLEDGE,
    DuelGuide,
    defaults=lambda _settings: [DEFAULTS / "duel_v0-format1.toml"],
    policies=lambda _game: {"ppo-v0": SHIPPED / "duel_v0.safetensors"},
    columns=columns,
    random_cards=random_cards,
)
