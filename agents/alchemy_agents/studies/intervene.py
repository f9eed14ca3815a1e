"""What a behaviour is worth: an agent plays the same deals as it is, and with the behaviour forbidden or forced."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from alchemy_agents.analysis.sampling import recorded_match
from alchemy_agents.core.command import one_command
from alchemy_agents.core.records import Record
from alchemy_agents.core.statistics import mean_interval, share_interval
from alchemy_agents.evaluation import restricted
from alchemy_agents.evaluation.matches import play_against, resolve_games
from alchemy_agents.evaluation.restricted import Moves, behaviour
from alchemy_agents.interop.journal import keeping_answers
from alchemy_agents.registry import AgentSpec, make_agent
from alchemy_env import Game, InputError
from alchemy_env.errors import is_list
from alchemy_env.jit.rng import checked_seed, derive_seed

# One row, a list of rows, or rows by label. A row may be a tuple of several sets of moves.
Trials: TypeAlias = Moves | Sequence[Moves | Sequence[Moves]] | Mapping[str, Moves | Sequence[Moves]]
UNCHANGED = "unchanged"
NEGLIGIBLE = 0.05  # only an interval that lies within this of 0 shows that there is no difference


@one_command()
def intervene(
    game: str | Game,
    agent: AgentSpec,
    *,
    forbid: Trials = (),
    force: Trials = (),
    rival: AgentSpec | None = None,
    games: int = 1000,
    seed: int = 0,
    measure: Callable[[list[Record]], Any] | None = None,
    on_progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Measure what some behaviours are worth, by forbidding or forcing them against `rival` or the agent itself.

    It returns a row for the agent as it is, and one for each entry of `forbid` and `force`.

    `value` is its win rate. `change` is the difference from the first row, with a 95% interval over the deals.
    Where that covers 0, `verdict` is "no difference" if it lies within 0.05 of 0, and otherwise "inconclusive".
    `replaced` counts the moves that the agent chose in spite of its mask, for which random ones were played.

    `measure` takes the place of wins. It turns a match's records into a number from 0 to 1 for each game; the agent
    sits in seat 0 of the first, and moves on one seat with each. `on_progress` is told the rows done and their total.
    Other keywords go to the game.
    """
    variants, seed = resolve_games(game, **options), checked_seed(seed)
    table, own_seed = variants[0], derive_seed("intervention", seed)
    players = {UNCHANGED: make_agent(agent, table, own_seed)}
    for restrict, trials in ((restricted.forbid, forbid), (restricted.force, force)):
        for label, moves in _labelled(table, trials).items():
            listed = moves if is_list(moves) else [moves]
            players[f"{restrict.__name__} {label}"] = restrict(agent, table, *listed, seed=own_seed)
    if len(players) == 1:
        raise InputError('name something to forbid or to force, such as forbid="swap"')

    rows, scores, results = [], {}, {}
    rival = agent if rival is None else rival
    with keeping_answers(repr([variants, [each.name for each in players.values()], seed])):
        for label, player in players.items():
            if measure is None:
                results[label] = play_against(player, rival, variants, games, seed)
                scores[label] = (results[label].games["winner"] == 0).astype(float)
            else:
                seated = [player, *[rival] * (table.num_players - 1)]
                results[label], records = recorded_match(game, seated, games, seed, **options)
                scores[label] = _measured(measure, records)
            if on_progress is not None:
                on_progress(len(results), len(players))
    for label, result in results.items():
        change = (scores[label] - scores[UNCHANGED]).groupby(result.games["deal"]).mean()
        low, high = (0.0, 0.0) if label == UNCHANGED else mean_interval(change, bounds=(-1, 1))
        verdict = "" if label == UNCHANGED else _verdict(low, high)
        rates = scores[label].mean(), *share_interval(scores[label], result.games["deal"])
        counts = result.truncated, len(result.games), getattr(players[label], "replaced", 0)
        rows.append((label, *rates, change.mean(), low, high, verdict, *counts))
    changes = ["change", "change_low", "change_high", "verdict"]
    return pd.DataFrame(rows, columns=["trial", "value", "low", "high", *changes, "truncated", "games", "replaced"])


def _measured(measure: Callable[[list[Record]], Any], records: list[Record]) -> "pd.Series[float]":
    scores = np.asarray(measure(records), float)
    if scores.shape != (len(records),) or not ((scores >= 0) & (scores <= 1)).all():
        raise InputError(f"measure must return a number from 0 to 1 for each of the {len(records)} games")
    return pd.Series(scores)


def _verdict(low: float, high: float) -> str:
    if high < 0 or low > 0:
        return "worse" if high < 0 else "better"
    return "no difference" if max(-low, high) <= NEGLIGIBLE else "inconclusive"


def _labelled(game: Game, trials: Any) -> Mapping[str, Any]:
    if isinstance(trials, Mapping):
        return trials
    listed = trials if is_list(trials) else [trials]
    named = {behaviour(game, moves).name: moves for moves in listed}
    if len(named) < len(listed):
        raise InputError('two trials have the same name; give them as a dict, such as {"early": f, "late": g}')
    return named
