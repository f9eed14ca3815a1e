"""The commands that let agents play each other."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from alchemy_agents import evaluation
from alchemy_agents.cli import options as o
from alchemy_agents.cli.display import print_table, progress_bar
from alchemy_agents.storage import holds_files, working_in
from alchemy_agents.studies.folder import write_tables
from alchemy_env import InputError
from alchemy_env.files import user_path

Agents = Annotated[list[str], Argument(metavar="AGENT...", help=o.AGENTS_HELP)]
NewFolder = Annotated[Path | None, Option("--out", help="A new folder for the results as CSV and JSON.")]


def _require_new(out: Path | None) -> None:
    if out is not None and holds_files(user_path(out)):
        raise InputError(f"{out} is not empty; name a new folder with --out")


def evaluate(
    game: o.GameName,
    agents: Agents,
    games: Annotated[int, Option(help="Rounded up to whole deals, each played from every seat.")] = 1000,
    seed: o.Seed = 0,
    out: NewFolder = None,
    record: Annotated[Path | None, Option(help="A new file for the games' records.")] = None,
    cards: o.Cards = None,
    players: o.Players = None,
    goal: o.Goal = None,
    option: o.GameOptions = None,
) -> None:
    """Play a match. With more --players than agents, the last agent fills the other seats."""
    options = o.game_options(game, cards, players, goal, option)
    agents += agents[-1:] * (
        evaluation.resolve_games(game, max(2, len(agents)), **options)[0].num_players - len(agents)
    )
    _require_new(out)
    with progress_bar("games") as report:
        result = evaluation.evaluate(game, agents, games, seed, record=record, on_progress=report, **options)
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


def balance(
    agent: Annotated[str, Option(help=f"Plays both seats: {o.AGENTS_HELP}")] = "mcts:400",
    games: Annotated[int, Option(help="Two for each deal.")] = 2000,
    seed: o.Seed = 0,
    out: NewFolder = None,
    cards: o.Cards = None,
) -> None:
    """Measure how fair a Duel card set is."""
    from alchemy_agents.studies.balance import balance

    _require_new(out)
    with progress_bar("games") as report:
        tables = balance(agent, games, seed, cards, report)
    print_table(tables["first_player"].rename(columns={"value": "share"}), "The first player's edge")
    print_table(tables["characters"].rename(columns={"value": "win_rate"}), "Characters")
    print_table(tables["matchups"], "The row's win rate against the column", percent=True)
    for name, title in (("action_kinds", "Kinds of action"), ("actions", "Card actions and transmutes")):
        print_table(tables[name].rename(columns={"value": "uses_a_game"}), title)
    if out is not None:
        with working_in(user_path(out)):
            write_tables(user_path(out), tables)
