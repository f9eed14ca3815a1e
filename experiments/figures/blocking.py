"""Blocking in Opus, by withholding alone and in PSRO. The runs of PPO go on from those of `opus_ppo`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from alchemy_agents import Decisions
from alchemy_agents.evaluation.restricted import force
from alchemy_agents.games.opus.tasks import RACE
from alchemy_agents.studies.benchmark import benchmark
from alchemy_agents.studies.psro import Population, psro
from alchemy_env import make_game
from alchemy_env.jit.fields import Array
from figures.common import Row, Rows, figure, rows_of, timed_training, wins
from figures.opus_plain import OFF
from figures.opus_ppo import ALONE, LIMIT, SEEDS, default_run_of

GAME = make_game("opus", **OFF)
RESPONSE, ITERATIONS = Path(__file__).parents[1] / "race_psro.toml", 2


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


def among_blockers(folder: Path) -> Rows:
    builder = default_run_of(folder, SEEDS[0])[0]
    blocker, other = (blocker_of(folder, seed)[0] for seed in SEEDS[:2])
    opponents: dict[str, Any] = {"the default run": builder, "another seed's blocker": other, "`hoarder`": "hoarder"}
    for name, opponent in opponents.items():
        rate, result = wins("the blocker wins", "opus", blocker, opponent, 200, **OFF, **LIMIT)
        losses = figure("it loses", result.win_rates[1], *result.intervals[1])
        yield {"opponent": name} | rate | losses | {"truncated": result.truncated}


def population(folder: Path) -> Population:
    study = folder.with_name("opus-psro") / "study"
    return psro("opus", ITERATIONS, study, RESPONSE, {"seed": SEEDS[0]}, games=200, workers=0)


def payoffs(folder: Path) -> Rows:
    for row in rows_of(population(folder).payoffs):
        returns = figure("mean return", row.mean_return, row.low, row.high)
        match = " and ".join(Path(each).name for each in row.match.split(" vs "))
        yield {"match": match, "agent": Path(row.agent).name, **returns, "truncated": row.truncated}


def mixture_on_the_race(folder: Path) -> Rows:
    (entry,) = benchmark("opus-race-v0", [population(folder).folder], folder / "scores", workers=0).scores.values()
    for matchup, found in zip(RACE.matchups, entry["tables"], strict=True):
        opponents = ", ".join(f"`{name}`" for name in matchup.opponents)
        trading = "off" if matchup.options.get("max_offers") == 0 else "on"
        yield {"opponents": opponents, "trading": trading, "held out": "yes" * matchup.held_out} | _wins(found)
    yield {"opponents": "the score", "trading": "", "held out": ""} | _wins(entry)


def _wins(scored: dict[str, Any]) -> Row:
    return figure("wins", *(scored[name] / 100 for name in ("score", "low", "high"))) | {
        "truncated": scored["truncated"]
    }


TABLES = {
    "opus-withholding": blocking,
    "opus-blockers": among_blockers,
    "opus-psro": payoffs,
    "opus-psro-score": mixture_on_the_race,
}
