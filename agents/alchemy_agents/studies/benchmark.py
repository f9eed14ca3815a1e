"""The benchmark: any agent's score from 0 to 100 on a frozen task."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from alchemy_agents.core.agent import Agent
from alchemy_agents.core.command import one_command
from alchemy_agents.core.identity import numbered, weights_checksum
from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.names import with_versions_of
from alchemy_agents.core.provenance import TRACKS
from alchemy_agents.core.storage import read_json, replacing, write_csv, write_json
from alchemy_agents.core.tasks import SPLITS, TEST, VALIDATION, Task
from alchemy_agents.formats.studies import SCORES_FORMAT, upgrade_scores
from alchemy_agents.registry import AgentSpec, make_agent
from alchemy_agents.studies.entries import Agents, Entry, entries_of, resources, why_unranked
from alchemy_agents.studies.folder import stored_studies, study_folder
from alchemy_agents.studies.players import Player, players_of
from alchemy_agents.studies.store import Match, play_matches
from alchemy_agents.studies.suite import games_at, score, seats_at
from alchemy_agents.studies.workers import StudyError
from alchemy_env import GAMES, Game, InputError, make_game
from alchemy_env.errors import is_list, shown, unknown, whole_number
from alchemy_env.formats.files import FilePath, content_hash, known_name, plain_name
from alchemy_env.jit.rng import checked_seed, derive_seed

RESULTS_FILE = "results.json"
QUICK_SHARE = 0.1
_BLOCK = 200  # games in one stored match, which is what a core plays at a time and the most that Ctrl-C costs
_MOST_GAMES = 1_000_000
_COLUMNS = "truncated", "forfeits", "games", "seeds", "track", "group", "budget", "unranked"


class _Deals(NamedTuple):
    """A task without splits has neither, and the test split has no seed."""

    split: str | None
    seed: int | None

    @property
    def suffix(self) -> str:
        """What tells a row apart from the same agent's on other deals."""
        return f" ({self.split})" if self.seed is None else f" ({self.split}, seed {self.seed})"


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
            | {half: each[half]["score"] for half in ("open", "held_out") if each.get(half)}
            | {key: each[key] for key in _COLUMNS}
            | ({"split": each["split"], "seed": each["seed"]} if each["split"] else {})
            for name, each in self.scores.items()
        ]
        table = pd.DataFrame(rows).astype({"low": float, "high": float}).fillna({"budget": "", "unranked": ""})
        return table if table["forfeits"].any() else table.drop(columns="forfeits")

    def tables(self) -> pd.DataFrame:
        """A row for each agent and matchup."""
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


def _task_in(out: FilePath | None, name: str) -> Task:
    """In a folder that holds results, a bare name keeps the version that it had there."""
    task = find_task(name)
    is_bare = plain_name(name) == plain_name(task.name)
    for _, kept in stored_studies(out, "benchmark") if out and is_bare else ():
        if (earlier := tasks().get(str(kept.get("task")), task)).name == task.name and earlier != task:
            warnings.warn(f"{out} goes on with {earlier.id} (not {task.id})", stacklevel=4)
            return earlier
    return task


