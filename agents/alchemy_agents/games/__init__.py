"""A kit for each built-in game. Importing registers them."""

from alchemy_agents.core.kit import register_kit
from alchemy_agents.games.duel.kit import KIT as DUEL
from alchemy_agents.games.opus.kit import KIT as OPUS

register_kit("duel_v0", DUEL)
register_kit("opus_v0", OPUS)
