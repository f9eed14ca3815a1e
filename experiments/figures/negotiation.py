"""The market's figures."""

from pathlib import Path

from alchemy_agents.analysis.sampling import play_games
from alchemy_agents.analysis.trades import trades_frame
from alchemy_agents.games.opus.tasks import MARKET_OPTIONS
from alchemy_agents.studies.negotiation import benchmark_game, negotiation
from figures.common import Rows, figure, match, rows_of

COLUMNS = ("wins against greedy", "trades that help it", "wins that trading adds", "lopsided's wins")


def benchmark(_folder: Path) -> Rows:
    for agent, offers, games in (
        *((agent, "pairs", 1000) for agent in ("random-v0", "greedy-v0", "lopsided-v0", "ppo-v1")),
        ("ppo-v1", "bundles", 400),
    ):
        measures, row = negotiation(agent, games, offers=offers), {"agent": agent, "offers": offers, "games": games}
        for column, each in zip(COLUMNS, rows_of(measures), strict=True):
            row |= figure(column, each.share, each.low, each.high)
        yield row | {"truncated": measures["truncated"].mean()}


def matches(_folder: Path) -> Rows:
    for agent, rival, seats in (
        *(("ppo-v1", "greedy", seats) for seats in (3, 5, 6)),
        ("mcts-v1:64+ppo-v1", "ppo-v1", 4),
    ):
        row = match("opus", agent, rival, 600, num_players=seats, **MARKET_OPTIONS)
        del row["options"]
        yield {"seats": seats, "par": 1 / seats} | row


def course(_folder: Path) -> Rows:
    records = play_games(benchmark_game(), ["greedy"] * 4, 1000)
    rounds = sorted(-(-list(record.replay())[-1].snapshot()["turn"] // 4) for record in records)
    trades = (trades_frame(records)["answer"] == "accepted").sum()
    yield {
        "games": len(records),
        "median rounds": rounds[len(rounds) // 2],
        "rounds that 99% stay within": rounds[len(rounds) * 99 // 100],
        "trades a game": round(trades / len(records), 1),
        "truncated": sum(record.winner is None for record in records) / len(records),
    }


TABLES = {"market-benchmark": benchmark, "market-matches": matches, "market-course": course}
