"""The benchmark: any agent's score from 0 to 100 on a frozen task."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from alchemy_agents.core.agent import Agent
from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.storage import replacing, write_csv, write_json
from alchemy_agents.core.tasks import Task
from alchemy_agents.registry import AgentSpec, make_agent
from alchemy_agents.studies.entries import TRACKS, Entry, entries_of, resources
from alchemy_agents.studies.failures import StudyError
from alchemy_agents.studies.folder import study_folder
from alchemy_agents.studies.players import Player
from alchemy_agents.studies.scoring import score
from alchemy_agents.studies.seating import games_at, seats_at
from alchemy_agents.studies.store import Match, play_matches
from alchemy_env import GAMES, InputError
from alchemy_env.errors import shown, unknown, whole_number
from alchemy_env.formats.files import FilePath, content_hash, known_name
from alchemy_env.jit.rng import derive_seed

RESULTS_FORMAT = 1
QUICK_SHARE = 0.1
_BLOCK = 200  # games in one stored match, which is what a core plays at a time and the most that Ctrl-C costs
_MOST_GAMES = 1_000_000


@dataclass(frozen=True)
class Scores:
    """What `benchmark` found. `scores` is as in the folder's results.json, by agent."""

    task: str
    scores: dict[str, dict[str, Any]]
    folder: Path

    def summary(self) -> pd.DataFrame:
        """A row for each agent."""
        rows = [
            {"agent": name, **{key: each[key] for key in ("score", "low", "high")}}
            | {half: each[half]["score"] for half in ("open", "held_out") if each[half]}
            | {key: each[key] for key in ("truncated", "games", "seeds", "track", "budget")}
            for name, each in self.scores.items()
        ]
        return pd.DataFrame(rows).astype({"low": float, "high": float}).fillna({"budget": ""})

    def tables(self) -> pd.DataFrame:
        """A row for each agent and table."""
        rows = [{"agent": name} | table for name, each in self.scores.items() for table in each["tables"]]
        frame = pd.DataFrame(rows).astype({"low": float, "high": float})
        return frame.assign(rivals=frame["rivals"].map(", ".join))


def tasks() -> dict[str, Task]:
    """Every task by its versioned name."""
    found: dict[str, Task] = {}
    for game in GAMES:
        with suppress(InputError):  # a game without a kit
            found |= {task.id: task for task in kit_for(game).tasks}
    return found


def find_task(name: str) -> Task:
    """A bare name means its newest version."""
    known = tasks()
    known |= {task.name: task for task in sorted(known.values(), key=lambda task: task.version)}
    if (key := str(name).strip().lower().replace("_", "-")) not in known:
        raise InputError(unknown("task", name, dict.fromkeys(task.name for task in known.values())))
    return known[key]


def benchmark(
    task: str,
    agents: Sequence[AgentSpec],
    out: FilePath | None = None,
    *,
    quick: bool = False,
    games: int | None = None,
    track: str | None = None,
    workers: int | None = None,
    ray: str | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Scores:
    """Score agents, or sweeps at each budget, on "duel", "opus-solo", "opus-race" or "market".

    `quick` plays a tenth of the task's games, and `games` about so many. `track` is that of agents whose weights
    record none; by default it is "assisted". The same call goes on from the matches that `out` holds.
    """
    found, track = find_task(task), track and known_name("track", track, TRACKS)
    if not isinstance(agents, list | tuple) or not agents:
        raise InputError(f"agents must be a list of one or more agents, not {shown(agents)}")
    if quick and games is not None:
        raise InputError("give either quick or a number of games")
    share = QUICK_SHARE if quick else 1.0
    if games is not None:
        share = whole_number("games", games, 1, _MOST_GAMES) / sum(table.games for table in found.tables)
    entries: dict[str, Entry] = {}
    for name, entry in (pair for spec in agents for pair in entries_of(spec).items()):
        if entries.setdefault(name, entry) != entry:
            raise InputError(f"two agents are called {name}; give them different names")
    seated = {name: [_Seated(found, spec, share) for spec in entry.specs] for name, entry in entries.items()}
    about = {name: _about(found, entries[name], seeds, track) for name, seeds in seated.items()}
    matches = {key: match for seeds in seated.values() for each in seeds for key, match in each.matches.items()}

    errors: dict[str, Exception] = {}
    with study_folder(out or Path("runs", f"benchmark-{found.id}"), "benchmark", {"task": found.id}) as folder:
        played = {key: each.games for key, each in play_matches(folder, matches, workers, ray, on_progress, errors)}
        failed = {
            name: errors[key] for name in seated for each in seated[name] for key in each.matches if key in errors
        }
        scores = {
            name: score(found, [each.by_table(played) for each in seeds]) | about[name]
            for name, seeds in seated.items()
            if name not in failed
        }
        result = Scores(found.id, scores, folder)
        if scores:
            _write(found, result)
    if failed:
        name, error = next(iter(failed.items()))
        raise StudyError(f"{name} has no score: {error}", failed, result if scores else None)
    return result


def _about(task: Task, entry: Entry, seeds: Sequence["_Seated"], track: str | None) -> dict[str, Any]:
    agents = [each.agent for each in seeds]
    names = [{"name": agent.name, **agent.terms()} for agent in agents]
    return {"agents": names, "options": seeds[0].options, "method": entry.method} | resources(
        task, entry, agents, track
    )


class _Seated:
    """One agent's matches, at the tables that its weights fit."""

    agent: Agent

    def __init__(self, task: Task, spec: AgentSpec, share: float) -> None:
        self.matches: dict[str, Match] = {}
        self._keys: dict[int, list[str]] = defaultdict(list)  # by table
        refusals: list[InputError] = []
        for options in ({}, task.alternative):
            self.options = dict(options)
            for number in range(len(task.tables)):
                try:
                    self._sit(task, number, spec, share)
                except InputError as error:
                    refusals.append(error)
            if self.matches:
                break
        else:
            raise refusals[0]
        if lost := len(task.tables) - len(self._keys):
            warnings.warn(f"{lost} of {len(task.tables)} tables count as lost, since {refusals[-1]}", stacklevel=2)

    def _sit(self, task: Task, number: int, spec: AgentSpec, share: float) -> None:
        table = task.tables[number]
        (game,) = games_at(task.game, table, **self.options)
        players = [Player(each, game) for each in seats_at(table, spec)]
        if not self.matches:
            self.agent = make_agent(spec, game)
        total = max(1, round(table.games * share))
        for start in range(0, total, _BLOCK):
            count, seed = min(_BLOCK, total - start), derive_seed("benchmark", task.id, number, start)
            key = f"{content_hash([players[0].name, players[0].identity])}-{number}-{start}-{start + count}"
            self.matches[key] = Match([game], players, count, seed, task.measure)
            self._keys[number].append(key)

    def by_table(self, played: Mapping[str, pd.DataFrame]) -> dict[int, pd.DataFrame]:
        return {number: pd.concat([played[key] for key in keys]) for number, keys in self._keys.items()}


def _write(task: Task, result: Scores) -> None:
    write_json(result.folder / "results.json", {"format": RESULTS_FORMAT, "task": task.id, "scores": result.scores})
    write_csv(result.folder / "scores.csv", result.summary())
    write_csv(result.folder / "tables.csv", result.tables())
    for stale in result.folder.glob("agent-*.png"):
        stale.unlink()
    if task.picture is None:
        return
    for number, (name, each) in enumerate(result.scores.items(), 1):
        with replacing(result.folder / f"agent-{number}.png") as scratch:
            task.picture(each["measures"], name).savefig(scratch, format="png", dpi=100)
