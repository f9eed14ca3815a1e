"""How often agents choose a behaviour when they could, in recorded games and through a run's kept weights."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from alchemy_agents.analysis.frames import Records, as_records, replay_together
from alchemy_agents.analysis.sampling import distinct, play_games
from alchemy_agents.analysis.tables import shares
from alchemy_agents.core.agent import Request
from alchemy_agents.evaluation.behaviours import Moves, behaviour
from alchemy_agents.evaluation.matches import resolve_games
from alchemy_agents.networks.history import kept_weights
from alchemy_agents.registry import AgentSpec, make_agent
from alchemy_env import Game, InputError
from alchemy_env.formats.files import FilePath

WINS = "wins"


def choices(records: Records, behaviours: Mapping[str, Moves | Sequence[Moves]], cards: Any = None) -> pd.DataFrame:
    """A row for each behaviour and decision at which the mover could choose it or not. `chosen` says which.

    The records must have one layout. `behaviours` gives sets of moves by label, as `forbid` takes them.
    """
    loaded, pieces = as_records(records, cards), []
    sets = {label: behaviour(loaded[0].game, moves) for label, moves in behaviours.items()}
    decided = np.zeros((len(loaded), loaded[0].game.num_players), np.bool_)
    for positions, rows, actions in replay_together(loaded):
        seats, options = positions.states["player"][rows], positions.legal[rows].sum(axis=1)
        request = Request(positions, rows, rows, ~decided[rows, seats])
        decided[rows, seats] = True
        for number, each in enumerate(sets.values()):
            marks = each.marks(request)
            (open_to,) = np.nonzero(marks.any(axis=1) & (marks.sum(axis=1) < options))
            turns, chosen = positions.states["turn"][rows[open_to]], marks[open_to, actions[open_to]]
            pieces.append(np.stack([np.full(len(open_to), number), rows[open_to], seats[open_to], turns, chosen]))
    number, game, player, turn, chosen = np.concatenate([np.zeros((5, 0), int), *pieces], axis=1)
    return pd.DataFrame(
        {
            "behaviour": np.array(list(sets), object)[number],
            **{"game": game, "seed": np.array([record.seed for record in loaded])[game], "turn": turn},
            **{"player": player, "agent": np.array([record.agents for record in loaded], object)[game, player]},
            "chosen": chosen.astype(bool),
        }
    )


def through_training(
    game: str | Game,
    run: FilePath,
    behaviours: Mapping[str, Moves | Sequence[Moves]],
    rival: AgentSpec = "greedy",
    games: int = 200,
    **options: Any,
) -> pd.DataFrame:
    """For each of a run's kept weights, against `rival`: its wins, and how often it chooses each behaviour."""
    if not (kept := kept_weights(run)):
        raise InputError(f"{run} has no kept weights; train with keep_every above 0")
    table, tables = resolve_games(game, **options)[0], []
    for steps, file in kept.items():
        agent = make_agent(file, table)
        records = distinct(play_games(game, [agent, *[rival] * (table.num_players - 1)], games, **options))
        won = [(each.seed, each.agents.index(agent.name) in each.winners) for each in records]
        chosen = choices(records, behaviours)
        own = chosen[chosen["agent"] == agent.name]
        both = pd.concat([pd.DataFrame(won, columns=["seed", "chosen"]).assign(behaviour=WINS), own])
        tables.append(shares(both, "behaviour", "chosen").assign(steps=steps))
    places = {name: place for place, name in enumerate([WINS, *behaviours])}
    return pd.concat(tables).sort_values(
        "behaviour", key=lambda names: names.map(places), kind="stable", ignore_index=True
    )
