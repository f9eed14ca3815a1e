"""Writes reference.md from the source: every public name, setting and command."""

import importlib
import inspect
import re
from pathlib import Path

import typer

from alchemy_agents.cli import app
from alchemy_agents.training.presets import DEFAULTS_FILE

PAGE = Path(__file__).with_name("reference.md")
EXPORTING = ("alchemy_env", "alchemy_env.duel_v0", "alchemy_env.opus_v0", "alchemy_agents")
# Of these, every function and class that is defined there and has a docstring.
MODULES = {
    "studies": (
        *("tournament", "sweep", "compare", "exploitability", "balance", "generalize", "negotiation", "panel"),
        *("crossplay", "benchmark"),
    ),
    "analysis": ("frames", "sampling", "tables", "charts", "duel", "opus", "trades", "behaviours"),
    "interop": ("adapters", "chat"),
    "training": ("curves",),
}
DATA = {"GAMES": "The registered games' classes, by name and by id."}


def cell(text):
    return " ".join(str(text).split()).replace("|", "\\|")


def summary_of(text):
    return cell((text or "").split("\n\n")[0])


def summary(thing):
    return summary_of(getattr(thing, "__doc__", None))


def comment(kind, field):
    """What stands beside or above a field in its class."""
    found = re.search(rf"((?:    # .*\n)*)    {field}:.*?(?:  # (.*))?\n", inspect.getsource(kind))
    return cell(found[2] or found[1].replace("#", "")) if found else ""


def call(name, function):
    """A signature without annotations, and with only those defaults that are plain data."""

    def plain(default):
        is_plain = isinstance(default, int | float | str | tuple | None) or default is inspect.Parameter.empty
        return default if is_plain else Ellipsis

    parameters = inspect.signature(function).parameters.values()
    bare = [
        each.replace(annotation=each.empty, default=plain(each.default)) for each in parameters if each.name != "self"
    ]
    return f"{name}{inspect.Signature(bare)}".replace("Ellipsis", "...")


def rows_of(name, thing):
    if inspect.isfunction(thing) and thing.__name__ != name:
        yield name, f"The same as `{thing.__name__}`."
    elif inspect.isfunction(thing):
        yield call(name, thing), summary(thing)
    elif not inspect.isclass(thing):
        yield name, summary(thing) if inspect.ismodule(thing) else DATA[name]
    else:
        is_ours = inspect.isfunction(thing.__init__) and thing.__init__.__module__.startswith("alchemy")
        title = f"{name}({', '.join(thing._fields)})" if hasattr(thing, "_fields") else name
        described = "" if summary(thing).startswith(f"{name}(") else summary(thing)
        yield call(name, thing.__init__) if is_ours else title, described
        foreign = [base for base in thing.__mro__ if not base.__module__.startswith("alchemy")]
        for member, value in vars(thing).items():
            if member.startswith(("_", "model_")) or any(hasattr(base, member) for base in foreign):
                continue
            if inspect.isfunction(value) or isinstance(value, property):
                label = f".{member}"
                yield (
                    label if isinstance(value, property) else call(label, value),
                    summary(value) or comment(thing, member),
                )


def table(heading, header, rows):
    lines = [f"| `{cell(name)}` | {' | '.join(rest)} |" for name, *rest in rows]
    return "\n".join([heading, "", f"| {' | '.join(header)} |", "|" + " --- |" * len(header), *lines, ""])


def rows_in(path):
    module = importlib.import_module(path)
    own = [
        name
        for name, thing in vars(module).items()
        if not name.startswith("_") and getattr(thing, "__module__", None) == path and thing.__doc__
    ]
    return [row for name in getattr(module, "__all__", own) for row in rows_of(name, getattr(module, name))]


def sections():
    for path in EXPORTING:
        yield table(f"### `{path}`", ("name", "meaning"), rows_in(path))
    for package, modules in MODULES.items():
        named = ((module, row) for module in modules for row in rows_in(f"alchemy_agents.{package}.{module}"))
        rows = ((name if name.startswith(".") else f"{module}.{name}", meaning) for module, (name, meaning) in named)
        yield table(f"### `alchemy_agents.{package}`", ("module and name", "meaning"), rows)


def settings():
    section = ""
    for line in DEFAULTS_FILE.read_text("utf-8").splitlines():
        if match := re.fullmatch(r"\[(\w+)\] *(?:# (.*))?", line):
            section = f"{match[1]}."
            yield f"{section}*", "", cell(match[2] or "")
        elif match := re.fullmatch(r"(\w+) = (.*?) *(?:# (.*))?", line):
            yield section + match[1], f"`{match[2]}`", cell(match[3] or "")


def commands(command, path):
    if subcommands := getattr(command, "commands", None):
        for name, each in subcommands.items():
            yield from commands(each, f"{path} {name}".strip())
    else:
        words = (each.opts[0] if each.opts[0].startswith("-") else each.name.upper() for each in command.params)
        yield path, summary_of(command.help), f"`{' '.join(words)}`"


def page():
    return "\n".join(
        [
            "# Reference\n\n`make docs` writes this page from the source. What it lists [stays stable]"
            "(architecture.md#what-stays-stable). A class's members follow it, except those that it takes over from "
            "PettingZoo or Stable-Baselines3.\n\n## Python\n",
            *sections(),
            table(
                "## Training settings\n\nA preset lays its own values over these.",
                ("setting", "default", "meaning"),
                settings(),
            ),
            table(
                "## Commands\n\n`alchemy COMMAND --help` explains each argument.",
                ("command", "does", "arguments"),
                commands(typer.main.get_command(app), ""),
            ),
        ]
    )


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
