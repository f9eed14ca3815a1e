"""Measures the tables of docs/results.md afresh, into experiments/results. `make docs` then rewrites the page."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from alchemy_agents.core.storage import write_csv
from figures import (
    blocking,
    chances,
    duel,
    examples,
    hands,
    levels,
    methods,
    negotiation,
    opus,
    opus_plain,
    opus_ppo,
)
from figures.common import Rows, cpu_name

FORMAT = 1
PARTS = duel, levels, chances, opus_ppo, blocking, hands, opus_plain, opus, negotiation, methods, examples
TABLES: dict[str, Callable[[Path], Rows]] = {name: rows for part in PARTS for name, rows in part.TABLES.items()}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"by default all: {', '.join(TABLES)}")
    parser.add_argument("--work", type=Path, help="the folder for runs; name an earlier one to go on with them")
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name("results"))
    args = parser.parse_args()
    if unknown := [name for name in args.tables if name not in TABLES]:
        parser.error(f"there is no table {unknown[0]!r}; choose from {', '.join(TABLES)}")
    work = args.work or Path("runs", time.strftime("results-%Y%m%d-%H%M%S"))
    args.out.mkdir(parents=True, exist_ok=True)
    for name in args.tables or TABLES:
        rows = []
        for row in TABLES[name](work / name):
            print(name, row, flush=True)
            rows.append(row)
        write_csv(args.out / f"{name}.csv", pd.DataFrame(rows).round(5).assign(format=FORMAT, cpu=cpu_name()))
