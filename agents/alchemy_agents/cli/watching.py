"""The commands for playing and watching games."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from alchemy_agents.cli import options as o
from alchemy_agents.core.records import nth_record
from alchemy_app import terminal
from alchemy_app.play.replay import export_gif
from alchemy_env import InputError, make_game
from alchemy_env.errors import whole_number
from alchemy_env.formats.files import user_path
from alchemy_env.jit.rng import checked_seed


def play(
    game: o.GameName,
    opponent: Annotated[str | None, Option(help=f"Your opponent, by default greedy: {o.AGENTS_HELP}")] = None,
    seat: Annotated[int | None, Option(help="Your seat. By default 0, which starts.")] = None,
    seed: Annotated[int | None, Option(help="The seed of the deal; by default a random one.")] = None,
    resume: Annotated[Path | None, Option(metavar="FILE", help="Go on with a saved game.")] = None,
    cards: o.Cards = None,
    players: o.Players = None,
    goal: o.Goal = None,
    option: o.GameOptions = None,
) -> None:
    """Play against an agent in the terminal."""
    if resume is None:
        rules = make_game(game, **o.game_options(game, cards, players, goal, option))
        seat = whole_number("--seat", seat or 0, 0, rules.num_players - 1)
        terminal.play(rules, opponent or "greedy", seat, checked_seed(seed))
    elif fixed := o.given(seat=seat, seed=seed, players=players, goal=goal, option=option or None):
        raise InputError(f"--{next(iter(fixed))} is fixed by the saved game; leave it out")
    else:
        terminal.resume(resume, game, opponent, cards)


def replay(
    file: Annotated[Path, Argument(help="A file of records.")],
    game: Annotated[int, Option(help="The game's number in the file, from 1.")] = 1,
    gif: Annotated[Path | None, Option(help="Write a GIF to this new file instead.")] = None,
    seat: Annotated[int | None, Option(help="Show only what this seat sees.")] = None,
    cards: o.Cards = None,
    html: Annotated[Path | None, Option(metavar="PAGE", help="Write the browser's viewer to this new file.")] = None,
    review: Annotated[bool, Option(help="With --html: review the moves, which takes some seconds.")] = True,
) -> None:
    """Step through a recorded game. You can also export it as a GIF or a web page."""
    record = nth_record(file, game, cards)
    viewer = None if seat is None else whole_number("--seat", seat, 0, record.game.num_players - 1)
    if gif is None and html is None:
        terminal.step_through(record, viewer, pause=sys.stdin.isatty())
    if html is not None:
        from alchemy_app.web.page import export_page

        export_page(record, user_path(html), viewer, review)
        print(f"Wrote {html}")
    if gif is not None:
        print(f"Wrote {export_gif(record, user_path(gif), viewer)} frames to {gif}")


def serve(
    port: Annotated[int, Option(help="0 takes any free port.")] = 8765,
    open_browser: Annotated[bool, Option("--open/--no-open", help="Open the app in your browser.")] = True,
    runs: Annotated[Path, Option(metavar="FOLDER", help="Where runs and records are, and games are saved.")] = Path(
        "runs"
    ),
    agent: Annotated[
        list[str] | None, Option(metavar="NAME", help="Offer this agent too, such as llm:MODEL or module:callable.")
    ] = None,
    cards: Annotated[list[str] | None, Option(metavar="FILE", help="Offer this card file too.")] = None,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="Answer under this host name too, as behind a proxy.")
    ] = None,
) -> None:
    """Play, watch and review in a browser, on 127.0.0.1. The address that it prints holds a token."""
    from alchemy_app.web import serving
    from alchemy_app.web.library import Library

    if user_path(runs).is_file():
        raise InputError(f"--runs must be a folder, and {runs} is a file")
    library = Library(user_path(runs), agent or (), cards or ())
    serving.serve(library, whole_number("--port", port, 0, 65535), open_browser, allow_host or ())


COMMANDS = (play, replay, serve)
