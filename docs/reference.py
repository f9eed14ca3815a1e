"""Writes reference.md from the source: every public name and command."""

import importlib
import inspect
from pathlib import Path

import typer

from alchemy_agents.cli import app

PAGE = Path(__file__).with_name("reference.md")
DEFAULTS = "agents/alchemy_agents/training/defaults.toml"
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
        bases, fields = thing.__mro__[1:], getattr(thing, "__dataclass_fields__", {})
        for member, value in vars(thing).items():
            if member.startswith(("_", "model_")) or member in fields or any(hasattr(base, member) for base in bases):
                continue
            if inspect.isfunction(value) or isinstance(value, property):
                label = f".{member}"
                yield label if isinstance(value, property) else call(label, value), summary(value)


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


def commands(command, path):
    if subcommands := getattr(command, "commands", None):
        for name, each in subcommands.items():
            yield from commands(each, f"{path} {name}".strip())
    else:
        yield path, command


def page():
    return "\n".join(
        [
            "# Reference\n\n`make docs` writes this page from the source. What it lists [stays stable]"
            "(architecture.md#what-stays-stable). A class's members follow it, except those of its base class."
            "\n\n## Python\n",
            *sections(),
            f"## Training settings\n\n[`defaults.toml`](../{DEFAULTS}) lists and explains them all. "
            "A preset lays its own values over those.\n",
            table(
                "## Commands\n\n`alchemy COMMAND --help` explains each argument.",
                ("command", "does"),
                ((name, summary_of(each.help)) for name, each in commands(typer.main.get_command(app), "")),
            ),
        ]
    )


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
