"""The benchmark's command."""

from typing import Annotated, Any

import pandas as pd
from typer import Argument, Option

from alchemy_agents.cli import options as o
from alchemy_agents.cli.display import print_table, progress_bar, showing_failures

_NAMES = "NAME=AGENT names a row of the results. Agents with the same name are the seeds of one method."


def benchmark(
    task: Annotated[str, Argument(metavar="TASK", help="duel, market, opus-short, opus-solo or opus-race.")],
    agents: Annotated[list[str], Argument(metavar="AGENT...", help=f"A sweep's folder, or {o.AGENTS_HELP} {_NAMES}")],
    out: o.Out = None,
    split: Annotated[str, Option(help="validation, for tuning; or test, for the final figure.")] = "validation",
    seed: Annotated[int | None, Option(help="Decides the deals of the validation split; by default 0.")] = None,
    quick: Annotated[bool, Option("--quick", help="Play a tenth of the games.")] = False,
    games: Annotated[int | None, Option(help="Play about this many games, instead of the whole task.")] = None,
    track: Annotated[
        str | None,
        Option(help="For agents that record no track: plain, or assisted if they had knowledge of the game."),
    ] = None,
    workers: o.Workers = None,
    ray: o.Ray = None,
) -> None:
    """Score agents from 0 to 100 on a task of the benchmark. Run it again to resume."""
    from alchemy_agents.studies.benchmark import benchmark as score

    played: dict[str, Any] = {"split": split, "seed": seed, "quick": quick, "games": games}
    with showing_failures(_show), progress_bar("matches") as report:
        result = score(task, agents, out, **played, track=track, workers=workers, ray=ray, on_progress=report)
    _show(result)


def _show(result: Any) -> None:
    if len(tables := result.tables()) > len(result.scores):
        print_table(_in_points(tables.replace({"held_out": {True: "yes", False: ""}})), "By matchup")
    summary, row = result.summary(), next(iter(result.scores.values()))
    deals = f", {row['split']} split" * bool(row["split"]) + f", seed {row['seed']}" * (row["seed"] is not None)
    shown = summary.drop(columns=["track", "split", "seed", "unranked"], errors="ignore")
    print_table(_in_points(shown), f"Scores on {result.task}{deals}, from 0 to 100")
    for name, each in result.scores.items():
        if each["split"] and each["unranked"] and not each["reference"]:
            print(f"{name!r} will not be ranked: {each['unranked']}")
    print(f"The results are in {result.folder}")


def _in_points(frame: pd.DataFrame) -> pd.DataFrame:
    points = frame.select_dtypes(float).drop(columns=["truncated", "forfeits"], errors="ignore")
    return frame.assign(**points.map("{:5.1f}".format))


COMMANDS = (benchmark,)
