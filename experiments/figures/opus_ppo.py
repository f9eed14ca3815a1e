"""Opus's default run, which is model-free PPO. Its settings were tuned on none of these seeds or card sets."""

import runpy
from pathlib import Path
from typing import Any

from torch import Tensor

from alchemy_agents.games.opus.policy.critic import CardCritic, Estimate
from alchemy_agents.games.opus.policy.network import OpusNetwork
from alchemy_agents.studies.benchmark import benchmark
from alchemy_agents.training.settings import load_config
from alchemy_env import Game, make_game
from figures.common import Row, Rows, figure, rows_of, timed_training, wins
from figures.opus_plain import OFF, QUIET, random_sets, trained

SEEDS, CARD_SETS = range(31, 36), range(11, 16)
ALONE = *QUIET.split(), "--set", "threads=1"
LIMIT = {"max_rounds": 1500}  # so that a few stalled games do not take most of the time
EXAMPLE = Path(__file__).parents[2] / "examples" / "ppo_opus.py"
DEFAULT = load_config("opus")
# The default run's games without trading, and as many steps of them.
BUILDING = {"preset": "ppo", "threads": 1, "steps": 7_250_000}
BUILDING["tables"] = [table for table in DEFAULT.tables if table.get("max_offers") == 0]


class SilentCritic(CardCritic):
    def forward(self, hand: Tensor, table: Tensor) -> Estimate:
        estimate = super().forward(hand, table)
        return estimate._replace(changes=0 * estimate.changes)


class WithoutWorth(OpusNetwork):
    def __init__(self, game: Game) -> None:
        super().__init__(game)
        self.card_critic.__class__ = SilentCritic


REMOVED: dict[str, dict[str, Any]] = {
    "scrambled starts": {"starts": "deal"},
    "the log value": {"network_settings.log_value": False},
    "the cards' worth": {"network": WithoutWorth},
    "the shorter λ of the policy": {"ppo.policy_lambda": DEFAULT.ppo.gae_lambda},
    "Muon": {"optimizer": "adam"},
}


def default_run_of(folder: Path, seed: int) -> tuple[Path, Row]:
    """Other tables go on from these runs, so they lie in one place. Only the first spends time on a learning curve."""
    flags = ("--set", "evaluation.opponents=[]", "--set", "threads=1") if seed == SEEDS[0] else ALONE
    run = folder.with_name("opus-ppo") / f"seed-{seed}"
    return run, timed_training("opus", run, "--seed", str(seed), *flags)


def building(agent: Any, **options: Any) -> Row:
    """Without trading, so that only its pace counts."""
    row = wins("against passive", "opus", agent, "passive", 200, **OFF, **options)[0]
    return row | wins("against greedy, no trading", "opus", agent, "greedy", 400, **OFF, **options)[0]


def strength(agent: Any, **options: Any) -> Row:
    return building(agent, **options) | wins("against greedy", "opus", agent, "greedy", 200, **LIMIT, **options)[0]


def score(task: str, agent: Any, folder: Path, **size: Any) -> Row:
    (row,) = rows_of(benchmark(task, [agent], folder, workers=0, **size).summary())
    return figure("score", row.score / 100, row.low / 100, row.high / 100)


def default_run(folder: Path) -> Rows:
    for seed in SEEDS:
        run, cost = default_run_of(folder, seed)
        yield {"seed": seed} | cost | strength(run)


def first_tasks(folder: Path) -> Rows:
    """Version 0 of the tasks, on which stock MaskablePPO has run for ten million steps."""
    timed_training("opus", short := folder / "market", "--preset", "market", "--seed", str(SEEDS[0]), *ALONE)
    for task, steps, run in (
        ("market-v0", 1_000_000, short),
        ("market-v0", 10_000_000, "ppo-v2"),
        ("opus-solo-v0", DEFAULT.steps, default_run_of(folder, SEEDS[0])[0]),
    ):
        yield {"task": task, "steps": steps} | score(task, run, folder / f"{task}-{steps}")


def shipped(_folder: Path) -> Rows:
    three = wins("against three", "opus", "ppo-v2", "greedy", 120, num_players=4, **LIMIT)[0]
    yield {"agent": "ppo-v2"} | strength("ppo-v2") | three


def other_cards(folder: Path) -> Rows:
    for cards, run, row in random_sets(folder, CARD_SETS):
        row |= timed_training("opus", run, "--cards", str(cards), *ALONE)
        row |= wins("against passive", "opus", run, "passive", 100, cards=cards, **OFF)[0]
        yield row | wins("against greedy", "opus", run, "greedy", 100, cards=cards, **LIMIT)[0]


def ablation(folder: Path) -> Rows:
    for number, (without, settings) in enumerate(REMOVED.items()):
        row: Row = {"without": without}
        for seed in SEEDS[:3]:
            trained(run := folder / f"without-{number}-{seed}", BUILDING | {"seed": seed} | settings)
            row |= wins(f"seed {seed}", "opus", run, "greedy", 200, **OFF, **LIMIT)[0]
        yield row


def single_file(_folder: Path) -> Rows:
    network = runpy.run_path(str(EXAMPLE))["train"](make_game("opus", **OFF), DEFAULT.steps, SEEDS[0])
    yield {"seed": SEEDS[0]} | building(lambda decisions: network.act(decisions)[0].numpy())


TABLES = {
    "opus-ppo": default_run,
    "opus-ppo-tasks": first_tasks,
    "opus-ppo-shipped": shipped,
    "opus-ppo-cards": other_cards,
    "opus-ppo-ablation": ablation,
    "opus-ppo-example": single_file,
}
