"""The games by name."""

import inspect
from typing import Any

from alchemy_env.duel.game import Duel
from alchemy_env.errors import InputError, unknown
from alchemy_env.files import known_name
from alchemy_env.game import Game
from alchemy_env.opus.game import Opus

# A bare name keeps meaning version 0, so that programs and stored configs keep their results.
GAMES: dict[str, type[Game]] = {"duel": Duel, "duel_v0": Duel, "opus": Opus, "opus_v0": Opus}


def game_class(name: str) -> type[Game]:
    return GAMES[known_name("game", name, GAMES)]


def option_names(name: str) -> list[str]:
    """The keywords that `make_game(name)` takes."""
    return list(inspect.signature(game_class(name)).parameters)


def make_game(name: str, /, **options: Any) -> Game:
    allowed = option_names(name)
    for option in options:
        if option not in allowed:
            raise InputError(unknown(f"{name} option", option, allowed))
    return game_class(name)(**options)
