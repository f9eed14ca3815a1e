"""Who is scored on the benchmark: an agent, or the runs of a sweep at each budget, and what they used."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from alchemy_agents.core.agent import Agent
from alchemy_agents.core.tasks import Task
from alchemy_agents.networks.history import WEIGHTS_FILE, kept_weights, weights_file
from alchemy_agents.registry import AgentSpec
from alchemy_agents.training.curves import load_metrics
from alchemy_env import InputError
from alchemy_env.formats.files import user_path

BUDGETS = {"1M": 10**6, "10M": 10**7, "100M": 10**8}
TRACKS = PLAIN, ASSISTED = "plain", "assisted"
_OVERRUN = 1.05  # a run stops only at the end of a rollout
_COSTS = ("positions", "steps", "cpu_seconds")
_RUN = re.compile(r"(.+)-seed\d+")


class Entry(NamedTuple):
    method: str
    specs: Sequence[AgentSpec]  # one for each seed of training


def budget_of(positions: float | None) -> str | None:
    """The smallest budget that holds so many positions."""
    return next((name for name, most in BUDGETS.items() if positions and positions <= most * _OVERRUN), None)


def entries_of(spec: AgentSpec) -> dict[str, Entry]:
    """By the name in the results. A folder of runs called SETTING-seedN gives each setting at each budget."""
    if not isinstance(spec, str | Path):
        name = getattr(spec, "name", None) or getattr(spec, "__name__", type(spec).__name__)
        return {str(name): Entry(str(name), [spec])}
    settings = defaultdict(list)
    for run in sorted(user_path(spec).glob("*-seed*")) if str(spec).strip() else ():
        if (match := _RUN.fullmatch(run.name)) and (run / WEIGHTS_FILE).is_file():
            settings[match[1]].append(run)
    if not settings:
        return {str(spec): Entry(str(spec), [spec])}
    entries: dict[str, Entry] = {}
    for setting, runs in settings.items():
        method, by_run = str(Path(spec, setting) if len(settings) > 1 else spec), list(map(_at_budgets, runs))
        reached = [budget for budget in BUDGETS if all(budget in files for files in by_run)]
        entries |= {f"{method} at {each}": Entry(method, [files[each] for files in by_run]) for each in reached}
        if not reached:
            entries[method] = Entry(method, runs)
    return entries


def _at_budgets(run: Path) -> dict[str, Path]:
    """The run's latest weights within each budget, and past the one below."""
    from alchemy_agents.networks.weights import read_weights  # torch takes seconds to import

    files = [*kept_weights(run).values(), run / WEIGHTS_FILE]
    budgets = (budget_of(read_weights(file)[0]["trained_for"].get("positions")) for file in files)
    return {budget: file for budget, file in zip(budgets, files, strict=True) if budget}


def _trained_for(spec: AgentSpec, agent: Agent) -> Mapping[str, Any]:
    """With the CPU time of its steps, if it lies in a run folder whose metrics have that."""
    file = weights_file(spec) if isinstance(spec, str | Path) and "steps" in agent.trained_for else Path()
    for run in list(file.parents)[:2] if file.is_file() else ():
        if file in (run / WEIGHTS_FILE, *kept_weights(run).values()):
            with suppress(InputError, KeyError):
                metrics = load_metrics(run)
                seconds = np.interp(agent.trained_for["steps"], metrics["steps"], metrics["cpu_seconds"])
                return {"cpu_seconds": round(float(seconds), 1), **agent.trained_for}
    return agent.trained_for


def resources(task: Task, entry: Entry, agents: Sequence[Agent], track: str | None) -> dict[str, Any]:
    """What the weights of an entry's seeds record. `track` is the user's word for an agent that records none."""
    records: list[Mapping[str, Any]] = list(map(_trained_for, entry.specs, agents))
    tracks = {each.get("track") or track or ASSISTED for each in records}
    if track == PLAIN and ASSISTED in tracks:
        raise InputError(f"the weights of {agents[0].name} say that it is on the assisted track, so it is not plain")
    costs = {name: max(each[name] for each in records) for name in _COSTS if all(each.get(name) for each in records)}
    held_out = {rival for table in task.tables if table.held_out for rival in table.rivals}
    held_out -= {rival for table in task.tables if not table.held_out for rival in table.rivals}
    met = {name for each in records for name in each.get("opponents", ())}
    parts = {part.partition(":")[0] for agent in agents for part in agent.name.split("+")}
    simulator = {each.get("uses_simulator") for each in records}
    return {
        "track": ASSISTED if ASSISTED in {track, *tracks} else PLAIN,
        "uses_simulator": None if None in simulator else any(simulator),
        "budget": budget_of(costs.get("positions")),
        **dict.fromkeys(_COSTS) | costs,
        "met_held_out": bool(met & held_out or parts & set(task.met_held_out) or agents[0].name in held_out),
    }
