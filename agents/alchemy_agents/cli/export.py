"""The command that turns records into data for other tools."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from alchemy_agents.cli import options as o
from alchemy_agents.core.records import read_records


def export(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Records of games.")],
    out: Annotated[Path, Option(help="A new JSONL file.")],
    agent: Annotated[str | None, Option(help="Keep only this agent's moves.")] = None,
    winners: Annotated[bool, Option("--winners", help="Keep only the moves of each game's winner.")] = False,
    cards: o.Cards = None,
) -> None:
    """Write recorded moves as chat conversations, for tuning a language model."""
    from alchemy_agents.interop.chat import export_chat

    print(f"Wrote {export_chat(read_records(files, cards), out, agent, winners)} conversations to {out}")


COMMANDS = (export,)
