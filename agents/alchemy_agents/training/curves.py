"""Learning curves."""

import re

import pandas as pd
from matplotlib.figure import Figure

from alchemy_agents.registry import shipped_policy
from alchemy_env import Game, InputError, make_game
from alchemy_env.formats.files import FilePath, user_path

METRICS_FILE = "metrics.csv"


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
        wins.plot(steps, 100 * points[f"win_rate/{opponent}"], marker="os^vD"[index % 5], markersize=4, label=label)
        wins.fill_between(steps, 100 * points[low], 100 * points[high], alpha=0.2)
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
