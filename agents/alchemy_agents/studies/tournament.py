"""Round-robin tournaments."""

import math
import os
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import combinations, count, permutations
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from alchemy_agents.core.storage import read_json, write_json
from alchemy_agents.evaluation.matches import MAX_GAMES, Result, evaluate, resolve_games
from alchemy_agents.evaluation.ratings import rate
from alchemy_agents.registry import AgentSpec, make_agent, providing
from alchemy_agents.studies.fingerprints import fingerprint, first_release_fingerprint, users_parts
from alchemy_agents.studies.folder import STUDY_FORMAT, conclude, default_folder, holds_study, stored, study_folder
from alchemy_agents.studies.workers import pack_agent, run_tasks
from alchemy_env import Game, InputError
from alchemy_env.errors import whole_number
from alchemy_env.formats.files import FilePath, content_hash, user_path

MAX_AGENTS, MAX_TABLES = 256, 100_000
MAX_SCORES = 2**28  # deals × agents², which the ratings' bootstrap holds in memory
# A versioned name, on its own or as the network after a plus.
_VERSIONED = re.compile(r"(?:^|(?<=\+))([a-z]+)-v\d+(?=$|[:+])")
_TALKERS_COUNTS = ["forfeits", "invalid_replies"]

Table: TypeAlias = tuple[int, ...]  # indices of entrants


@dataclass(frozen=True)
class Standings:
    folder: Path
    ratings: pd.DataFrame  # the best first
    win_matrix: pd.DataFrame  # the row's share of the points against the column; a truncated game is half
    matches: pd.DataFrame  # a row for each agent of each table, with truncated games apart


