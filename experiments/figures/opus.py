"""Opus's figures on the default cards, for the assisted track."""

from pathlib import Path

from alchemy_agents import evaluate
from alchemy_agents.studies.panel import opus_panel
from figures.common import Row, Rows, figure, match, responses, rows_of, timed_training, wins

REMOVED = {
    "plan features": "network_settings.plan_features=false",
    "progress reward": "shaping.progress=0",
    "game-long exploration": "exploration.noise=0",
}


def panel(_folder: Path) -> Rows:
    for row in rows_of(opus_panel("ppo-v1", 400)):
        rate = figure("wins", row.win_rate, row.low, row.high)
        yield {"rival": row.rival, "game": row.game, "games": row.games, **rate, "truncated": row.truncated}


def baselines(_folder: Path) -> Rows:
    yield match("opus", "ppo-v0", "greedy", 400)
    yield match("opus", "ppo-v0", "greedy", 400, max_offers=0)
    yield match("opus", "ppo-v0", "hoarder", 400)
    yield match("opus", "hoarder", "greedy", 400)
    yield match("opus", "mcts-v0:50", "greedy", 60)


def training(folder: Path) -> Rows:
    for seed in range(3):
        run = folder / f"seed-{seed}"
        costs = timed_training("opus", run, "--preset", "assisted", "--seed", str(seed))
        for rival, options in (("greedy", {}), ("greedy", {"max_offers": 0}), ("random", {})):
            row = match("opus", run, rival, 400, **options)
            del row["agent"]
            yield {"seed": seed} | costs | row


def ingredients(folder: Path) -> Rows:
    for number, (name, setting) in enumerate(REMOVED.items()):
        run = folder / f"without-{number}"
        changes = setting, "evaluation.opponents=[]", "evaluation.curve_points=0"
        timed_training("opus", run, "--preset", "assisted", *(f"--set={each}" for each in changes))
        row: Row = {"without": name, "setting": setting}
        for rival in ("greedy", "random"):
            rate, result = wins(f"against {rival}", "opus", run, rival, 200)
            row |= rate | {f"truncated, {rival}": result.truncated}
        yield row


def lengths(_folder: Path) -> Rows:
    for players, games in ((2, 400), (3, 201), (4, 200), (6, 60), (8, 48)):
        row: Row = {"seats": players, "games": games}
        for label, offers in (("trading", 2), ("no trading", 0)):
            result = evaluate("opus", ["greedy"] * players, games, max_offers=offers)
            row[f"median rounds, {label}"] = round(result.games["turns"].median() / players)
            row[f"truncated, {label}"] = result.truncated
        yield row


TABLES = {
    "opus-panel": panel,
    "opus-baselines": baselines,
    "opus-training": training,
    "opus-ingredients": ingredients,
    "opus-exploitability": lambda folder: responses("opus", folder, 1_000_000, 200),
    "opus-lengths": lengths,
}
