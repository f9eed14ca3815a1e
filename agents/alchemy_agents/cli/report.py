"""The command that reports what an agent has learnt."""

import shutil
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from alchemy_agents.cli import options as o
from alchemy_agents.cli.display import progress_bar
from alchemy_agents.core.storage import working_in, write_text
from alchemy_agents.registry import lasting_name
from alchemy_env.formats.files import user_path


def report(
    agent: Annotated[str, Argument(metavar="AGENT", help=o.AGENTS_HELP)],
    other: Annotated[str | None, Argument(metavar="[OTHER]", help="A second agent, to compare with the first.")] = None,
    game: Annotated[str | None, Option(help="duel or opus. A run folder or a weights file knows its own.")] = None,
    cards: o.Cards = None,
    players: o.Players = None,
    goal: o.Goal = None,
    option: o.GameOptions = None,
    quick: Annotated[bool, Option("--quick", help="Play a tenth of the games.")] = False,
    seed: o.Seed = 0,
    out: o.Out = None,
) -> None:
    """Show what an agent has learnt, or how two differ. It writes an offline page and a notebook."""
    import nbformat  # these take seconds to import

    from alchemy_agents.analysis.report import as_page, execute, notebook_for
    from alchemy_agents.analysis.subjects import by_name, home_game

    folder, agents = user_path(o.run_folder(out, "report")), [agent] if other is None else [agent, other]
    o.require_new(folder)
    # With whole paths and versioned names, the notebook studies the same agents wherever it is run again.
    cards = str(user_path(cards).absolute()) if cards and user_path(cards).is_file() else cards
    options = o.game_options(game or home_game(agents, **o.given(cards=cards)).id, cards, players, goal, option)
    played, figures = home_game(agents, game, **options), folder.absolute() / "figures"
    title = " and ".join(by_name(agents, played))
    parameters = {key: lasting_name(name, played) for key, name in zip(("RUN", "CONTRAST"), agents, strict=False)}
    size = 0.1 if quick else 1
    notebook = notebook_for(played.name, **parameters, OPTIONS=options, SIZE=size, SEED=seed, FIGURES=str(figures))
    with working_in(folder), progress_bar("report") as show:
        try:
            execute(notebook, Path.cwd(), show)
        except BaseException:
            shutil.rmtree(figures, ignore_errors=True)  # so that the same command can be tried again
            raise
        write_text(folder / "report.ipynb", nbformat.writes(notebook))
        write_text(folder / "report.html", as_page(notebook, title))
        show(len(notebook.cells), len(notebook.cells), "")
    print(f"The report is {folder / 'report.html'}. Its notebook and its figures are beside it.")


COMMANDS = (report,)
