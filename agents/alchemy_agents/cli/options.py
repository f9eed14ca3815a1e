"""The arguments that several commands share."""

import time
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from typer import Argument, Option

from alchemy_agents.core.storage import holds_files
from alchemy_agents.training.settings import parse_assignments
from alchemy_env import InputError
from alchemy_env.catalog import option_names
from alchemy_env.errors import unknown
from alchemy_env.formats.files import user_path

AGENTS_HELP = (
    "random, greedy, ppo, engine, mcts:N, llm:MODEL, a run folder, a weights file or module:callable. "
    "docs/agents.md has all the names."
)

GameName: TypeAlias = Annotated[str, Argument(metavar="GAME", help="duel or opus.")]
Cards: TypeAlias = Annotated[
    str | None, Option("--cards", metavar="FILE", help="A card file, or a built-in set's name.")
]
Players: TypeAlias = Annotated[int | None, Option("--players", help="Opus: the number of players.")]
Goal: TypeAlias = Annotated[str | None, Option("--goal", help="Opus: the winning substance.")]
GameOptions: TypeAlias = Annotated[
    list[str] | None, Option("--option", metavar="NAME=VALUE", help="Any game option, such as max_offers=0.")
]
Seed: TypeAlias = Annotated[int, Option("--seed", help="Decides the deals and the agents' random choices.")]
Out: TypeAlias = Annotated[Path | None, Option("--out", help="The folder for the results; by default one under runs/.")]
NewFolder: TypeAlias = Annotated[Path | None, Option("--out", help="A new folder for the results as CSV and JSON.")]
Workers: TypeAlias = Annotated[int | None, Option("--workers", help="Local processes; by default one for each core.")]
Ray: TypeAlias = Annotated[str | None, Option("--ray", metavar="ADDRESS", help="Run on this Ray cluster instead.")]

ConfigFile: TypeAlias = Annotated[Path | None, Option("--config", help="A TOML file of settings.")]
Preset: TypeAlias = Annotated[str | None, Option("--preset", help="A block of settings; `alchemy presets` lists them.")]
Steps: TypeAlias = Annotated[int | None, Option("--steps", help="The training steps: the learner's decisions.")]
TrainingSeed: TypeAlias = Annotated[int | None, Option("--seed", help="The run's seed.")]
Resume: TypeAlias = Annotated[bool, Option("--resume", help="Resume the run in --out, or else the latest run.")]
Settings: TypeAlias = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Any setting, such as ppo.entropy=0.02.")
]


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def game_options(
    game: str, cards: str | Path | None, players: int | None, goal: str | None, more: list[str] | None
) -> dict[str, Any]:
    options = parse_assignments(more or []) | given(cards=cards, num_players=players, goal=goal)
    for name in options:
        if name not in option_names(game):
            raise InputError(unknown(f"{game} option", name, option_names(game)))
    return options


def run_folder(out: Path | None, name: str, resume: bool = False) -> Path:
    """`out`; or else a new folder under runs/, or on resuming the latest there."""
    if out is not None:
        return out
    if not resume:
        return Path("runs", f"{name}-{time.strftime('%Y%m%d-%H%M%S')}")
    if not (runs := sorted(Path("runs").glob(f"{name}-[0-9]*/config.toml"))):
        raise InputError(f"there is no {name} run under runs/ to resume; name its folder with --out")
    return runs[-1].parent


def require_new(out: Path | None) -> None:
    if out is not None and holds_files(user_path(out)):
        raise InputError(f"{out} is not empty; name a new folder with --out")
