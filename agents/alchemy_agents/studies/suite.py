"""One agent against a suite of opponents: each matchup's game, seats and figures, and the score over them all."""

import tempfile
from collections.abc import Generator, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from alchemy_agents.core.statistics import seeds_interval, share_interval, sum_interval
from alchemy_agents.core.tasks import ITSELF, Matchup, Task
from alchemy_agents.evaluation.matches import Result, resolve_games
from alchemy_agents.interop.journal import keeping_answers
from alchemy_agents.studies.folder import study_folder
from alchemy_agents.studies.players import Player
from alchemy_agents.studies.store import Match, play_matches
from alchemy_env import Game
from alchemy_env.formats.files import FilePath
from alchemy_env.jit.fields import NOBODY

Seated = TypeVar("Seated")

_LOST = {"share": 0.0, "low": 0.0, "high": 0.0, "truncated": 0.0, "games": 0}
_FOLDS = 20
_MATCH_COLUMNS = r"deal|seed|card_set|turns|truncated|winner|forfeit|score|.*_\d+"


def games_at(game: str, matchup: Matchup, **changes: Any) -> list[Game]:
    """The matchup's game, once for each card set."""
    return resolve_games(game, 1 + len(matchup.opponents), **{**matchup.options, **changes})


def seats_at(matchup: Matchup, agent: Seated) -> list[Seated | str]:
    return [agent, *(agent if opponent == ITSELF else opponent for opponent in matchup.opponents)]


def play_suite(
    kind: str, subject: Player, settings: dict[str, Any], matches: Iterable[Match], out: FilePath | None
) -> Generator[Result, None, None]:
    """The matches in turn, with the user's very objects. The folder `out` keeps them for a second call."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        study_folder(out or scratch, kind, settings | {"agent": subject.name}, [subject]) as folder,
        keeping_answers([kind, subject.name, subject.terms, *settings.values()]),
    ):
        for number, match in enumerate(matches):
            for player in match.players:
                player.is_live = True
            yield dict(play_matches(folder, {str(number): match}, workers=0))[str(number)]


def _points(games: pd.DataFrame) -> "pd.Series[Any]":
    return games["score"] if "score" in games else games["winner"] == 0


def matchup_figures(games: pd.DataFrame) -> dict[str, Any]:
    """From a match's rows: the first agent's share of wins, or its mean `score` where a task grades the games."""
    points = _points(games)
    # Card sets differ more than deals do, so where there are several they are the unit of the interval.
    low, high = share_interval(points, games["card_set" if games["card_set"].any() else "seed"])
    rest = {"truncated": float(games["truncated"].mean()), "games": len(games)}
    return {"share": float(points.mean()), "low": low, "high": high} | rest


def score(task: Task, seeds: Sequence[Mapping[int, pd.DataFrame]]) -> dict[str, Any]:
    """`seeds` has, for each seed of training, the games by matchup. A table that is missing counts as lost."""
    numbers = range(len(task.matchups))
    figures = [pd.DataFrame(matchup_figures(own[n]) if n in own else _LOST for n in numbers) for own in seeds]
    held_out = [n for n in numbers if task.matchups[n].held_out]
    halves = {"open": [n for n in numbers if n not in held_out], "held_out": held_out}
    games = pd.concat(
        frame.assign(turns=frame["turns"] // (1 + len(task.matchups[n].opponents)) + 1)
        for own in seeds
        for n, frame in own.items()
    )
    rounds = games["turns"][games["winner"] == 0]
    measured = games.loc[:, ~games.columns.str.fullmatch(_MATCH_COLUMNS)]
    return _mean_over(figures, numbers) | {
        **{half: _mean_over(figures, own) if held_out else None for half, own in halves.items() if not task.test},
        "tables": [
            {"rivals": list(matchup.opponents)}
            | ({} if task.test else {"held_out": matchup.held_out})
            | _mean_over(figures, [n])
            for n, matchup in enumerate(task.matchups)
        ],
        "wins": round(len(rounds) / len(games), 4),
        "forfeits": round(float(np.mean(games.get("forfeit", NOBODY) == 0)), 4),
        "rounds_to_win": round(float(rounds.mean()), 1) if len(rounds) else None,
        "measures": {name: round(float(column.mean()), 4) for name, column in measured.items()},
        "seeds": len(seeds),
        "seed_scores": [round(100 * float(each["share"].mean()), 2) for each in figures],
        "fold_residuals": _fold_residuals(seeds, len(numbers)),
    }


def _fold_residuals(seeds: Sequence[Mapping[int, pd.DataFrame]], matchups: int) -> list[float]:
    """How far each twentieth of the deals lies from the score, so that the scoreboard can pair two rows by deal."""
    total = np.zeros(_FOLDS)
    for games in (each for own in seeds for each in own.values()):
        points = _points(games).to_numpy(float)
        total += np.bincount(pd.factorize(games["seed"])[0] % _FOLDS, points - points.mean(), _FOLDS) / len(games)
    return [round(each, 1) for each in (100 * _FOLDS * total / (len(seeds) * matchups)).tolist()]


def _mean_over(figures: Sequence[pd.DataFrame], numbers: Sequence[int]) -> dict[str, Any]:
    """The mean of these matchups for each seed, and then across the seeds."""
    seeds, weights = [each.loc[list(numbers)] for each in figures], np.full(len(numbers), 1 / len(numbers))
    means = [each["share"].mean() for each in seeds]
    ends = [sum_interval(each["share"], each[["low", "high"]], weights) for each in seeds]
    low, high = ends[0] if len(seeds) == 1 else seeds_interval(means, ends, (0, 1), same_deals=True)
    shares, every = {"score": np.mean(means), "low": max(0, low), "high": min(1, high)}, pd.concat(seeds)
    return {name: round(100 * float(share), 2) for name, share in shares.items()} | {
        "truncated": round(float((every["truncated"] * every["games"]).sum() / max(1, every["games"].sum())), 4),
        "games": int(seeds[0]["games"].sum()),
    }
