"""The scoreboard's command."""

from pathlib import Path
from typing import Annotated

import pandas as pd
from typer import Argument, Option

from alchemy_agents.cli.display import print_table

_FOLDERS = "What `alchemy benchmark` wrote. Without any, it shows the published baselines."


def scoreboard(
    folders: Annotated[list[Path] | None, Argument(metavar="FOLDER...", help=_FOLDERS)] = None,
    out: Annotated[Path, Option(help="The folder for the tables and the figure.")] = Path("runs", "board"),
    baseline: Annotated[str | None, Option(metavar="NAME", help="Add paired differences from this method.")] = None,
    alone: Annotated[bool, Option("--alone", help="Leave out the published baselines.")] = False,
) -> None:
    """Turn the benchmark's results into a paper's tables and figure, beside the published baselines."""
    from alchemy_agents.studies.scoreboard import scoreboard as write

    board = write(folders or [], out, baseline=baseline, alone=alone)
    for table in board.tables():
        lines = [
            each
            for heading, block in table.blocks.items()
            for each in [{"method": heading}, *(line | {"method": f"  {line['method']}"} for line in block)]
        ]
        print_table(pd.DataFrame(lines, columns=table.narrow_columns).fillna(""), table.caption)
    print(f"scores.csv, summary.csv, table.tex, table.md and curves.pdf, .svg and .png are in {board.folder}")


COMMANDS = (scoreboard,)
