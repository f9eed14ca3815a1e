"""How fair a card set is, measured on one agent's games against itself."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from alchemy_agents.analysis.duel import balance_tables
from alchemy_agents.analysis.frames import decisions_frame
from alchemy_agents.analysis.sampling import distinct, play_games
from alchemy_agents.core.command import one_command
from alchemy_agents.core.kit import kit_for
from alchemy_agents.evaluation.matches import resolve_games
from alchemy_agents.registry import AgentSpec, make_agent
from alchemy_agents.search.engine import Engine
from alchemy_env import InputError
from alchemy_env.catalog import game_class

_TABLES = {"duel": balance_tables}


@one_command()
def balance(
    agent: AgentSpec = "mcts:400",
    games: int = 2000,
    seed: int = 0,
    cards: Any = None,
    on_progress: Callable[[int, int], None] | None = None,
    *,
    game: str = "duel",
    **options: Any,
) -> dict[str, pd.DataFrame]:
    """The first player's edge, each character's win rate, the matchups and the use of each action.

    These are Duel's tables; another `game` has those of its kit. Other keywords go to the game.
    """
    if (tables := kit_for(game).balance or _TABLES.get(game_class(game).name)) is None:
        raise InputError(f"{game} has no tables of balance")
    variant = resolve_games(game, cards=cards, **options)[0]
    if isinstance(player := make_agent(agent, variant), Engine):
        agent = player  # one engine in all seats searches a deal's equal games only once
    seated = [agent] * variant.num_players
    records = play_games(game, seated, games, seed, cards=cards, on_progress=on_progress, **options)
    return tables(decisions_frame(distinct(records)), variant.cards)
