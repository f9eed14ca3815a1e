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

SEEDS, CARD_SETS = range(11, 16), range(11, 16)
ALONE = *QUIET.split(), "--set", "threads=1"
FOUR = {"num_players": 4, "max_rounds": 1500}
EXAMPLE = Path(__file__).parents[2] / "examples" / "ppo_opus.py"


class SilentCritic(CardCritic):
    def forward(self, hand: Tensor, table: Tensor) -> Estimate:
        estimate = super().forward(hand, table)
        return estimate._replace(loss=0 * estimate.loss, gain=0 * estimate.gain)


class WithoutGradient(OpusNetwork):
    def __init__(self, game: Game) -> None:
        super().__init__(game)
        self.card_critic.__class__ = SilentCritic


class WithoutRelativeValues(OpusNetwork):
    has_log_value = False


REMOVED: dict[str, dict[str, Any]] = {
    "scrambled starts": {"starts": "deal"},
    "relative advantages and errors": {"network": WithoutRelativeValues},
    "the critic's gradient": {"network": WithoutGradient},
    "Muon": {"optimizer": "adam"},
}


def seed_flags(seed: int) -> list[str]:
    """Only the first seed spends time on a learning curve."""
    curve = ("--set", "evaluation.opponents=[]", "--set", "threads=1") if seed == SEEDS[0] else ALONE
    return ["--seed", str(seed), *curve]


def building(agent: Any, **options: Any) -> Row:
    """Without trading, so that only its pace counts."""
    row = wins("against passive", "opus", agent, "passive", 200, **OFF, **options)[0]
    return row | wins("against greedy, no trading", "opus", agent, "greedy", 400, **OFF, **options)[0]


def strength(agent: Any, **options: Any) -> Row:
    return building(agent, **options) | wins("against greedy", "opus", agent, "greedy", 100, **options)[0]


def market_score(agent: Any, folder: Path) -> Row:
    (row,) = rows_of(benchmark("market", [agent], folder, games=600, workers=0).summary())
    return {"games": row.games} | figure("score", row.score / 100, row.low / 100, row.high / 100)


def default_run(folder: Path) -> Rows:
    for seed in SEEDS:
        cost = timed_training("opus", run := folder / f"seed-{seed}", *seed_flags(seed))
        yield {"seed": seed} | cost | strength(run)


def market_run(folder: Path) -> Rows:
    for seed in SEEDS[:3]:
        cost = timed_training("opus", run := folder / f"seed-{seed}", "--preset", "market", *seed_flags(seed))
        yield {"seed": seed} | cost | market_score(run, folder / f"scores-{seed}")


def shipped(_folder: Path) -> Rows:
    yield {"agent": "ppo-v2"} | strength("ppo-v2") | wins("against three", "opus", "ppo-v2", "greedy", 60, **FOUR)[0]


def other_cards(folder: Path) -> Rows:
    for cards, run, row in random_sets(folder, CARD_SETS):
        row |= timed_training("opus", run, "--cards", str(cards), *ALONE)
        yield row | strength(run, cards=cards)


def ablation(folder: Path) -> Rows:
    for number, (without, settings) in enumerate(REMOVED.items()):
        for seed in SEEDS[:3]:
            trained(
                run := folder / f"without-{number}-{seed}", {"preset": "ppo", "seed": seed, "threads": 1} | settings
            )
            yield {"without": without, "seed": seed} | building(run)


def single_file(_folder: Path) -> Rows:
    network = runpy.run_path(str(EXAMPLE))["train"](make_game("opus", **OFF), load_config("opus").steps, SEEDS[0])
    yield {"seed": SEEDS[0]} | building(lambda decisions: network.act(decisions)[0].numpy())


TABLES = {
    "opus-ppo": default_run,
    "market-ppo": market_run,
    "opus-ppo-shipped": shipped,
    "opus-ppo-cards": other_cards,
    "opus-ppo-ablation": ablation,
    "opus-ppo-example": single_file,
}
