"""Round-robin tournaments."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, permutations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from alchemy_agents.core.agent import PolicyAgent
from alchemy_agents.core.storage import read_json, write_json
from alchemy_agents.evaluation.matches import Result, evaluate, resolve_games
from alchemy_agents.evaluation.ratings import rate
from alchemy_agents.registry import AgentSpec, make_agent, providing
from alchemy_agents.studies.folder import STUDY_FORMAT, fingerprint, study_folder, write_tables
from alchemy_agents.studies.workers import pack_agent, run_tasks
from alchemy_env import Game, InputError
from alchemy_env.errors import whole_number
from alchemy_env.formats.files import FilePath


@dataclass(frozen=True)
class Standings:
    folder: Path
    ratings: pd.DataFrame  # the best first
    win_matrix: pd.DataFrame  # the row's share of the points against the column; a truncated game is half
    matches: pd.DataFrame  # a row for each agent of each table, with truncated games apart


def tournament(
    game: str,
    agents: Sequence[AgentSpec],
    games: int = 200,
    seed: int = 0,
    *,
    out: FilePath | None = None,
    workers: int | None = None,
    ray: str | None = None,
    on_progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> Standings:
    """Play `games` games at every table that the agents can form, all on the same deals.

    Other keywords go to the game. Called again with the same folder, it plays only the missing matches.
    """
    variants = resolve_games(game, **options)
    seats = variants[0].num_players
    if isinstance(agents, str | os.PathLike) or len(agents) < seats:
        raise InputError(f"a tournament at tables of {seats} needs a list of at least {seats} agents")
    entrants = [make_agent(spec, variants[0]) for spec in agents]
    names = _distinct([entrant.name for entrant in entrants])
    settings = {
        "game": variants[0].id,
        "options": variants[0].options,
        "cards": [variant.cards_hash for variant in variants],
        "agents": names,
        "weights or code": [fingerprint(entrant) for entrant in entrants],
        "games": whole_number("games", games, 1),
        "seed": whole_number("seed", seed, 0),
    }
    packed = [pack_agent(entrant) for entrant in entrants]
    tables = {"-".join(map(str, table)): table for table in combinations(range(len(names)), seats)}

    with study_folder(out, "tournament", settings) as folder:
        (folder / "matches").mkdir(exist_ok=True)
        files = {key: folder / "matches" / f"{key}.json" for key in tables}
        tasks = {
            key: partial(_play_match, variants, {names[index]: packed[index] for index in table}, games, seed)
            for key, table in tables.items()
            if not files[key].exists()
        }
        reused = {index for key, table in tables.items() if key not in tasks for index in table}
        if policies := [names[index] for index in sorted(reused) if isinstance(entrants[index], PolicyAgent)]:
            warnings.warn(
                f"the matches of {', '.join(policies)} in {folder} are reused; if a policy's data has changed "
                "since, name a new folder",
                stacklevel=2,
            )
        for done, (key, columns) in enumerate(run_tasks(tasks, workers, ray), len(tables) - len(tasks) + 1):
            write_json(files[key], {"format": STUDY_FORMAT, "games": columns})
            if on_progress is not None:
                on_progress(done, len(tables))
        results = {
            table: Result(tuple(names[i] for i in table), pd.DataFrame(read_json(files[key], STUDY_FORMAT)["games"]))
            for key, table in tables.items()
        }
        summary = _summarise(names, results)
        write_tables(folder, summary)
    return Standings(folder, **summary)


def _distinct(names: list[str]) -> list[str]:
    seen = Counter[str]()
    labels = []
    for name in names:
        seen[name] += 1
        labels.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return labels


def _play_match(variants: list[Game], agents: dict[str, bytes], games: int, seed: int) -> Any:
    with providing(agents):
        return evaluate(variants, list(agents), games, seed).games.to_dict("list")


def _summarise(names: list[str], results: dict[tuple[int, ...], Result]) -> dict[str, pd.DataFrame]:
    """At a larger table the winner beats each of the others, and the losers tell nothing about one another."""
    deals = max(result.games["deal"].max() for result in results.values()) + 1
    scores = np.zeros((deals, len(names), len(names)))
    for table, result in results.items():
        games = result.games
        for one, other in permutations(range(len(table)), 2):
            points = (games["winner"] == one) + games["truncated"] / 2
            scores[:, table[one], table[other]] += np.bincount(games["deal"], points, deals)
    total = scores.sum(axis=0)
    matrix = pd.DataFrame(total, columns=names) / pd.DataFrame(total + total.T, columns=names)
    matrix.insert(0, "agent", names, allow_duplicates=True)

    matches = pd.concat([r.summary().assign(match=" vs ".join(r.agents)) for r in results.values()], ignore_index=True)
    ratings = pd.DataFrame(dict(zip(("agent", "elo", "low", "high"), (names, *rate(scores)), strict=True)))
    overall = matches.groupby("agent").agg(
        {"win_rate": "mean", "mean_return": "mean", "truncated": "mean", "games": "sum"}
    )
    ratings = ratings.join(overall, on="agent").sort_values("elo", ascending=False, ignore_index=True)
    return {"ratings": ratings, "win_matrix": matrix, "matches": matches[["match", *matches.columns[:-1]]]}
