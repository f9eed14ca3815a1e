"""Learning curves."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from alchemy_agents.core.agent import Agent
from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.names import AgentName
from alchemy_agents.evaluation.matches import evaluate
from alchemy_agents.registry import AgentSpec, shipped_policy
from alchemy_agents.training.config import Config
from alchemy_env import Game, InputError, make_game
from alchemy_env.core.positions import Positions
from alchemy_env.formats.files import FilePath, user_path
from alchemy_env.jit.fields import Array

METRICS_FILE = "metrics.csv"


def curve_opponents_of(config: Config, game: Game, rank: int, size: int) -> list[str]:
    """One rank's share. Scripts and shipped policies are dealt out, and rank 0 has all others."""
    names, dealt = config.evaluation.curve_opponents, {"random", "ppo", *kit_for(game).knowledge.styles}
    owners = [index % size if AgentName.parse(name).family in dealt else 0 for index, name in enumerate(names)]
    return [name for name, owner in zip(names, owners, strict=True) if owner == rank]


def curve_point(
    learner: Callable[[int], Agent], opponents: Mapping[str, str], games: Sequence[Game], count: int, seed: int
) -> dict[str, float]:
    """Columns of the metrics. `learner` makes the player from a seed, and `opponents` are agents by their labels."""
    point: dict[str, float] = {}
    for label, opponent in opponents.items():
        shares: list[float] = []
        seated: list[AgentSpec] = [learner(seed), *[opponent] * (games[0].num_players - 1)]
        result = evaluate(games, seated, count, seed, on_played=partial(_note_shares_of_plan, shares))
        names = (f"{figure}/{label}" for figure in ("win_rate", "win_rate_low", "win_rate_high", "truncated"))
        point |= dict(zip(names, (result.win_rates[0], *result.intervals[0], result.truncated), strict=True))
        if shares:
            point[f"plan_done/{label}"] = sum(shares) / len(shares)
    return {name: float(figure) for name, figure in point.items()}


def _note_shares_of_plan(shares: list[float], ended: Positions, seats: Array) -> None:
    """How much of its way to the goal each seat had gone, in a game that can measure that."""
    if (measure := kit_for(ended.game).progress) is not None:
        dealt, rows, progress = ended.blank(len(seats)), np.arange(len(seats)), measure(ended.games)
        dealt.deal(rows, rows, ended.states["setup"])
        at_deal, at_end = (progress(each, rows)[rows, seats] for each in (dealt, ended))
        shares.extend(np.clip(1 - at_end / np.minimum(at_deal, -1e-6), 0, 1).tolist())


def load_metrics(run: FilePath, game: str | Game | None = None) -> pd.DataFrame:
    """The metrics of a run folder; for "ppo" or "ppo-v0" and a game, those of the shipped weights."""
    path = user_path(run) / METRICS_FILE
    if game is not None and isinstance(run, str) and re.fullmatch(r"ppo(-v\d+)?", run):
        path = shipped_policy(run, make_game(game) if isinstance(game, str) else game)[1].with_suffix(".csv")
    if not path.is_file():
        raise InputError(f"{run} is not a run folder: it has no {METRICS_FILE}")
    try:
        metrics = pd.read_csv(path)
        if metrics.empty:
            raise ValueError
        return metrics.astype({"steps": int, "stage": str})
    except (ValueError, KeyError):
        raise InputError(f"{path}: it is damaged; alchemy train --resume writes it again") from None


def plot_learning_curve(metrics: pd.DataFrame) -> Figure:
    """Win rates in the plain game with their 95% intervals, beside the length of the training games."""
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    wins, lengths = figure.subplots(1, 2)
    opponents = [name.removeprefix("win_rate/") for name in metrics if name.startswith("win_rate/")]  # type: ignore[attr-defined]
    for index, opponent in enumerate(opponents):
        points = metrics.dropna(subset=f"win_rate/{opponent}")
        steps, low, high = points["steps"] / 1e6, f"win_rate_low/{opponent}", f"win_rate_high/{opponent}"
        label = f"against {opponent}".replace("$", r"\$")
        style = f"{'os^vD'[index % 5]}-C{index % 10}"
        wins.plot(steps, 100 * points[f"win_rate/{opponent}"], style, markersize=4, label=label)
        wins.fill_between(steps, 100 * points[low], 100 * points[high], color=f"C{index}", alpha=0.2)
        if (column := f"plan_done/{opponent}") in points:
            wins.plot(steps, 100 * points[column], "--", color=f"C{index}", label=f"share of its plan, {label}")
    if "mean_turns" in metrics:
        points = metrics.dropna(subset="mean_turns")
        lengths.plot(points["steps"] / 1e6, points["mean_turns"], linewidth=1)
    imitation = metrics.loc[metrics["stage"] == "imitation", "steps"]
    for axes in (wins, lengths):
        if len(imitation):
            axes.axvspan(0, imitation.max() / 1e6, color="0.92", zorder=0, label="imitation")
        axes.set_xlabel("million steps")
        axes.grid(alpha=0.3)
    wins.set(ylabel="games won (%)", ylim=(-2, 102))
    lengths.set_ylabel("turns in a training game")
    if opponents:
        wins.legend(loc="lower right")
    return figure
