"""How fair a Duel card set is, judged from one agent's games against itself."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from alchemy_agents.analysis import duel
from alchemy_agents.analysis.frames import decisions_frame
from alchemy_agents.analysis.sampling import distinct, play_games
from alchemy_agents.evaluation.matches import resolve_games
from alchemy_agents.registry import AgentSpec, make_agent
from alchemy_agents.search.engine import Engine
from alchemy_env.duel.cards import CardSet
from alchemy_env.formats.files import FilePath


def balance(
    agent: AgentSpec = "mcts:400",
    games: int = 2000,
    seed: int = 0,
    cards: FilePath | CardSet | None = None,
    on_progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> dict[str, pd.DataFrame]:
    """The first player's edge, each character's win rate, the matchups and the use of each action.

    Other keywords go to the game. With `optional_energy="ask"`, a further table says how often Energy is declined.
    """
    if isinstance(player := make_agent(agent, resolve_games("duel", cards=cards, **options)[0]), Engine):
        agent = player  # one engine in both seats searches a deal's two equal games only once
    records = play_games("duel", [agent, agent], games, seed, cards=cards, on_progress=on_progress, **options)
    decisions = decisions_frame(distinct(records))
    tables = {
        "first_player": duel.first_player(decisions),
        "characters": duel.character_rates(decisions),
        "matchups": duel.matchups(decisions).reset_index(),
        "action_kinds": duel.uses_a_game(decisions, "kind"),
        "actions": duel.action_use(decisions, records[0].game.cards),
    }
    answers = duel.energy_declined(decisions)
    return tables | ({"energy_declined": answers} if len(answers) else {})
