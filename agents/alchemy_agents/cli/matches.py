"""The commands that let agents play each other."""

import json
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from typer import Argument, Option

from alchemy_agents import studies
from alchemy_agents.cli import options as o
from alchemy_agents.cli.display import print_table, progress_bar, showing_failures
from alchemy_agents.core.storage import superseding, working_in, write_text
from alchemy_agents.core.user_code import AgentError
from alchemy_agents.evaluation import matches
from alchemy_agents.studies.folder import write_tables
from alchemy_env import InputError
from alchemy_env.formats.files import user_path

_STOPPED = "stopped.txt"  # in a folder whose match is unfinished, and may be played again
Agents = Annotated[list[str], Argument(metavar="AGENT...", help=o.AGENTS_HELP)]


def evaluate(
    game: o.GameName,
    agents: Agents,
    games: Annotated[
        int | None,
        Option(
            help="The games to play, rounded up so that each deal is played from every seat. "
            "By default 1,000, or at most 100,000 with --sprt."
        ),
    ] = None,
    sprt: Annotated[
        float | None,
        Option(metavar="ELO", help="A sequential test: stop once a difference of this many Elo is shown or ruled out."),
    ] = None,
    seed: o.Seed = 0,
    out: o.NewFolder = None,
    record: Annotated[Path | None, Option(help="A new file for the games' records.")] = None,
    cards: o.Cards = None,
    players: o.Players = None,
    goal: o.Goal = None,
    option: o.GameOptions = None,
) -> None:
    """Play a match. With more --players than agents, the last agent fills the other seats."""
    options = o.game_options(game, cards, players, goal, option)
    agents += agents[-1:] * (matches.resolve_games(game, max(2, len(agents)), **options)[0].num_players - len(agents))
    games = games if games is not None else 1000 if sprt is None else 100_000
    if out is not None and not (user_path(out) / _STOPPED).exists():
        o.require_new(out)
    kept = len(pd.read_csv(file)) if out is not None and (file := user_path(out) / "games.csv").exists() else 0
    if kept > games:
        raise InputError(f"{out} holds {kept} games of a match that stopped; ask for as many, or name a new folder")
    with nullcontext() if out is None else working_in(user_path(out)):
        try:
            with progress_bar("games") as report:
                result = matches.evaluate(
                    game, agents, games, seed, record=record, sprt=sprt, on_progress=report, **options
                )
        except AgentError as error:
            if error.result is not None:
                _report(error.result, out if len(error.result.games) >= kept else None)
            if out is not None:
                write_text(user_path(out) / _STOPPED, f"{error}\n")
            raise
        except KeyboardInterrupt:
            if record is not None and user_path(record).exists():
                print(f"Stopped. The finished games are in {record}", file=sys.stderr)
            raise
        _report(result, out)
        if out is not None:
            (user_path(out) / _STOPPED).unlink(missing_ok=True)


def _report(result: matches.Result, out: Path | None) -> None:
    rounds = result.games["turns"].median() / len(result.agents)
    print_table(result.summary(), f"Median length: {rounds:.0f} rounds")
    tables = {"summary": result.summary(), "games": result.games}
    if any(result.terms):
        tables["terms"] = pd.DataFrame({"agent": result.agents, "terms": list(map(json.dumps, result.terms))})
    if result.verdict:
        print(result.verdict)
        tables["sprt"] = pd.DataFrame({"verdict": [result.verdict]})
    if out is not None:
        with superseding(user_path(out) / "games.csv"):
            write_tables(user_path(out), tables)


def tournament(
    game: o.GameName,
    agents: Agents,
    games: Annotated[int, Option(help="The games in each matchup.")] = 200,
    seed: o.Seed = 0,
    out: o.Out = None,
    workers: o.Workers = None,
    ray: o.Ray = None,
    cards: o.Cards = None,
    players: o.Players = None,
    goal: o.Goal = None,
    option: o.GameOptions = None,
    repeats: Annotated[
        bool, Option("--repeats", help="Also play the matchups in which an agent holds several seats.")
    ] = False,
) -> None:
    """Play a round robin and rate the agents. Run it again to resume."""
    options = o.game_options(game, cards, players, goal, option)
    with showing_failures(_show_standings), progress_bar("matches") as report:
        standings = studies.tournament(
            game, agents, games, seed, repeats=repeats, out=out, workers=workers, ray=ray, on_progress=report, **options
        )
    _show_standings(standings)


def _show_standings(standings: Any) -> None:
    print_table(standings.win_matrix, "The row's score against the column; a truncated game is a draw", percent=True)
    if standings.payoffs["seats"].max() > 1:
        print_table(standings.payoffs, "Each agent's return at each table")
    print_table(standings.ratings, "Ratings")
    if standings.ratings["alpha_rank"].isna().all():
        print("Alpha-rank needs the games of every mix; --repeats plays them.")
    for cycle in standings.circles:
        print(f"The wins form an intransitive cycle: {cycle}. Elo cannot show that, so go by the Nash average.")
    print(f"The results are in {standings.folder}")


COMMANDS = (evaluate, tournament)
