"""The commands that measure an agent, a card set or recorded games."""

import sys
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import Annotated

import pandas as pd
from typer import Argument, Option

from alchemy_agents.cli import options as o
from alchemy_agents.cli.display import print_table, progress_bar
from alchemy_agents.cli.training import settings_from, training_bar
from alchemy_agents.core.records import nth_record, read_records
from alchemy_agents.core.storage import replacing, working_in
from alchemy_agents.evaluation import review as reviews
from alchemy_agents.search.engine import DEFAULT_BUDGET
from alchemy_agents.studies.folder import write_tables
from alchemy_env.catalog import game_class
from alchemy_env.formats.files import user_path

_LONGEST_LISTING, _WORST_MOVES, _LEAST_SHOWN_LOSS = 400, 20, 0.005


def exploitability(
    game: o.GameName,
    target: Annotated[str, Argument(metavar="AGENT", help=f"The agent to exploit: {o.AGENTS_HELP}")],
    out: o.Out = None,
    steps: o.Steps = None,
    seed: o.TrainingSeed = None,
    preset: o.Preset = None,
    config: o.ConfigFile = None,
    resume: o.Resume = False,
    cards: o.Cards = None,
    players: o.Players = None,
    goal: o.Goal = None,
    option: o.GameOptions = None,
    settings: o.Settings = None,
) -> None:
    """Find a lower bound on an agent's exploitability.

    It trains a best response, tries the built-in agents too, and reports the best one's mean return.
    """
    chosen = settings_from(
        settings, o.game_options(game, cards, players, goal, option), preset=preset, steps=steps, seed=seed
    )
    folder = o.run_folder(out, f"exploit-{game_class(game).name}", resume)
    from alchemy_agents.studies.exploitability import RESPONSES_FILE, exploitability

    with ExitStack() as training:

        def announce(response: str) -> None:
            training.close()
            print(f"Playing {response}", file=sys.stderr)

        report = training.enter_context(training_bar(folder))
        table = exploitability(
            game, target, folder, config, chosen, resume=resume, on_progress=report, on_match=announce
        )
    print_table(pd.read_csv(user_path(folder) / RESPONSES_FILE).drop(columns="target"), "Responses")
    print_table(table, "The best response found; a stronger one may exist")
    print(f"The run is in {folder}")


def _new_folder(out: Path | None) -> AbstractContextManager[object]:
    """Opened before the work, so that a folder which cannot be written loses none."""
    o.require_new(out)
    return nullcontext() if out is None else working_in(user_path(out))


def balance(
    agent: Annotated[str, Option(help=f"Plays both seats: {o.AGENTS_HELP}")] = "mcts:400",
    games: Annotated[int, Option(help="The games to play, two for each deal.")] = 2000,
    seed: o.Seed = 0,
    out: o.NewFolder = None,
    cards: o.Cards = None,
    option: o.GameOptions = None,
) -> None:
    """Measure how fair a Duel card set is."""
    from alchemy_agents.studies.balance import balance

    with _new_folder(out), progress_bar("games") as report:
        tables = balance(agent, games, seed, on_progress=report, **o.game_options("duel", cards, None, None, option))
        if out is not None:
            write_tables(user_path(out), tables)
    print_table(tables["first_player"].rename(columns={"value": "share"}), "The first player's edge")
    print_table(tables["characters"].rename(columns={"value": "win_rate"}), "Characters")
    print_table(tables["matchups"], "The row's win rate against the column", percent=True)
    for name, title in (("action_kinds", "Kinds of action"), ("actions", "Card actions and transmutes")):
        print_table(tables[name].rename(columns={"value": "uses_a_game"}), title)
    if "energy_declined" in tables:
        print_table(tables["energy_declined"].rename(columns={"value": "share"}), "When asked about Energy")


