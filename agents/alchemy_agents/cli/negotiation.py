"""The commands for studying trades."""

from pathlib import Path
from typing import Annotated

import pandas as pd
from typer import Argument, Option

from alchemy_agents.cli import options as o
from alchemy_agents.cli.display import print_table, progress_bar
from alchemy_agents.core.storage import replacing, working_in
from alchemy_agents.studies.folder import write_tables
from alchemy_env.formats.files import user_path


def negotiation(
    agent: Annotated[str, Argument(metavar="AGENT", help=o.AGENTS_HELP)],
    games: Annotated[int, Option(help="The games for each measure.")] = 1000,
    seed: o.Seed = 0,
    offers: Annotated[
        str, Option(help="pairs (one card for one, as in the benchmark) or bundles (any cards).")
    ] = "pairs",
    out: Annotated[Path | None, Option(help="A folder that keeps the matches, so the command can resume.")] = None,
) -> None:
    """Measure how well an agent trades. It plays Opus's card set `market` at four seats."""
    from alchemy_agents.studies.negotiation import MEASURES, measures

    kept = len(pd.read_csv(file)) if out and (file := user_path(out) / "negotiation.csv").exists() else 0
    rows = []
    # Games can cost money or hours, so the measures that are done outlast a failure of the next.
    try:
        with progress_bar("measures") as report:
            for row in measures(agent, games, seed, offers, out=out):
                rows.append(row)
                if out is not None and len(rows) >= kept:
                    scores = pd.DataFrame(rows).assign(agent=agent, offers=offers, seed=seed)
                    write_tables(user_path(out), {"negotiation": scores})
                report(len(rows), MEASURES)
    finally:
        if rows:
            print_table(pd.DataFrame(rows), f"{agent} on the market, where par for a win is 25%")


def trades(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Records of Opus games.")],
    cards: o.Cards = None,
    by: Annotated[str, Option(help="The picture's rows: agent or seat.")] = "agent",
    out: Annotated[Path | None, Option(help="A new folder for every offer, the summary and the picture.")] = None,
) -> None:
    """Summarise each agent's offers in recorded games."""
    from alchemy_agents.analysis.trades import plot_trades, trade_summary, trades_frame

    o.require_new(out)
    offers = trades_frame(files, cards)
    summary, picture = trade_summary(offers), plot_trades(offers, by)
    print_table(summary, f"{len(offers):,} offers; a gain is in cards nearer to the goal")
    if out is not None:
        folder = user_path(out)
        with working_in(folder):
            write_tables(folder, {"offers": offers, "summary": summary})
            with replacing(folder / "trades.png") as scratch:
                picture.savefig(scratch, format="png", dpi=120)
        print(f"The offers and the picture are in {out}")


COMMANDS = (negotiation, trades)
