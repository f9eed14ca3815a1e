"""Who is scored on the benchmark: an agent, or the runs of a sweep at each budget, and what they used."""

import math
import re
import sys
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from alchemy_agents.core.agent import Agent, Request
from alchemy_agents.core.identity import numbered
from alchemy_agents.core.names import AgentName, split_sampling
from alchemy_agents.core.provenance import PLAIN, TRACKS, Provenance, fingerprint, group_of, innermost, provenance_of
from alchemy_agents.core.tasks import ITSELF, MAX_SEARCH, Task
from alchemy_agents.networks.history import WEIGHTS_FILE, kept_weights, weights_file
from alchemy_agents.registry import AgentSpec, is_built_in, is_stored, make_agent
from alchemy_agents.studies.folder import stored_studies
from alchemy_agents.studies.suite import games_at
from alchemy_agents.training.curves import load_metrics
from alchemy_env import Game, InputError, sample_legal
from alchemy_env.core.positions import Positions
from alchemy_env.errors import is_list, number, shown
from alchemy_env.formats.files import FilePath, known_name, plain_data, read_toml, user_path

BUDGETS = {"1M": 10**6, "10M": 10**7, "100M": 10**8}
LEAST_SEEDS = 3
_SAMPLED_GAMES, _SAMPLED_MOVES = 8, 40
_OVERRUN = 1.05  # a run stops only at the end of a rollout
_RUN = re.compile(r"(.+)-seed\d+")
_NAMED = re.compile(r"((?:[^=:+]| \+ )+)=(.+)")  # not "llm:MODEL,KEY=VALUE", nor "engine+runs/lr=0.1"

Agents: TypeAlias = Sequence[AgentSpec] | Mapping[str, AgentSpec | Sequence[AgentSpec]]
Seed = TypeVar("Seed", bound=AgentSpec)


class Entry(NamedTuple):
    method: str | None  # None for an object, which goes by the name of its agent
    specs: Sequence[AgentSpec]  # one for each seed of training
    budget: str | None = None  # at which a sweep's weights were taken


def budget_of(positions: float | None) -> str | None:
    """The smallest budget that holds so many positions."""
    return next((name for name, most in BUDGETS.items() if positions and positions <= most * _OVERRUN), None)


def entries_of(agents: Agents) -> list[Entry]:
    """The rows. Agents that are given one name, as in "NAME=AGENT", are the seeds of one method."""
    named: dict[str, list[AgentSpec]] = defaultdict(list)
    entries = []
    if isinstance(agents, Mapping):
        given: Mapping[str, Any] = agents
        named |= {str(name): list(own) if is_list(own) else [own] for name, own in given.items()}
    else:
        for spec in agents:
            if isinstance(spec, str) and (match := _NAMED.fullmatch(spec.strip())) and not is_stored(spec):
                named[match[1].strip()].append(match[2])
            else:
                entries += _rows_of(spec)
    for name, specs in named.items():
        if not specs:
            raise InputError(f"{name} needs at least one agent")
        entries += _rows_of(specs[0], name) if len(specs) == 1 else [Entry(name, _independent(specs))]
    return entries


def _rows_of(spec: AgentSpec, name: str | None = None) -> list[Entry]:
    """A folder of runs called SETTING-seedN gives each setting at each budget."""
    if not isinstance(spec, str | Path):
        return [Entry(name, [spec])]
    name = name or str(spec)
    settings = defaultdict(list)
    for run in sorted(user_path(spec).glob("*-seed*")) if str(spec).strip() else ():
        if (match := _RUN.fullmatch(run.name)) and (run / WEIGHTS_FILE).is_file():
            settings[match[1]].append(run)
    entries = []
    for label, found in zip(_labels(spec, settings), settings.values(), strict=True):
        method, runs = f"{name}, {label}" if len(settings) > 1 else name, _independent(found)
        by_run = list(map(_at_budgets, runs))
        reached = [budget for budget in BUDGETS if all(budget in files for files in by_run)]
        entries += [Entry(method, [files[each] for files in by_run], each) for each in reached] or [Entry(method, runs)]
    return entries or [Entry(name, [spec])]


