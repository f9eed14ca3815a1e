"""Describes what the installed code offers, as plain data.

`python tests/release/surface.py`, run in a checkout of a release, writes that release's `surface.json`.
"""

import importlib
import inspect
import json
import pkgutil
from pathlib import Path

import typer

FILE = Path(__file__).parents[1] / "data" / "surface.json"
PACKAGES = ("alchemy_env", "alchemy_agents")
EXPORTING = (*PACKAGES, "alchemy_env.duel_v0", "alchemy_env.opus_v0")
# Offered by the manual, the examples, the benchmark or the notebooks. None stands for all of a module's own names.
DOCUMENTED = {
    "alchemy_env.duel.text": ["ABILITIES", "effect"],
    "alchemy_env.opus.text": ["recipe"],
    "alchemy_env.duel.game": ["Duel"],
    "alchemy_env.opus.game": ["Opus"],
    "alchemy_env.layout": ["Layout", "Part"],
    "alchemy_agents.adapters": None,
    "alchemy_agents.agent": None,
    "alchemy_agents.cli": ["main"],
    "alchemy_agents.gym_env": ["SeatEnv"],
    "alchemy_agents.heuristics": ["Advisor"],
    "alchemy_agents.ppo.config": ["load_config"],
    "alchemy_agents.ppo.policy": ["LeanPolicy"],
    "alchemy_agents.ppo.train": ["train"],
    "alchemy_agents.ppo.trainer": ["cpu_has_bfloat16", "play_against"],
    "alchemy_agents.search": ["run_search", "SearchResult"],
    "alchemy_agents.evaluation": None,
    **{f"alchemy_agents.analysis.{name}": None for name in ("charts", "curves", "duel", "frames", "opus")},
    **{f"alchemy_agents.analysis.{name}": None for name in ("sampling", "tables")},
    **{f"alchemy_agents.studies.{name}": None for name in ("balance", "exploitability", "generalize")},
    **{f"alchemy_agents.studies.{name}": None for name in ("sweep", "tournament")},
}


def parameters(function):
    """Each parameter's name, kind and default. A default that is not plain data only counts as present."""
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:  # inherited from a built-in type
        return []
    plain = (int, float, str, bool, type(None))
    return [
        [each.name, each.kind.name]
        + ([] if each.default is each.empty else [each.default if isinstance(each.default, plain) else "..."])
        for each in found
    ]


def describe(thing):
    about = {"parameters": parameters(thing)} if inspect.isfunction(thing) or inspect.isclass(thing) else {}
    if inspect.isclass(thing):
        ours = [base for base in thing.__mro__ if base.__module__.startswith(PACKAGES)]
        names = sorted({name for base in ours for name in vars(base) if not name.startswith(("_", "model_"))})
        members = {name: inspect.getattr_static(thing, name) for name in names}
        about["members"] = {
            name: parameters(each) if inspect.isfunction(each) else None for name, each in members.items()
        }
    return about


def flags(command, path="alchemy"):
    found = {path: sorted(flag for each in command.params for flag in each.opts)}
    for name, each in getattr(command, "commands", {}).items():
        found |= flags(each, f"{path} {name}")
    return found


def command_flags():
    return flags(typer.main.get_command(importlib.import_module("alchemy_agents.cli").app))


def _own_names(module):
    public = {name: thing for name, thing in vars(module).items() if not name.startswith("_")}
    return [name for name, thing in public.items() if getattr(thing, "__module__", None) == module.__name__]


def surface():
    modules = [
        each.name
        for package in PACKAGES
        for each in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}.")
    ]
    names = {}
    for path, listed in (dict.fromkeys(EXPORTING) | DOCUMENTED).items():
        module = importlib.import_module(path)
        for name in listed or getattr(module, "__all__", None) or _own_names(module):
            names[f"{path}:{name}"] = describe(getattr(module, name))
    return {"modules": modules, "names": names, "flags": command_flags()}


if __name__ == "__main__":
    FILE.write_text(json.dumps(surface(), separators=(",", ":")).replace('"alchemy', '\n"alchemy') + "\n")
