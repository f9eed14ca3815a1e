"""The commands that let agents play each other."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from alchemy_agents.cli import options as o
from alchemy_agents.cli.display import print_table, progress_bar
from alchemy_agents.core.storage import working_in
from alchemy_agents.evaluation import matches
from alchemy_agents.studies.folder import write_tables
from alchemy_env.formats.files import user_path

Agents = Annotated[list[str], Argument(metavar="AGENT...", help=o.AGENTS_HELP)]


def evaluate(
    game: o.GameName,
    agents: Agents,
    games: Annotated[int, Option(help="Rounded up to whole deals, each played from every seat.")] = 1000,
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
    o.require_new(out)
    with progress_bar("games") as report:
        result = matches.evaluate(game, agents, games, seed, record=record, on_progress=report, **options)
    print_table(result.summary(), f"Median length: {result.games['turns'].median() / len(agents):.0f} rounds")
    if out is not None:
        with working_in(user_path(out)):
            write_tables(user_path(out), {"summary": result.summary(), "games": result.games})


def tournament(
    game: o.GameName,
    agents: Agents,
    games: Annotated[int, Option(help="At each table.")] = 200,
    seed: o.Seed = 0,
    out: o.Out = None,
    workers: o.Workers = None,
    ray: o.Ray = None,
    cards: o.Cards = None,
    players: o.Players = None,
    goal: o.Goal = None,
    option: o.GameOptions = None,
) -> None:
    """Play a round robin and rate the agents. Run it again to resume."""
    from alchemy_agents.studies.tournament import tournament

    options = o.game_options(game, cards, players, goal, option)
    with progress_bar("matches") as report:
        standings = tournament(
            game, agents, games, seed, out=out, workers=workers, ray=ray, on_progress=report, **options
        )
    print_table(standings.win_matrix, "The row's score against the column; a truncated game is a draw", percent=True)
    print_table(standings.ratings, "Ratings")
    print(f"The results are in {standings.folder}")


COMMANDS = (evaluate, tournament)