def _labels(sweep: FilePath, runs: Mapping[str, Sequence[Path]]) -> list[str]:
    """For each setting, the values that set it apart. Runs from another loop go by their folders' names."""
    study = next((kept for _, kept in stored_studies(sweep, "sweep")), {}) if len(runs) > 1 else {}
    given = [study.get("given", {}).get(first.name, {}) for first, *_ in runs.values()]
    keys = dict.fromkeys(key for each in given for key in each if key != "seed")
    varied = [key for key in keys if any(each.get(key) != given[0].get(key) for each in given)]
    labels = [", ".join(f"{key}={each[key]}" for key in varied if key in each) for each in given]
    return numbered([label or setting for label, setting in zip(labels, runs, strict=True)])


def _description(weights: Path) -> dict[str, Any]:
    from alchemy_agents.networks.weights import read_weights  # torch takes seconds to import

    return read_weights(weights)[0]


def _file_behind(spec: AgentSpec) -> Path | None:
    """The weights file that an agent plays from, also under a search or another wrapper."""
    if isinstance(spec, Agent):
        return _file_behind(inner[0].name) if len(inner := innermost(spec)) == 1 and not spec.is_built_in else None
    if not isinstance(spec, str | Path):
        return None
    name = str(spec) if is_stored(str(spec)) else AgentName.parse(str(spec)).source or ""
    return file if is_stored(name) and (file := weights_file(split_sampling(name)[0])).is_file() else None


def _independent(seeds: Sequence[Seed]) -> list[Seed]:
    """Those that count as seeds of one method: each seed once, and none that was stopped short of the others."""
    files = list(map(_file_behind, seeds))
    about = {file: _description(file) for file in files if file is not None}
    steps = {file: about[file]["trained_for"].get("steps") or 0 for file in about}
    kept: list[tuple[Seed, set[object]]] = []
    for seed, file in zip(seeds, files, strict=True):
        marks = {about[file]["checksum"], about[file]["trained_for"].get("seed")} - {None} if file else set()
        if file and steps[file] < min(_planned_steps(file), max(steps.values())):
            warnings.warn(f"{seed} is left out, since it has not finished", stacklevel=4)
        elif twin := next((other for other, theirs in kept if theirs & marks), None):
            warnings.warn(f"{seed} is left out, since it has the same seed or weights as {twin}", stacklevel=4)
        else:
            kept.append((seed, marks))
    return [seed for seed, _ in kept]


def _planned_steps(weights: Path) -> int:
    config = weights.with_name("config.toml")
    return int(read_toml(config).get("steps", 0)) if weights.name == WEIGHTS_FILE and config.is_file() else 0


def _at_budgets(run: Path) -> dict[str, Path]:
    """The run's latest weights within each budget, and past the one below."""
    files = [*kept_weights(run).values(), run / WEIGHTS_FILE]
    budgets = (budget_of(Provenance.read(_description(file)["trained_for"]).positions) for file in files)
    return {budget: file for budget, file in zip(budgets, files, strict=True) if budget}


def resources(task: Task, agents: Sequence[Agent], track: str | None) -> dict[str, Any]:
    """What the seeds of an entry used, at most. `track` is the user's word where nothing else is known."""
    for agent in agents:
        _check_claims(agent)
    seeds, together = list(map(provenance_of, agents)), Provenance()
    for seed in seeds:
        together |= seed
    if track == PLAIN and together.assisted:
        raise InputError(f"{agents[0].name} is known to be on the assisted track, so it is not plain")
    positions = _most([seed.positions for seed in seeds])
    search, track = [_search(agent) for agent in agents], track or together.track
    return {
        "track": track,
        "group": group_of(track, any(search) or together.uses_simulator),
        "search": None if None in search else max(filter(None, search), default=0),
        "reference": all(each.is_built_in and not each.talks for agent in agents for each in innermost(agent)),
        "uses_simulator": together.uses_simulator,
        "saw_hidden": together.saw_hidden,
        "budget": budget_of(positions),
        "positions": positions,
        "steps": _most([_total([each.trained_for.get("steps") for each in _trained(agent)]) for agent in agents]),
        "cpu_seconds": _most([_total(list(map(_cpu_seconds, _trained(agent)))) for agent in agents]),
    } | ({} if task.test else {"met_held_out": _has_met_held_out(task, together.met, agents[0].game)})


