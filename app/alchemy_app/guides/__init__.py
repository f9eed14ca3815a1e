"""What a person needs to be told about each game."""

from alchemy_agents.core.kit import kit_for
from alchemy_app.guides.base import Guide
from alchemy_app.guides.duel import DuelGuide
from alchemy_app.guides.opus import OpusGuide
from alchemy_env import Game
from alchemy_env.catalog import game_class

_BUILT_IN: dict[str, type[Guide]] = {"duel": DuelGuide, "opus": OpusGuide}


def guide_for(game: Game | str) -> Guide:
    """The guide that the game's kit names, or else the app's own."""
    name = game_class(game).name if isinstance(game, str) else game.name
    own = kit_for(game).guide
    return (own if own is not None and issubclass(own, Guide) else _BUILT_IN.get(name, Guide))()
