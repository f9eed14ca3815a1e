"""The commands that are made of many runs. They import torch only when they run, so that the others start fast."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from alchemy_agents.cli import options as o
from alchemy_agents.cli.display import print_table, progress_bar, showing_failures
from alchemy_agents.cli.training import settings_from, training_bar
from alchemy_agents.training.settings import parse_assignments
from alchemy_env import InputError

Runs = Annotated[list[Path], Argument(metavar="RUN...", help="Run folders, or a sweep's folder.")]


def generalize(
    game: o.GameName = "duel",
    seen: Annotated[int, Option(help="Random card sets to train on.")] = 64,
    unseen: Annotated[int, Option(help="Further sets to test on.")] = 64,
    opponent: Annotated[str, Option(help="The agent that win rates are measured against.")] = "greedy",
    out: o.Out = None,
    steps: o.Steps = None,
    seed: o.TrainingSeed = None,
    preset: o.Preset = None,
    config: o.ConfigFile = None,
    settings: o.Settings = None,
) -> None:
    """Measure how well training carries over to new cards.

    It trains on random card sets, and compares the win rates on those and on unseen sets. Run it again to resume.
    """
    from alchemy_agents.studies.generalize import generalize

    with training_bar(None) as on_progress:
        chosen = settings_from(settings, {}, preset=preset, steps=steps, seed=seed)
        folder, table = generalize(seen, unseen, opponent, out, config, chosen, game=game, on_progress=on_progress)
    print_table(table, f"Against {opponent}")
    print(f"The results are in {folder}")


def sweep(
    game: o.GameName,
    vary: Annotated[
        list[str] | None,
        Option(metavar="NAME=[VALUES]", help="A setting and its values, such as ppo.entropy=[0,0.01]."),
    ] = None,
    seeds: Annotated[int, Option(help="Train each setting with this many seeds, from 0.")] = 3,
    out: o.Out = None,
    steps: o.Steps = None,
    preset: o.Preset = None,
    config: o.ConfigFile = None,
    workers: o.Workers = None,
    ray: o.Ray = None,
    cards: o.Cards = None,
    players: o.Players = None,
    goal: o.Goal = None,
    option: o.GameOptions = None,
    settings: o.Settings = None,
) -> None:
    """Train a grid of settings, each with several seeds. Run it again to resume."""
    if seeds < 1:
        raise InputError("--seeds must be at least 1")
    chosen = settings_from(settings, o.game_options(game, cards, players, goal, option), preset=preset, steps=steps)
    from alchemy_agents.studies.sweep import Sweep, sweep

    def show(result: Sweep) -> None:
        print_table(result.summary, "Interquartile means over the seeds")
        print(f"The results are in {result.folder}")

    with showing_failures(show), progress_bar("runs") as report:
        grid = parse_assignments(vary or [])
        result = sweep(
            game,
            grid,
            range(seeds),
            config=config,
            settings=chosen,
            out=out,
            workers=workers,
            ray=ray,
            on_progress=report,
        )
    show(result)


def psro(
    game: o.GameName,
    iterations: Annotated[int, Option(help="The total number of best responses to train.")] = 5,
    opponents: Annotated[
        list[str] | None, Option(help="An initial member of the population; repeat it for more. By default random.")
    ] = None,
    games: Annotated[
        int | None, Option(help="The games for each matchup of the payoff table; by default 1,000.")
    ] = None,
    out: o.Out = None,
    steps: o.Steps = None,
    seed: o.TrainingSeed = None,
    preset: o.Preset = None,
    config: o.ConfigFile = None,
    resume: o.Resume = False,
    device: Annotated[str | None, Option(help="auto, cpu or cuda.")] = None,
    threads: Annotated[int | None, Option(help="The cores that train a response; by default one.")] = None,
    workers: o.Workers = None,
    ray: o.Ray = None,
    cards: o.Cards = None,
    players: o.Players = None,
    goal: o.Goal = None,
    option: o.GameOptions = None,
    settings: o.Settings = None,
) -> None:
    """Train a population by policy-space response oracles.

    The training flags apply to each best response. Run it again to resume.
    """
    flags = {"preset": preset, "steps": steps, "seed": seed, "device": device, "threads": threads}
    options = o.game_options(game, cards, players, goal, option)
    chosen = settings_from(settings, options, opponents=opponents or None, **flags)
    from alchemy_agents.studies.psro import psro

    with progress_bar("iterations") as report:
        where: dict[str, Any] = {"workers": workers, "ray": ray, "on_progress": report}
        found = psro(game, iterations, out, config, chosen, games=games, resume=resume, **where)
    print_table(found.mixture, "The mixture")
    print(f"The payoffs are in {found.folder}, which also plays as an agent")


def compare(
    runs: Runs,
    baseline: Annotated[
        list[str] | None,
        Option(help="An agent to rate the runs against; the first has Elo 0. By default greedy and random."),
    ] = None,
    games: Annotated[int, Option(help="The games in each match.")] = 100,
    seed: o.Seed = 0,
    x: Annotated[str, Option("--x", help="The x-axis of the chart: steps or seconds.")] = "steps",
    out: o.Out = None,
    workers: o.Workers = None,
    ray: o.Ray = None,
) -> None:
    """Compare the learning curves of several runs.

    It also rates the weights that each run kept during training, all on one Elo scale.
    """
    from alchemy_agents.studies.compare import compare

    with progress_bar("matches") as report:
        baselines = baseline or ["greedy", "random"]
        result = compare(runs, baselines, games, seed, x=x, out=out, workers=workers, ray=ray, on_progress=report)
    print_table(result.ratings[["agent", "elo", "low", "high"]], "Ratings, with intervals over deals")
    if result.groups["seeds"].max() > 1:
        print_table(result.groups, "Seeds together, with intervals over seeds")
    print(f"The results and comparison.pdf, .svg and .png are in {result.folder}")


def crossplay(
    runs: Runs,
    games: Annotated[int, Option(help="The games in each match.")] = 200,
    seed: o.Seed = 0,
    out: o.Out = None,
    workers: o.Workers = None,
    ray: o.Ray = None,
) -> None:
    """Play every run against every other. It writes a matrix of win rates. Run it again to resume."""
    from alchemy_agents.studies.crossplay import Crossplay, crossplay

    def show(result: Crossplay) -> None:
        print_table(result.matrix, "The row's win rate when the column takes every other seat", percent=True)
        if truncated := result.matches["truncated"].mean():
            print(f"{truncated:.1%} of the games were truncated, and count as not won.")
        print(f"The results, their intervals and crossplay.pdf, .svg and .png are in {result.folder}")

    with showing_failures(show), progress_bar("matches") as report:
        result = crossplay(runs, games, seed, out=out, workers=workers, ray=ray, on_progress=report)
    show(result)


COMMANDS = (compare, crossplay, sweep, psro, generalize)
