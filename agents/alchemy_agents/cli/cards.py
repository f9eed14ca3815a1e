"""The commands for card files."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from alchemy_agents.cli import options as o
from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.storage import write_text
from alchemy_env import InputError
from alchemy_env.catalog import game_class
from alchemy_env.formats.files import as_toml, plain_name, read_toml, user_path

app = Typer(help="Export and check card files.", rich_markup_mode=None)


@app.command()
def export(
    game: o.GameName,
    file: Annotated[Path | None, Argument(help="A new file; by default the text is printed.")] = None,
    random: Annotated[int | None, Option(metavar="SEED", help="Duel: this random set instead.")] = None,
) -> None:
    """Write a game's default cards, to edit."""
    rules = game_class(game)
    if random is None:
        text = rules.default_cards_file.read_text("utf-8")
    elif (random_cards := kit_for(game).random_cards) is not None:
        text = as_toml(random_cards(random))
    else:
        raise InputError(f"{rules.name} has no random card sets")
    if file is None:
        print(text, end="")
    elif user_path(file).exists():
        raise InputError(f"{file} exists; name a new file")
    else:
        write_text(user_path(file), text)
        print(f"Wrote {file}")


@app.command()
def check(file: Annotated[Path, Argument(help="A card file of either game.")]) -> None:
    """Check a card file and show it in plain words."""
    is_opus = {"elements", "procedures", "substances"} & set(map(plain_name, read_toml(file)))
    rules = game_class("opus" if is_opus else "duel")
    cards = rules.load_cards(file)
    print(f"{rules.explain_card_set(cards)}\n\nA valid {rules.name.title()} card set, with cards_hash {cards.hash}.")
