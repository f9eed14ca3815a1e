"""Dueling Alchemists, version 0."""

from collections.abc import Sequence

from alchemy_env.core.aec import AlchemyEnv
from alchemy_env.core.batch import Batch, games_for
from alchemy_env.duel.cards import CardSet, load_cards
from alchemy_env.duel.game import MAX_TURNS, Duel
from alchemy_env.duel.random_cards import random_cards
from alchemy_env.errors import whole_number
from alchemy_env.formats.files import FilePath

__all__ = ["CardSet", "batch", "env", "load_cards", "random_cards", "raw_env"]


def env(
    render_mode: str | None = None,
    illegal: str = "raise",
    cards: FilePath | CardSet | None = None,
    max_turns: int = MAX_TURNS,
    *,
    view: str | None = None,
    max_cycles: int | None = None,
    optional_energy: str = "take",
    head_start: int = 0,
) -> AlchemyEnv:
    """One game of Duel as a PettingZoo AEC environment.

    `cards` is a card file, a card set or "balanced". The game is truncated after `max_turns` turns in all, or after
    `max_cycles` turns for each player.

    With `optional_energy="ask"`, the Thief and the Silversmith decide about their Energy.
    `head_start` is more Lead for the second seat; 3 evens out the seats.
    """
    if max_cycles is not None:
        max_turns = 2 * whole_number("max_cycles", max_cycles, 1)
    return AlchemyEnv(Duel(cards, max_turns, optional_energy, head_start), render_mode, illegal, view)


raw_env = env


def batch(
    num_games: int,
    autoreset: bool = True,
    threads: int = 1,
    cards: FilePath | CardSet | Sequence[FilePath | CardSet] | None = None,
    max_turns: int = MAX_TURNS,
    *,
    optional_energy: str = "take",
    head_start: int = 0,
) -> Batch:
    """Many games. Given a list of card sets, the episodes take them in turn."""
    games = games_for(lambda card_set: Duel(card_set, max_turns, optional_energy, head_start), cards)
    return Batch(games, num_games, autoreset, threads)