def _check_claims(agent: Agent) -> None:
    """Users write a `trained_for` by hand. What it says is stored, so it is made plain data before any game."""
    where = f"the trained_for of {agent.name}"
    if not isinstance(agent.trained_for, Mapping):
        raise InputError(f"{where} must be a dict, not {shown(agent.trained_for)}")
    record = agent.trained_for = plain_data(dict(agent.trained_for))
    for key in ("steps", "positions", "cpu_seconds", "search"):
        if record.get(key) is not None:
            number(f"{key} in {where}", record[key], 0, sys.maxsize)
    for key in ("uses_simulator", "saw_hidden"):
        if not isinstance(record.get(key), bool | None):
            raise InputError(f"{key} in {where} must be True or False, not {shown(record[key])}")
    if record.get("track") is not None:
        record["track"] = known_name(f"track in {where}:", record["track"], TRACKS)
    for inner in agent.wrapped:
        _check_claims(inner)


def why_unranked(row: Mapping[str, Any], agents: Sequence[Agent], is_whole: bool) -> str | None:
    """The conditions for a rank that a row does not meet."""
    faults = {
        "made from a test opponent": any(provenance_of(each).has_met_test_opponent(each.game) for each in agents),
        "met a held-out opponent": row.get("met_held_out"),
        "part of the games": not is_whole,
        f"fewer than {LEAST_SEEDS} seeds": len(agents) < LEAST_SEEDS,
        "cost not stated": row["positions"] is None,
        "over the largest budget": row["positions"] and not row["budget"],
        "uses_simulator not stated": row["track"] == PLAIN and row["uses_simulator"] is None,
        "search not stated": row["search"] is None,
        "search over the cap": (row["search"] or 0) > MAX_SEARCH,
    }
    return "reference" if row["reference"] else ", ".join(reason for reason in faults if faults[reason]) or None


def _search(agent: Agent) -> int | None:
    """The mean positions that it looks at for a decision. Code that may search uncounted has to state them."""
    counted = _counted_search(agent)
    if (stated := agent.trained_for.get("search")) is not None:
        return max(counted, int(stated))
    is_counted = (
        each.is_built_in
        or each.trained_for.get("uses_simulator") is False
        or (each.actor is not None and not each.actor.traits.has_agent)
        for each in innermost(agent)
    )
    return counted if counted or all(is_counted) else None


def _counted_search(agent: Agent) -> int:
    """On positions from random play."""
    positions, rows = Positions([agent.game], _SAMPLED_GAMES), np.arange(_SAMPLED_GAMES)
    rng, counts = np.random.default_rng(0), list[float]()
    positions.deal(rows, rows)
    while len(counts) < _SAMPLED_MOVES and len(rows := rows[~positions.states["over"][rows]]):
        counts.append(agent.positions_searched(Request(positions, rows, rows, rows < 0)) / len(rows))
        positions.move(rows, sample_legal(positions.legal[rows], rng))
    return math.ceil(np.mean(counts))


def _trained(agent: Agent) -> list[Agent]:
    return [each for each in innermost(agent) if each.trained_for.get("positions") != 0]


def _total(costs: Sequence[Any]) -> Any:
    return None if None in costs else sum(costs)


def _most(costs: Sequence[Any]) -> Any:
    return max(costs) if all(costs) else None


def _cpu_seconds(agent: Agent) -> float | None:
    """As its weights say, or else the metrics of the run folder that they lie in."""
    record = agent.trained_for
    with suppress(InputError, KeyError, OSError):
        if "cpu_seconds" not in record and (file := _file_behind(agent)) is not None:
            for run in list(file.parents)[:2]:
                if file in (run / WEIGHTS_FILE, *kept_weights(run).values()):
                    metrics = load_metrics(run)
                    return round(float(np.interp(record["steps"], metrics["steps"], metrics["cpu_seconds"])), 1)
    return record.get("cpu_seconds")


def _has_met_held_out(task: Task, met: frozenset[str], game: Game) -> bool:
    """An opponent that is also in the open half is not held out. `met` holds fingerprints and names."""
    opponents: dict[bool, set[str]] = {True: set(), False: set()}
    opponents[True].update(*(_fingerprints(name, game) for name in task.met_held_out))
    for matchup in task.matchups:
        for name in set(matchup.opponents) - {ITSELF}:
            opponents[matchup.held_out] |= _fingerprints(name, games_at(task.game, matchup)[0])
    named = {each for name in met if is_built_in(name, game) for each in _fingerprints(name, game)}
    return bool((met | named) & (opponents[True] - opponents[False]))


def _fingerprints(name: str, game: Game) -> set[str]:
    with suppress(InputError), warnings.catch_warnings(action="ignore"):  # it may not fit this game
        return set(map(fingerprint, innermost(make_agent(name, game))))
    return set()