def review(
    file: Annotated[Path, Argument(help="A file of records.")],
    game: Annotated[int, Option(help="The game's number in the file, from 1.")] = 1,
    every_game: Annotated[
        bool, Option("--all", help="Summarise all games, and check the chances' calibration.")
    ] = False,
    budget: Annotated[int, Option(help="The positions that the engine searches for each decision.")] = DEFAULT_BUDGET,
    judge: Annotated[
        str | None,
        Option(help="The agent that evaluates the moves: an engine, ppo or a run folder. By default the engine."),
    ] = None,
    out: o.NewFolder = None,
    cards: o.Cards = None,
) -> None:
    """Show a recorded game's winning chances and mistakes."""
    records = read_records(file, cards) if every_game else [nth_record(file, game, cards)]
    with _new_folder(out), progress_bar("games") as report:
        decisions = reviews.review(records, judge, budget=budget, on_progress=report if every_game else None)
        tables = {"decisions": decisions, "players": reviews.by_player(decisions)}
        tables |= {"calibration": reviews.calibration(decisions)} if every_game else {}
        if out is not None:
            write_tables(user_path(out), tables)
    if every_game:
        print_table(tables["calibration"], "The mover's winning chance, and how often the mover won")
    elif len(decisions) <= _LONGEST_LISTING:
        print_table(_listing(decisions), f"Game {game}; the chances are the mover's")
    else:
        cost = decisions["loss"] + decisions["missed_gain"] + decisions["missed_win"]
        worst = decisions.loc[cost[cost > 0].nlargest(_WORST_MOVES).index].sort_index()
        print_table(_listing(worst), f"The costliest of {len(decisions)} decisions; --out writes them all")
    print_table(tables["players"], f"Evaluated by {decisions.attrs['judge']}")
    if caveat := decisions.attrs["caveat"]:
        print(caveat)


def _listing(decisions: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        [
            {
                "turn": row["turn"] + 1,
                "seat": row["player"],
                "chance": "forced win" if row["forced_win"] else f"{row['chance']:.0%}",
                "move": row["move"],
                "lost": f"{row['loss']:.0%}" if row["loss"] >= _LEAST_SHOWN_LOSS else "",
                "mark": ", ".join(filter(None, [row["mark"], "missed win" * row["missed_win"]])),
                "missed": f"{row['missed_gain']:.0%}" if row["missed_gain"] >= _LEAST_SHOWN_LOSS else "",
                "better": row["best_move"]
                if row["loss"] + row["missed_gain"] + row["missed_win"] >= _LEAST_SHOWN_LOSS
                else "",
            }
            for row in decisions.to_dict("records")
        ]
    )


def negotiation(
    agent: Annotated[str, Argument(metavar="AGENT", help=o.AGENTS_HELP)],
    games: Annotated[int, Option(help="The games for each measure.")] = 1000,
    seed: o.Seed = 0,
    offers: Annotated[
        str, Option(help="pairs (one card for one, as in the benchmark) or bundles (any cards).")
    ] = "pairs",
    out: Annotated[Path | None, Option(help="A folder that keeps the matches, so the command can resume.")] = None,
) -> None:
    """Measure how well an agent trades. It plays Opus's card set `market` at four seats."""
    from alchemy_agents.studies.negotiation import MEASURES, measures

    kept = len(pd.read_csv(file)) if out and (file := user_path(out) / "negotiation.csv").exists() else 0
    rows = []
    # Games can cost money or hours, so the measures that are done outlast a failure of the next.
    try:
        with progress_bar("measures") as report:
            for row in measures(agent, games, seed, offers, out=out):
                rows.append(row)
                if out is not None and len(rows) >= kept:
                    scores = pd.DataFrame(rows).assign(agent=agent, offers=offers, seed=seed)
                    write_tables(user_path(out), {"negotiation": scores})
                report(len(rows), MEASURES)
    finally:
        if rows:
            print_table(pd.DataFrame(rows), f"{agent} on the market, where par for a win is 25%")


def trades(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Records of Opus games.")],
    cards: o.Cards = None,
    by: Annotated[str, Option(help="The picture's rows: agent or seat.")] = "agent",
    out: Annotated[Path | None, Option(help="A new folder for every offer, the summary and the picture.")] = None,
) -> None:
    """Summarise each agent's offers in recorded games."""
    from alchemy_agents.analysis.trades import plot_trades, trade_summary, trades_frame

    o.require_new(out)
    offers = trades_frame(files, cards)
    summary, picture = trade_summary(offers), plot_trades(offers, by)
    print_table(summary, f"{len(offers):,} offers; a gain is in cards nearer to the goal")
    if out is not None:
        folder = user_path(out)
        with working_in(folder):
            write_tables(folder, {"offers": offers, "summary": summary})
            with replacing(folder / "trades.png") as scratch:
                picture.savefig(scratch, format="png", dpi=120)
        print(f"The offers and the picture are in {out}")


COMMANDS = (exploitability, balance, review, negotiation, trades)