@one_command()
def benchmark(
    task: str,
    agents: Agents,
    out: FilePath | None = None,
    *,
    split: str = VALIDATION,
    seed: int | None = None,
    quick: bool = False,
    games: int | None = None,
    track: str | None = None,
    workers: int | None = None,
    ray: str | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Scores:
    """Score agents, or sweeps at each budget, on "duel", "market", "opus-short", "opus-solo" or "opus-race".

    Tune on the validation split, whose deals follow `seed`, by default 0. `split="test"` gives the final figure.
    "NAME=AGENT", or a dict by name, names a row. Several agents of one name are the seeds of one method.
    `quick` plays a tenth of the task's games, and `games` about so many. `track` is that of agents of which
    nothing is known; by default it is "assisted". A further call adds to the matches and rows that `out` holds.
    """
    found, track = _task_in(out, task), track and known_name("track", track, TRACKS)
    deals = _deals(found, known_name("split", split, SPLITS), seed)
    found = replace(found, matchups=found.test) if deals.split == TEST else found
    if not (is_list(agents) or isinstance(agents, Mapping)) or not agents:
        raise InputError(f"agents must be a list of one or more agents, not {shown(agents)}")
    if quick and games is not None:
        raise InputError("give either quick or a number of games")
    share = QUICK_SHARE if quick else 1.0
    if games is not None:
        share = whole_number("games", games, 1, _MOST_GAMES) / sum(each.games for each in found.matchups)
    entries: dict[str, Entry] = {}
    seated: dict[str, list[_Seated]] = {}
    for entry in entries_of(agents):
        seeds = _seeds(found, deals, entry, share)
        name = f"{entry.method} at {entry.budget}" if entry.budget else entry.method or seeds[0].agent.name
        if entries.setdefault(name, entry) != entry:
            raise InputError(f"two agents are called {name}; give them different names")
        seated[name] = seeds
    about = {name: deals._asdict() | _about(found, entries[name], seeds, track) for name, seeds in seated.items()}
    matches = {key: match for seeds in seated.values() for each in seeds for key, match in each.matches.items()}

    errors: dict[str, Exception] = {}
    out = out or Path("runs", f"benchmark-{found.id}" + "-test" * (deals.split == TEST))
    with study_folder(out, "benchmark", {"task": found.id}) as folder:
        earlier = read_scores(folder / RESULTS_FILE)["scores"] if (folder / RESULTS_FILE).exists() else {}
        played = {key: each.games for key, each in play_matches(folder, matches, workers, ray, on_progress, errors)}
        failed = {
            name: errors[key] for name in seated for each in seated[name] for key in each.matches if key in errors
        }
        scores = {
            name: score(found, [each.by_matchup(played) for each in seeds]) | about[name]
            for name, seeds in seated.items()
            if name not in failed
        }
        result = Scores(found.id, scores, folder)
        if scores:
            provable = {name for name, seeds in seated.items() if all(each.player.is_provable for each in seeds)}
            _write(Scores(found.id, _merged(_renamed(earlier, deals), scores, provable), folder))
    if failed:
        name, error = next(iter(failed.items()))
        raise StudyError(f"{name} has no score: {error}", failed, result if scores else None)
    return result


def read_scores(file: Path) -> dict[str, Any]:
    """A results.json of any release."""
    stored = read_json(file, SCORES_FORMAT)
    try:
        results = upgrade_scores(stored)
        if results["scores"]:
            Scores(results["task"], results["scores"], file.parent).summary()
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{file}: it is not a results.json of `alchemy benchmark` ({error!r})") from None
    return results


def _deals(task: Task, split: str, seed: int | None) -> _Deals:
    if not task.test and (split == TEST or seed is not None):
        raise InputError(f"{task.id} has fixed deals and no splits, so it takes no seed or split")
    if split == TEST and seed is not None:
        raise InputError("the test split has fixed deals, so it takes no seed")
    if not task.test or split == TEST:
        return _Deals(TEST if task.test else None, None)
    return _Deals(split, checked_seed(0 if seed is None else seed))


def _seeds(task: Task, deals: _Deals, entry: Entry, share: float) -> list["_Seated"]:
    """Each agent once. A user's functions may share a name and a version, so they go by the row's name too."""
    specs = [spec for index, spec in enumerate(entry.specs) if entry.specs.index(spec) == index]
    labels = numbered([str(entry.method)] * len(specs))
    seeds = [
        _Seated(task, deals, spec, share, entry.method and label) for spec, label in zip(specs, labels, strict=True)
    ]
    marks = [weights_checksum(each.agent) if each.agent.weights() else next(iter(each.matches)) for each in seeds]
    return [each for index, each in enumerate(seeds) if marks.index(marks[index]) == index]


def _about(task: Task, entry: Entry, seeds: Sequence["_Seated"], track: str | None) -> dict[str, Any]:
    names = [{"name": each.player.name, "identity": each.player.identity, **each.player.terms} for each in seeds]
    about = {"agents": names, "options": seeds[0].options, "method": entry.method or names[0]["name"]}
    agents = [each.agent for each in seeds]
    about |= resources(task, agents, track)
    return about | {"unranked": why_unranked(about, agents, all(each.is_whole for each in seeds))}


class _Seated:
    """One agent's matches, in the matchups that its weights fit."""

    agent: Agent
    player: Player

    def __init__(self, task: Task, deals: _Deals, spec: AgentSpec, share: float, label: str | None) -> None:
        self._deals = deals if task.test else ()
        self._label = None if isinstance(spec, str | Path) else label
        self.matches: dict[str, Match] = {}
        self._keys: dict[int, list[str]] = defaultdict(list)  # by matchup
        refusals: dict[str, InputError] = {}  # by layout
        fitting: set[str] = set()
        for options in ({}, task.alternative):
            self.options = dict(options)
            for number, matchup in enumerate(task.matchups):
                (game,) = games_at(task.game, matchup, **options)
                entered = _for_game(spec, game)
                try:
                    self._sit(task, number, game, entered, share)
                    fitting.add(game.layout_hash)
                except InputError as error:
                    refusals[game.layout_hash] = error
            if self.matches:
                break
        else:
            raise next(iter(refusals.values()))
        if unexplained := refusals.keys() & fitting:  # only weights that do not fit a layout lose its tables
            raise refusals[unexplained.pop()]
        self.is_whole = share >= 1 and len(self._keys) == len(task.matchups)
        if lost := len(task.matchups) - len(self._keys):
            *_, cause = refusals.values()
            warnings.warn(f"{lost} of {len(task.matchups)} tables count as lost, since {cause}", stacklevel=2)

    def _sit(self, task: Task, number: int, game: Game, spec: AgentSpec, share: float) -> None:
        matchup = task.matchups[number]
        if self.matches and isinstance(spec, str):  # a bare name may mean another version at another table
            spec = with_versions_of(spec, self.agent.name)
        players = players_of(seats_at(matchup, spec), game)
        if self._label not in (None, players[0].name):
            players[0].name = f"{self._label} ({players[0].name})"
        if not self.matches:
            self.agent, self.player = make_agent(spec, game), players[0]
        total = max(1, round(matchup.games * share))
        for start in range(0, total, _BLOCK):
            count, seed = min(_BLOCK, total - start), derive_seed("benchmark", task.id, *self._deals, number, start)
            owner = content_hash([players[0].name, players[0].identity, *self._deals])
            key = f"{owner}-{number}-{start}-{start + count}"
            self.matches[key] = Match([game], players, count, seed, task.measure)
            self._keys[number].append(key)

    def by_matchup(self, played: Mapping[str, pd.DataFrame]) -> dict[int, pd.DataFrame]:
        return {number: pd.concat([played[key] for key in keys]) for number, keys in self._keys.items()}


def _for_game(spec: AgentSpec, game: Game) -> AgentSpec:
    """An agent object is made for one layout. In another it plays by its name, if that provably means the same."""
    if not isinstance(spec, Agent) or spec.game.layout_hash == game.layout_hash or spec.game.id != game.id:
        return spec
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        if Player(spec.name, spec.game).is_twin_of(Player(spec, spec.game)):
            return spec.name
    if spec.actor is not None and not (spec.actor.traits.plays_any_table or spec.actor.traits.plays_any_layout):
        return spec  # its weights do not fit
    raise InputError(
        f"{spec.name} was made for {spec.game}, and this task also has other seats or options; "
        "give a name, a callable or an Entrant, which can be made for each"
    )


def _renamed(rows: dict[str, Any], deals: _Deals) -> dict[str, Any]:
    """Rows on these deals have their plain names, and the others say which deals they played."""
    own = [_Deals(row["split"], row["seed"]) for row in rows.values()]
    names = [name.removesuffix(its.suffix) + its.suffix * (its != deals) for name, its in zip(rows, own, strict=True)]
    return dict(zip(numbered(names), rows.values(), strict=True))


def _merged(earlier: dict[str, Any], scores: dict[str, Any], provable: set[str]) -> dict[str, Any]:
    """No row is lost to one of fewer games or seeds, or to another agent's. The earlier one is then renamed."""
    rows = earlier | scores
    for name in earlier.keys() & scores.keys():
        old, new = earlier[name], scores[name]
        if name in provable and _covers(new, old):
            continue
        if name in provable and _covers(old, new):
            rows[name] = old
        elif old != new:
            rows[numbered([*rows, f"{name} (earlier)"])[-1]] = old
    return rows


def _covers(row: dict[str, Any], other: dict[str, Any]) -> bool:
    has_its_games = row["games"] >= other["games"] and (row["split"], row["seed"]) == (other["split"], other["seed"])
    return has_its_games and all(seed in row["agents"] for seed in other["agents"])


def _write(result: Scores) -> None:
    write_json(result.folder / RESULTS_FILE, {"format": SCORES_FORMAT, "task": result.task, "scores": result.scores})
    write_csv(result.folder / "scores.csv", result.summary())
    write_csv(result.folder / "tables.csv", result.tables())
    for number, (name, entry) in enumerate(result.scores.items(), 1):
        if result.task.startswith("opus-solo"):
            with replacing(result.folder / f"agent-{number}.png") as scratch:
                substances_made(name, entry).savefig(scratch, format="png", dpi=100)


def substances_made(name: str, entry: Mapping[str, Any]) -> Any:
    """A figure of the share of games in which an entry of `opus-solo` makes each substance."""
    from alchemy_agents.analysis.charts import plot_substances  # Matplotlib is slow to import

    game: Any = make_game("opus")
    return plot_substances(game, entry["measures"], name)
