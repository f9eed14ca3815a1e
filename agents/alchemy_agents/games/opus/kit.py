"""Opus's kit."""

from alchemy_agents.core.kit import DEFAULTS, SHIPPED, Kit
from alchemy_agents.games.opus.columns import columns
from alchemy_agents.games.opus.greedy import KNOWLEDGE
from alchemy_agents.games.opus.guide import OpusGuide

KIT = Kit(
    KNOWLEDGE,
    OpusGuide,
    defaults=lambda _settings: [DEFAULTS / "opus_v0-format1.toml"],
    policies=lambda _game: {"ppo-v0": SHIPPED / "opus_v0.safetensors"},
    columns=columns,
)
