"""The commands for card files."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from alchemy_agents.cli import options as o
from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.storage import write_text
from alchemy_env import InputError
from alchemy_env.catalog import GAMES, game_class
from alchemy_env.formats.files import as_toml, known_name, plain_name, read_toml, user_path

app = Typer(help="Export and check card files.", rich_markup_mode=None)


@app.command()
def export(
    game: o.GameName,
    file: Annotated[Path | None, Argument(help="A new file; by default the text is printed.")] = None,
    random: Annotated[int | None, Option(metavar="SEED", help="Write the random card set of this seed.")] = None,
    cards: Annotated[str | None, Option(metavar="NAME", help="Write a built-in set: market or balanced.")] = None,
) -> None:
    """Write a game's default cards, to edit."""
    rules = game_class(game)
    if cards is not None and random is not None:
        raise InputError("give --cards or --random, not both")
    if cards is not None:
        text = as_toml(rules.load_cards(known_name(f"built-in {rules.name} set", cards, rules.built_in_cards)))
    elif random is None:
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
def check(file: Annotated[str, Argument(help="A card file of either game, or a built-in set.")]) -> None:
    """Check a card file and show it in plain words."""
    rules = next((each for each in GAMES.values() if plain_name(file) in each.built_in_cards), None)
    if rules is None:
        is_opus = {"elements", "procedures", "substances"} & set(map(plain_name, read_toml(file)))
        rules = game_class("opus" if is_opus else "duel")
    cards = rules.load_cards(file)
    print(f"{rules.explain_card_set(cards)}\n\nA valid {rules.name.title()} card set, with cards_hash {cards.hash}.")
