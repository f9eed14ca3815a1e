"""Blocking, PSRO and the worth of hidden cards in Opus. The runs go on from those of `opus_ppo`."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.stats import ttest_1samp

from alchemy_agents import Decisions
from alchemy_agents.core.statistics import seeds_interval
from alchemy_agents.evaluation.restricted import force
from alchemy_agents.studies.psro import psro
from alchemy_env import make_game
from alchemy_env.core.positions import Positions
from alchemy_env.jit.fields import Array
from figures.common import Row, Rows, figure, rows_of, timed_training, wins
from figures.opus_plain import MARKET, OFF, PAIRS, trained
from figures.opus_ppo import ALONE, LIMIT, SEEDS, default_run_of, score

GAME = make_game("opus", **OFF)


def blocker_of(folder: Path, seed: int) -> tuple[Path, Row]:
    start, first_cost = default_run_of(folder, seed)
    run = folder.with_name("opus-withholding") / f"seed-{seed}"
    cost = timed_training(
        "opus", run, "--preset", "blocking", "--seed", str(seed), "--set", f"start_from={start}", *ALONE
    )
    return run, {"CPU minutes": round(first_cost["CPU minutes"] + cost["CPU minutes"], 1)}


def without_hoarding(agent: Path, action: str) -> Any:
    """It must discard its card whenever it holds more than one."""
    discard, card = GAME.action_names.index(action), GAME.cards.names.index(action.removeprefix("discard "))

    def spare_copies(decisions: Decisions) -> Array:
        marks, others = np.zeros_like(decisions.action_mask), decisions.action_mask[:, GAME.action_layout["produce"]]
        marks[:, discard] = (GAME.observation.split(decisions.observation)["hand"][:, card] > 1) & ~others.any(axis=1)
        return marks

    return force(agent, GAME, spare_copies)


def blocking(folder: Path) -> Rows:
    for seed in SEEDS[:3]:
        run, cost = blocker_of(folder, seed)
        found = int(pd.read_csv(run / "metrics.csv")["withheld"].iloc[-1])
        action = GAME.action_names[found] if found >= 0 else "nothing"
        rate, result = wins("wins", "opus", run, "greedy", 400, **OFF)
        row = {"seed": seed} | cost | {"withheld": action} | rate | {"truncated": result.truncated}
        if action.startswith("discard"):
            rate, result = wins("without hoarding", "opus", without_hoarding(run, action), "greedy", 400, **OFF)
            row |= rate | {"truncated without": result.truncated}
        yield row


def population(folder: Path) -> Any:
    first = [str(each(folder, SEEDS[0])[0]) for each in (default_run_of, blocker_of)]
    settings: dict[str, Any] = {"preset": "blocking", "start_from": first[0]}
    settings["opponents"] = dict.fromkeys([*first, "greedy"], 1)
    settings |= {"options": OFF | LIMIT, "evaluation.opponents": [], "evaluation.curve_points": 0}
    return psro("opus", 1, folder.with_name("opus-psro") / "population", settings=settings, games=200, workers=0)


def payoffs(folder: Path) -> Rows:
    for row in rows_of(population(folder).payoffs):
        returns = figure("mean return", row.mean_return, row.low, row.high)
        yield {"match": row.match, "agent": row.agent, **returns, "truncated": row.truncated}


def mixture_on_the_race(folder: Path) -> Rows:
    yield score("opus-race-v0", population(folder).folder, folder / "scores")


@contextmanager
def hands_in_view() -> Iterator[None]:
    """Every observation then lists each whole hand as known. Scripted players read no observations, and stay blind."""
    observe = Positions.observe

    def with_hands(positions: Positions, rows: Any, seats: Any = None) -> Array:
        game, observations = positions.game, observe(positions, rows, seats)
        seats = positions.states["player"][rows] if seats is None else np.asarray(seats)
        others = (seats[:, None] + np.arange(1, game.num_players)) % game.num_players
        hands = positions.states["hands"][np.asarray(rows)[:, None], others, : len(game.cards.names)]
        stop = game.observation.slices["known"].stop
        observations[:, stop - np.prod(hands.shape[1:]) : stop] = hands.reshape(len(hands), -1)
        return observations

    with patch.object(Positions, "observe", with_hands):
        yield


def room_for_opponent_modelling(folder: Path) -> Rows:
    def market(_seed: int) -> dict[str, Any]:
        return {"preset": "market", "steps": 500_000}

    def race(seed: int) -> dict[str, Any]:
        """Hands matter only to its trades, so both runs go on from one default run and leave its critic as it is."""
        tables = [{"max_rounds": 60}, {"max_rounds": 140}, {"max_offers": 0, "after": 1.0}]
        start = {"preset": "ppo", "start_from": str(default_run_of(folder, seed)[0]), "tables": tables}
        return start | {"steps": 400_000, "ppo.learning_rate": 0.004, "ppo.entropy": 0.002}

    for game, settings, options, games in (("market", market, MARKET | PAIRS, 800), ("race", race, LIMIT, 100)):
        row: Row = {"game": game}
        rates = {}
        for name, sight in (("blind", nullcontext), ("sighted", hands_in_view)):
            with sight():
                results = []
                for seed in SEEDS:
                    trained(run := folder / f"{game}-{name}-{seed}", settings(seed) | {"seed": seed, "threads": 1})
                    results.append(wins(name, "opus", run, "greedy", games, **options)[1])
            rates[name] = np.array([each.win_rates[0] for each in results])
            interval = seeds_interval(rates[name], np.array([each.intervals[0] for each in results]), (0, 1))
            row |= figure(name, rates[name].mean(), *interval)
            row[f"truncated, {name}"] = np.mean([each.truncated for each in results])
        gaps = rates["sighted"] - rates["blind"]
        yield row | figure("gap", gaps.mean(), *ttest_1samp(gaps, 0).confidence_interval())


TABLES = {
    "opus-withholding": blocking,
    "opus-psro": payoffs,
    "opus-psro-score": mixture_on_the_race,
    "opus-hands": room_for_opponent_modelling,
}