class _Entrant(NamedTuple):
    name: str
    fingerprint: str | None
    first_release_fingerprint: str | None
    packed: bytes
    is_users: bool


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
    If some matches fail, the others are played and rated, and then a `StudyError` is raised.
    """
    variants = resolve_games(game, **options)
    seats = variants[0].num_players
    if isinstance(agents, str | os.PathLike) or len(agents) < seats:
        raise InputError(f"a tournament at tables of {seats} needs a list of at least {seats} agents")
    games, seed = whole_number("games", games, 1, MAX_GAMES), whole_number("seed", seed, 0)
    _require_size(len(agents), seats, games)
    terms: dict[str, Any] = {
        "game": variants[0].id,
        "options": variants[0].options,
        "cards": [each.cards_hash for each in variants],
    }
    terms |= {"games": games, "seed": seed}
    entrants = _enter(agents, variants[0])
    if pinned := _as_entered_before(agents, entrants, terms, out):
        entrants = _enter(pinned, variants[0])
    settings = terms | _line_up(entrants)
    earlier = settings | {"weights or code": [entrant.first_release_fingerprint for entrant in entrants]}
    settings = earlier if holds_study(out, "tournament", earlier) else settings
    names = settings["agents"]
    tables = {"-".join(map(str, table)): table for table in combinations(range(len(names)), seats)}

    with study_folder(out, "tournament", settings) as folder:
        (folder / "matches").mkdir(exist_ok=True)
        files = {key: folder / "matches" / f"{key}.json" for key in tables}
        read = partial(_stored_match, seats=seats, games=games)
        missing = {key: table for key, table in tables.items() if read(files[key]) is None}
        reused = {index for key, table in tables.items() if key not in missing for index in table}
        if policies := [names[index] for index in sorted(reused) if entrants[index].is_users]:
            warnings.warn(
                f"the matches of {', '.join(policies)} in {folder} are reused; if a policy's data has changed "
                "since, name a new folder",
                stacklevel=2,
            )
        tasks = (
            (key, partial(_play_match, variants, {names[i]: entrants[i].packed for i in table}, games, seed))
            for key, table in missing.items()
        )
        failures: dict[str, Exception] = {}
        for done, (key, columns) in enumerate(run_tasks(tasks, workers, ray, failures=failures), 1):
            write_json(files[key], {"format": STUDY_FORMAT, "games": columns, "checksum": content_hash([key, columns])})
            if on_progress is not None:
                on_progress(len(tables) - len(missing) + len(failures) + done, len(tables))
        played = ((table, read(files[key])) for key, table in tables.items() if key not in failures)
        summary = _summarise(names, played, -(-games // seats)) if len(failures) < len(tables) else {}
        by_match = {" vs ".join(names[index] for index in tables[key]): error for key, error in failures.items()}
        return conclude(folder, summary, by_match, Standings(folder, **summary) if summary else None)


def _require_size(agents: int, seats: int, games: int) -> None:
    sizes = (
        (agents, MAX_AGENTS, "agents"),
        (math.comb(agents, seats), MAX_TABLES, "tables"),
        (-(-games // seats) * agents**2, MAX_SCORES, "scores (deals × agents²)"),
    )
    for size, limit, what in sizes:
        if size > limit:
            raise InputError(f"this tournament has {size:,} {what}; the limit is {limit:,}")


def _enter(agents: Sequence[AgentSpec], game: Game) -> list[_Entrant]:
    made: dict[object, _Entrant] = {}
    keys = [spec if isinstance(spec, str) else id(spec) for spec in agents]
    for key, spec in zip(keys, agents, strict=True):
        if key not in made:
            agent = make_agent(spec, game)
            prints = fingerprint(agent), first_release_fingerprint(agent)
            made[key] = _Entrant(agent.name, *prints, pack_agent(agent), bool(users_parts(agent)))
    return [made[key] for key in keys]


def _line_up(entrants: list[_Entrant]) -> dict[str, Any]:
    labels: list[str] = []
    for entrant in entrants:
        numbered = (entrant.name + f" #{number}" * (number > 1) for number in count(1))
        labels.append(next(label for label in numbered if label not in labels))
    return {"agents": labels, "weights or code": [entrant.fingerprint for entrant in entrants]}


def _as_entered_before(
    agents: Sequence[AgentSpec], entrants: list[_Entrant], terms: dict[str, Any], out: FilePath | None
) -> list[AgentSpec] | None:
    """The agents that these names meant when their folder was begun, if a bare name has a newer version now."""
    if out is None and default_folder("tournament", terms | _line_up(entrants)).exists():
        return None
    for folder in sorted(Path("runs").glob("tournament-*")) if out is None else [user_path(out)]:
        with suppress(LookupError, TypeError, ValueError):  # no such tournament; `study_folder` names a damaged one
            kept = read_json(folder / "tournament.json", STUDY_FORMAT)
            names = [re.sub(r" #\d+$", "", label) for label in kept["agents"]]
            entries = list(zip(agents, entrants, names, strict=True))
            renamed = [(spec, now.name, then) for spec, now, then in entries if now.name != then]
            if renamed and all(_once_meant(*each) for each in renamed) and terms.items() <= kept.items():
                changes = dict.fromkeys(f"{then} (not {now})" for _, now, then in renamed)
                warnings.warn(f"{folder} goes on with {', '.join(changes)}", stacklevel=3)
                return [spec if now.name == then else then for spec, now, then in entries]
    return None


def _once_meant(spec: AgentSpec, now: str, then: str) -> bool:
    """Whether the two names differ only in versions that `spec` leaves open."""
    if not isinstance(spec, str) or _VERSIONED.sub(r"\1-v", now) != _VERSIONED.sub(r"\1-v", then):
        return False
    return {each[0] for each in _VERSIONED.finditer(spec.lower())} <= {each[0] for each in _VERSIONED.finditer(then)}


def _stored_match(path: Path, seats: int, games: int) -> Any:
    """A match's games as a frame; None if they have to be played."""

    def is_whole(data: dict[str, Any]) -> bool:
        needed = {"deal", "winner", "truncated", *(f"return_{index}" for index in range(seats))}
        checksum = content_hash([path.stem, data["games"]])
        lengths = {len(column) for column in data["games"].values()} if needed <= set(data["games"]) else None
        return lengths == {-(-games // seats) * seats} and data.get("checksum", checksum) == checksum

    data = stored(path, STUDY_FORMAT, is_whole)
    return None if data is None else pd.DataFrame(data["games"])


def _play_match(variants: list[Game], agents: dict[str, bytes], games: int, seed: int) -> Any:
    with providing(agents):
        return evaluate(variants, list(agents), games, seed).games.to_dict("list")


def _summarise(names: list[str], played: Iterable[tuple[Table, pd.DataFrame]], deals: int) -> dict[str, pd.DataFrame]:
    """At a larger table the winner beats each of the others, and the losers tell nothing about one another."""
    scores, rows = np.zeros((deals, len(names), len(names))), []
    for table, games in played:
        for one, other in permutations(range(len(table)), 2):
            wins = (games["winner"] == one) | (games.get("forfeit") == other)
            scores[:, table[one], table[other]] += np.bincount(games["deal"], wins + games["truncated"] / 2, deals)
        result = Result(tuple(names[index] for index in table), games)
        rows += [{"match": " vs ".join(result.agents), **row} for row in result.summary().to_dict("records")]
    total = scores.sum(axis=0)
    matrix = pd.DataFrame(total, columns=names) / pd.DataFrame(total + total.T, columns=names)
    matrix.insert(0, next(label for n in count() if (label := "agent" + "_" * n) not in names), names)

    matches = pd.DataFrame(rows)
    counts = [name for name in _TALKERS_COUNTS if name in matches]
    matches[counts] = matches[counts].fillna(0).astype(int)
    means = dict.fromkeys(["win_rate", "mean_return", "truncated"], "mean")
    overall = matches.groupby("agent").agg(means | dict.fromkeys(["games", *counts], "sum"))
    rated = np.flatnonzero(np.isin(names, overall.index))  # not an agent whose every match failed
    columns = np.array(names, object)[rated], *rate(scores[:, rated[:, None], rated])
    ratings = pd.DataFrame(dict(zip(("agent", "elo", "low", "high"), columns, strict=True)))
    ratings = ratings.join(overall, on="agent").sort_values("elo", ascending=False, ignore_index=True)
    return {"ratings": ratings, "win_matrix": matrix, "matches": matches}
