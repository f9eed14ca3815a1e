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
    form: Annotated[str, Option(help="messages, or completion for TRL's prompt and completion.")] = "messages",
    system: Annotated[bool, Option(help="Put the rules in a system message.")] = True,
    list_moves: Annotated[bool, Option(help="List the legal moves in each prompt.")] = True,
    cards: o.Cards = None,
) -> None:
    """Write recorded moves as chat conversations, for tuning a language model."""
    from alchemy_agents.interop.chat import export_chat

    records = read_records(files, cards)
    count = export_chat(records, out, agent, winners, form=form, system=system, list_moves=list_moves)
    print(f"Wrote {count} conversations to {out}")


COMMANDS = (export,)
