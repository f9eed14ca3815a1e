"""Two alchemy card games as PettingZoo environments and as batches. Importing registers their ids."""

import pettingzoo

from alchemy_env import duel_v0, opus_v0
from alchemy_env.aec import AlchemyEnv
from alchemy_env.batch import Batch, Step
from alchemy_env.catalog import GAMES, make_game
from alchemy_env.errors import IllegalActionError, InputError
from alchemy_env.game import Game
from alchemy_env.sampling import sample_legal

__all__ = [
    "GAMES",
    "AlchemyEnv",
    "Batch",
    "Game",
    "IllegalActionError",
    "InputError",
    "Step",
    "duel_v0",
    "make_game",
    "opus_v0",
    "sample_legal",
]

pettingzoo.register("aec", "alchemy/duel-v0", entry_point="alchemy_env.duel_v0:env")
pettingzoo.register("aec", "alchemy/opus-v0", entry_point="alchemy_env.opus_v0:env")
