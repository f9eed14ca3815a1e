"""How often agents choose a behaviour when they could, in recorded games and through a run's kept weights."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from alchemy_agents.analysis.frames import decisions_frame, own_rows, replay_together
from alchemy_agents.analysis.sampling import play_games
from alchemy_agents.analysis.tables import shares
from alchemy_agents.core.agent import Request
from alchemy_agents.core.records import Record, Records, as_records
from alchemy_agents.evaluation.matches import resolve_games
from alchemy_agents.evaluation.restricted import Moves, behaviour
from alchemy_agents.networks.history import kept_weights
from alchemy_agents.registry import AgentSpec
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


def choice_rates(records: Sequence[Record], behaviours: Mapping[str, Moves | Sequence[Moves]]) -> pd.DataFrame:
    """How often a match's first agent chooses each behaviour when it could. One that it never could has no row."""
    own = own_rows(choices(records, behaviours), records[0].game.num_players)
    return shares(own.astype({"behaviour": pd.CategoricalDtype(list(behaviours))}), "behaviour", "chosen")


def milestones_by_game(decisions: pd.DataFrame, milestones: Mapping[str, str]) -> pd.DataFrame:
    """For each game, whether some row of a `decisions_frame` matches each query, such as "silver > 0"."""
    hits = pd.DataFrame({label: decisions.eval(query) for label, query in milestones.items()})
    return hits.groupby([decisions["game"], decisions["seed"]]).any()


def reached(decisions: pd.DataFrame, milestones: Mapping[str, str]) -> pd.DataFrame:
    """The share of games in which each milestone of `milestones_by_game` is reached."""
    by_game = milestones_by_game(decisions, milestones).reset_index("seed")
    rows = by_game.melt("seed", var_name="behaviour", value_name="reached")
    return shares(rows.astype({"behaviour": pd.CategoricalDtype(list(milestones))}), "behaviour", "reached")


def through_training(
    game: str | Game,
    run: FilePath,
    behaviours: Mapping[str, Moves | Sequence[Moves]],
    rival: AgentSpec = "greedy",
    games: int = 200,
    *,
    milestones: Mapping[str, str] | None = None,
    points: int | None = None,
    seed: int = 0,
    **options: Any,
) -> pd.DataFrame:
    """For each of a run's kept weights, against `rival`: its wins, and how often it chooses each behaviour.

    `milestones` are as in `milestones_by_game`. With `points`, only that many of the weights play, spread over the run.
    """
    if not (kept := list(kept_weights(run).items())):
        raise InputError(f"{run} has no kept weights; train with keep_every above 0")
    seats, tables = resolve_games(game, **options)[0].num_players, []
    milestones = {WINS: "won", **(milestones or {})}
    for index in np.unique(np.linspace(len(kept) - 1, 0, points or len(kept)).round().astype(int)):
        steps, file = kept[index]
        records = play_games(game, [file, *[rival] * (seats - 1)], games, seed, **options)
        own = own_rows(decisions_frame(records), seats)
        tables += [each.assign(steps=steps) for each in (reached(own, milestones), choice_rates(records, behaviours))]
    places = {name: place for place, name in enumerate([*milestones, *behaviours])}
    table = pd.concat(tables).astype({"behaviour": str})
    return table.sort_values("behaviour", key=lambda names: names.map(places), kind="stable", ignore_index=True)


def emergence(table: pd.DataFrame) -> pd.DataFrame:
    """What clearly rose or fell in `through_training`, by the steps at which half of the change was made."""
    rows = []
    for name, points in table.groupby("behaviour", sort=False):
        first, last = points.iloc[0], points.iloc[-1]
        if last["low"] > first["high"] or last["high"] < first["low"]:
            made = (points["value"] - first["value"]) / (last["value"] - first["value"])
            rows.append((name, points["steps"][made >= 0.5].iloc[0], first["value"], last["value"]))
    return pd.DataFrame(rows, columns=["behaviour", "steps", "first", "last"]).sort_values("steps", kind="stable")
