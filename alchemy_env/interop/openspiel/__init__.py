"""The games in OpenSpiel. Importing registers python_alchemy_duel and python_alchemy_opus."""

from alchemy_env.interop.openspiel.duel import DuelPlay
from alchemy_env.interop.openspiel.game import Mirror, SpielGame, SpielState, register, spiel_game
from alchemy_env.interop.openspiel.opus import OpusPlay

__all__ = ["Mirror", "SpielGame", "SpielState", "spiel_game"]

register(DuelPlay)
register(OpusPlay)
