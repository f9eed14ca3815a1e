"""Opus Magnum, version 0."""

from collections.abc import Sequence

from alchemy_env.core.aec import AlchemyEnv
from alchemy_env.core.batch import Batch, games_for
from alchemy_env.formats.files import FilePath
from alchemy_env.opus.cards import CardSet, load_cards
from alchemy_env.opus.game import MAX_OFFERS, MAX_ROUNDS, OFFERS, Opus
from alchemy_env.opus.random_cards import random_cards

__all__ = ["CardSet", "batch", "env", "load_cards", "random_cards", "raw_env"]


def env(
    render_mode: str | None = None,
    illegal: str = "raise",
    cards: FilePath | CardSet | None = None,
    num_players: int = 2,
    max_offers: int = MAX_OFFERS,
    max_rounds: int = MAX_ROUNDS,
    goal: str | None = None,
    *,
    offers: str = OFFERS,
    view: str | None = None,
    max_cycles: int | None = None,
) -> AlchemyEnv:
    """One game of Opus as a PettingZoo AEC environment.

    `cards` is a card file, a card set, "market" or "short". The goal is `goal`, or else the one that the cards name.
    `max_offers` limits the offers in a turn, and 0 turns trading off. With `offers="pairs"`, an offer is one decision.
    The game is truncated after `max_rounds` rounds, which PettingZoo calls `max_cycles`.
    """
    rounds = max_rounds if max_cycles is None else max_cycles
    return AlchemyEnv(Opus(cards, num_players, max_offers, rounds, goal, offers), render_mode, illegal, view)


raw_env = env


def batch(
    num_games: int,
    autoreset: bool = True,
    threads: int = 1,
    cards: FilePath | CardSet | Sequence[FilePath | CardSet] | None = None,
    num_players: int = 2,
    max_offers: int = MAX_OFFERS,
    max_rounds: int = MAX_ROUNDS,
    goal: str | None = None,
    *,
    offers: str = OFFERS,
) -> Batch:
    """Many games. Given a list of card sets with the same names and recipe counts, episodes take them in turn."""
    games = games_for(lambda card_set: Opus(card_set, num_players, max_offers, max_rounds, goal, offers), cards)
    return Batch(games, num_games, autoreset, threads)
