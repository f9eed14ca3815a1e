"""The commands that measure an agent or a card set."""

from typing import Annotated

from typer import Argument, Option

from alchemy_agents.cli import options as o
from alchemy_agents.cli.display import print_table, progress_bar
from alchemy_agents.cli.training import settings_from, training_bar
from alchemy_agents.core.storage import working_in
from alchemy_agents.studies.folder import write_tables
from alchemy_env.catalog import game_class
from alchemy_env.formats.files import user_path


def exploitability(
    game: o.GameName,
    target: Annotated[str, Argument(metavar="AGENT", help=f"The agent to freeze: {o.AGENTS_HELP}")],
    out: o.Out = None,
    steps: o.Steps = None,
    seed: o.TrainingSeed = None,
    config: o.ConfigFile = None,
    resume: o.Resume = False,
    cards: o.Cards = None,
    players: o.Players = None,
    goal: o.Goal = None,
    option: o.GameOptions = None,
    settings: o.Settings = None,
) -> None:
    """Train a best response to an agent, for a lower bound on its exploitability."""
    chosen = settings_from(settings, o.game_options(game, cards, players, goal, option), steps=steps, seed=seed)
    folder = o.run_folder(out, f"exploit-{game_class(game).name}", resume)
    from alchemy_agents.studies.exploitability import exploitability

    with training_bar(folder) as on_progress:
        table = exploitability(game, target, folder, config, chosen, resume=resume, on_progress=on_progress)
    print_table(table, "The best response found; a stronger one may exist")
    print(f"The run is in {folder}")


def balance(
    agent: Annotated[str, Option(help=f"Plays both seats: {o.AGENTS_HELP}")] = "mcts:400",
    games: Annotated[int, Option(help="Two for each deal.")] = 2000,
    seed: o.Seed = 0,
    out: o.NewFolder = None,
    cards: o.Cards = None,
) -> None:
    """Measure how fair a Duel card set is."""
    from alchemy_agents.studies.balance import balance

    o.require_new(out)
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


COMMANDS = (exploitability, balance)
