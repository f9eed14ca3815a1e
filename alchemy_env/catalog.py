"""The games by name."""

import inspect
from typing import Any

from alchemy_env.core.game import Game
from alchemy_env.duel.game import Duel
from alchemy_env.errors import InputError, shown, unknown
from alchemy_env.formats.files import known_name, plain_name
from alchemy_env.opus.game import Opus

GAMES: dict[str, type[Game]] = {}


def register_game(rules: type[Game]) -> None:
    """Make a game known by its id, such as `duel_v1`, to `make_game`, records and every command."""
    needed = ("name", "version", "rules", "state_dtype", "faults")
    if not (isinstance(rules, type) and issubclass(rules, Game) and all(hasattr(rules, each) for each in needed)):
        raise InputError(f"register_game takes a subclass of Game that sets {', '.join(needed)}")
    if not rules.name or plain_name(rules.name) != rules.name:
        raise InputError(f"a game's name must be lower case with underscores, not {shown(rules.name)}")
    versioned = f"{rules.name}_v{rules.version}"
    if GAMES.setdefault(versioned, rules) is not rules:
        raise InputError(f"{versioned} is registered already; give other rules the next version")
    # A bare name keeps meaning version 0, so that programs and stored configs keep their results.
    if rules.version == 0:
        GAMES[rules.name] = rules


register_game(Duel)
register_game(Opus)


def game_class(name: str) -> type[Game]:
    return GAMES[known_name("game", name, GAMES)]


def game_id(name: str) -> str:
    rules = game_class(name)
    return f"{rules.name}_v{rules.version}"


def option_names(name: str) -> list[str]:
    """The keywords that `make_game(name)` takes."""
    return list(inspect.signature(game_class(name)).parameters)


def make_game(name: str, /, **options: Any) -> Game:
    """The game of this name or id, with these cards and options."""
    allowed = option_names(name)
    if "cards" not in allowed:
        game_class(name).load_cards(options.pop("cards", None))  # it refuses any but None
    for option in options:
        if option not in allowed:
            raise InputError(unknown(f"{name} option", option, allowed))
    return game_class(name)(**options)
