"""`hoarder` by name, with or without the procedure to hoard."""

from alchemy_agents.core.agent import Agent
from alchemy_agents.core.baselines import ScriptedAgent
from alchemy_agents.games.opus.scripted.greedy import HOARDER_OF
from alchemy_env import InputError
from alchemy_env.errors import unknown
from alchemy_env.opus.game import Opus
from alchemy_env.opus.names import known_card

_NAME = "hoarder-v0"


def make_hoarder(name: str, game: Opus, seed: int) -> Agent:
    family, colon, card = name.partition(":")
    if family.lower() not in ("hoarder", _NAME):
        raise InputError(unknown("opus agent", name, ["hoarder", _NAME, "hoarder:CARD"]))
    if not colon:
        return ScriptedAgent(_NAME, game, seed, "hoarder")
    procedure = known_card("procedure to hoard", card, game.cards.procedures)
    return ScriptedAgent(f"{_NAME}:{procedure}", game, seed, HOARDER_OF + game.cards.names.index(procedure))
