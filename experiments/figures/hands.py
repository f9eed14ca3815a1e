"""What Opus's hidden hands are worth: the same PPO, blind and with its rivals' hands as inputs.

The sighted agent cheats. It measures the room for opponent modelling, and has no place on a scoreboard.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy.stats import ttest_1samp

from alchemy_agents.core.statistics import seeds_interval
from alchemy_env.core.positions import Positions
from alchemy_env.jit.fields import Array
from figures.common import Row, Rows, figure, wins
from figures.opus_plain import MARKET, PAIRS, trained
from figures.opus_ppo import LIMIT, SEEDS, default_run_of

# Each game's training, the options of its matches against `greedy`, and the games that each seed plays.
GAMES: dict[str, tuple[dict[str, Any], dict[str, Any], int]] = {
    "market": ({"preset": "market"}, MARKET | PAIRS, 2000),
    "race": ({"preset": "ppo"}, LIMIT, 400),
}


@contextmanager
def hands_in_view() -> Iterator[None]:
    """Each observation then lists the rivals' whole hands as known. Scripted players read none, and stay blind."""
    observe = Positions.observe

    def with_hands(positions: Positions, rows: Any, seats: Any = None) -> Array:
        game, observations, rows = positions.game, observe(positions, rows, seats), positions.rows(rows)
        seats = positions.states["player"][rows] if seats is None else np.asarray(seats)
        rivals = (seats[:, None] + np.arange(1, game.num_players)) % game.num_players
        known = game.observation.split(observations)["known"]
        known[:, 1:] = positions.states["hands"][rows[:, None], rivals, : known.shape[2]]
        return observations

    with patch.object(Positions, "observe", with_hands):
        yield


def run_of(folder: Path, game: str, sight: str, seed: int) -> Path:
    if (game, sight) == ("race", "blind"):
        return default_run_of(folder, seed)[0]
    # In one process, since further ones would be blind.
    trained(run := folder / f"{game}-{sight}-{seed}", GAMES[game][0] | {"seed": seed, "threads": 1})
    return run


def room_for_opponent_modelling(folder: Path) -> Rows:
    for game, (_, options, games) in GAMES.items():
        row: Row = {"game": game, "games": games}
        rates = {}
        for sight, view in (("blind", nullcontext), ("sighted", hands_in_view)):
            with view():
                runs = [run_of(folder, game, sight, seed) for seed in SEEDS]
                results = [wins(sight, "opus", run, "greedy", games, **options)[1] for run in runs]
            rates[sight] = np.array([each.win_rates[0] for each in results])
            interval = seeds_interval(rates[sight], np.array([each.intervals[0] for each in results]), (0, 1))
            row |= figure(sight, rates[sight].mean(), *interval)
            row[f"truncated, {sight}"] = np.mean([each.truncated for each in results])
        gaps = rates["sighted"] - rates["blind"]
        yield row | figure("gap", gaps.mean(), *ttest_1samp(gaps, 0).confidence_interval())


TABLES = {"opus-hands": room_for_opponent_modelling}
