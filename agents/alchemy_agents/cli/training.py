"""The commands for one run. They import torch only when they train, so that the others start fast."""

import os
import shlex
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from alchemy_agents.cli import options as o
from alchemy_agents.cli.display import print_table, progress_bar
from alchemy_agents.training.config import Config
from alchemy_agents.training.presets import described_presets
from alchemy_agents.training.settings import parse_assignments
from alchemy_env.catalog import game_class
from alchemy_env.formats.files import user_path
from alchemy_env.jit.pipelines import collector_paused


def settings_from(assignments: list[str] | None, options: dict[str, Any], **flags: Any) -> dict[str, Any]:
    return (
        parse_assignments(assignments or [])
        | {f"options.{name}": value for name, value in options.items()}
        | o.given(**flags)
    )


@contextmanager
def training_bar(folder: Path | None) -> Iterator[Callable[[Config, dict[str, Any]], None]]:
    with progress_bar("training") as report:

        def on_progress(config: Config, row: dict[str, Any]) -> None:
            rates = [
                f"{value:.0%} against {name.partition('/')[2]}"
                for name, value in row.items()
                if name.startswith("win_rate/")
            ]
            note = "evaluating" if row["steps"] >= config.steps else ", ".join(rates) or None
            report(row["steps"], config.steps, note)

        try:
            yield on_progress
        except KeyboardInterrupt:
            if folder is not None and (folder / "config.toml").exists():
                print(f"Stopped. To go on from the checkpoint, add: --resume --out {folder}", file=sys.stderr)
            raise


def train(
    game: o.GameName,
    out: o.Out = None,
    steps: o.Steps = None,
    seed: o.TrainingSeed = None,
    config: o.ConfigFile = None,
    resume: o.Resume = False,
    opponents: Annotated[
        list[str] | None,
        Option(help=f"Who plays the other seats: self, league (past copies), {o.AGENTS_HELP} Repeat it for a mix."),
    ] = None,
    device: Annotated[str | None, Option(help="auto, cpu or cuda.")] = None,
    threads: Annotated[int | None, Option(help="The cores to use; by default as many as speed the run up.")] = None,
    cards: o.Cards = None,
    players: o.Players = None,
    goal: o.Goal = None,
    option: o.GameOptions = None,
    settings: o.Settings = None,
    preset: o.Preset = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the full config as TOML, and train nothing.")] = False,
) -> None:
    """Train an agent, by default with PPO."""
    options = o.game_options(game, cards, players, goal, option)
    mix = {name: float(count) for name, count in Counter(opponents).items()} or None
    chosen = settings_from(
        settings, options, preset=preset, steps=steps, seed=seed, opponents=mix, device=device, threads=threads
    )
    folder = o.run_folder(out, game_class(game).name, resume)
    with collector_paused():
        from alchemy_agents.training import train as training

    if dry_run:
        print(training.dry_run(game, config, chosen, user_path(folder) if resume else None), end="")
        return

    if "TORCHELASTIC_RUN_ID" in os.environ and os.environ["RANK"] != "0":  # rank 0 speaks for all
        training.train(game, folder)
        return

    def announce(trained_for: Mapping[str, Any]) -> None:
        print(f"{training.title_of(trained_for)}.", flush=True)

    with training_bar(folder) as on_progress:
        results = training.train(
            game, folder, config, chosen, resume=resume, on_progress=on_progress, on_start=announce
        )
    print_table(results, "The trained agent")
    print(f"The run is in {folder}. To see what it learnt: alchemy report {shlex.quote(str(folder))}")


def presets(game: o.GameName) -> None:
    """List the named blocks of settings that --preset takes."""
    lines = described_presets(game)
    for name, line in lines.items():
        print(f"{name:{max(map(len, lines))}}  {line}")


COMMANDS = (train, presets)
