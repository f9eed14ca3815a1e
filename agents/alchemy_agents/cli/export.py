"""The commands that feed trainers of language models."""

import socket
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from alchemy_agents.cli import options as o
from alchemy_agents.core.records import read_records
from alchemy_env.errors import whole_number


def export(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Records of games.")],
    out: Annotated[Path, Option(help="A new JSONL file.")],
    agent: Annotated[str | None, Option(help="Keep only this agent's moves.")] = None,
    winners: Annotated[bool, Option("--winners", help="Keep only the moves of each game's winner.")] = False,
    form: Annotated[str, Option(help="messages, or completion for TRL's prompt and completion.")] = "messages",
    system: Annotated[bool, Option(help="Put the rules in a system message.")] = True,
    list_moves: Annotated[bool, Option(help="List the legal moves in each prompt.")] = True,
    cards: o.Cards = None,
) -> None:
    """Turn recorded games into data for a language model. Each move becomes a chat conversation."""
    from alchemy_agents.interop.chat import export_chat

    records = read_records(files, cards)
    count = export_chat(records, out, agent, winners, form=form, system=system, list_moves=list_moves)
    print(f"Wrote {count} conversations to {out}")


def openenv(
    game: o.GameName,
    opponent: Annotated[str, Option(help=f"Plays the other seats: {o.AGENTS_HELP}")] = "greedy",
    host: Annotated[str, Option(help="Anyone who can reach this address can play.")] = "127.0.0.1",
    port: Annotated[int, Option(help="0 takes any free port.")] = 8000,
    sessions: Annotated[int, Option(help="The most clients at once, each with its own game.")] = 64,
    list_moves: Annotated[bool, Option(help="List the legal moves in each prompt.")] = True,
    cards: o.Cards = None,
    players: o.Players = None,
    goal: o.Goal = None,
    option: o.GameOptions = None,
) -> None:
    """Serve one seat of a game, in text, to OpenEnv's clients."""
    import uvicorn

    from alchemy_agents.interop.openenv import make_app

    options = o.game_options(game, cards, players, goal, option)
    app = make_app(game, opponent, sessions=sessions, list_moves=list_moves, **options)
    with socket.create_server((host, whole_number("--port", port, 0, 65535))) as listener:
        print(f"Serving {game} at http://{host}:{listener.getsockname()[1]}; Ctrl-C stops it", flush=True)
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


COMMANDS = (export, openenv)
