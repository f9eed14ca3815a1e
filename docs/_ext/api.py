"""Writes autodoc's pages for the names in api.toml, and pages of the commands and the training settings."""

import importlib
import inspect
import pydoc
import re
import textwrap
import tomllib
from contextlib import suppress
from functools import cached_property, reduce
from operator import or_
from types import UnionType
from typing import get_args

import numpy as np
import typer
from sphinx.ext.autodoc.mock import mock

from alchemy_agents.cli import app as alchemy
from alchemy_agents.training.presets import DEFAULTS_FILE
from alchemy_env.jit.fields import Array
from pages import DOCS, GENERATED, toctree, write

NAMES = tomllib.loads((DOCS / "api.toml").read_text("utf-8"))
DATA = {"GAMES": "The classes of the registered games, by name and by id."}
MODULES = list(dict.fromkeys([*NAMES["stable"], *NAMES["provisional"]]))
STABLE = {f"{module}.{name}" for module, names in NAMES["stable"].items() for name in names}
_FIELD = re.compile(r"^    ([a-z]\w*)(?::| =).*?  # (?!type:|noqa)(.*)$", re.MULTILINE)


def names_in(module):
    """Without members, and without a function that is described in the module of the same name."""
    names = {name for lists in NAMES.values() for name in lists.get(module, ()) if "." not in name}
    return sorted((name for name in names if name not in NAMES["stable"].get(f"{module}.{name}", ())), key=str.lower)


def members_of(path, kind):
    """The stable ones, and any other that the class itself describes."""
    described = [
        name
        for name, value in vars(kind).items()
        if not name.startswith(("_", "model_"))
        and (inspect.isfunction(value) or isinstance(value, property | cached_property | classmethod | staticmethod))
        and value.__doc__
    ]
    stable = sorted(name.rpartition(".")[2] for name in STABLE if name.rpartition(".")[0] == path)
    return list(dict.fromkeys([*described, *stable]))


def entry(app, module, name):
    with mock(app.config.autodoc_mock_imports):
        thing, path = getattr(importlib.import_module(module), name), f"{module}.{name}"
    if inspect.isclass(thing):
        shorten_types(thing)
        listed = ", ".join(members := members_of(path, thing))
        options = f"   :members: {listed}\n   :undoc-members:\n" if members else ""
        return f".. autoclass:: {path}\n{options}"
    if inspect.ismodule(thing):
        return f"``{name}`` is the module :doc:`{thing.__name__} <{thing.__name__}>`.\n"
    return f".. autofunction:: {path}\n" if callable(thing) else f".. py:data:: {name}\n\n   {DATA[name]}\n"


def api_page(app, title, modules):
    parts = [f"{title}\n{'=' * len(title)}\n"]
    for module in filter(names_in, modules):
        if module != title:
            parts.append(f"{module}\n{'-' * len(module)}\n")
        parts += [f".. py:module:: {module}\n", *(entry(app, module, name) for name in names_in(module))]
    return "\n".join(parts)


def api_pages():
    """A page for each package, with its modules."""
    pages = {}
    for module in MODULES:
        pages.setdefault(".".join(module.split(".")[:2]), []).append(module)
    return {title: sorted(pages[title]) for title in sorted(pages, key=lambda title: ("agents" in title, title))}


def commands(command, path):
    if subcommands := getattr(command, "commands", None):
        for name, each in sorted(subcommands.items()):
            yield from commands(each, f"{path} {name}")
    else:
        yield path, command


def commands_page():
    parts = ["# Commands\n\nThis is what `alchemy COMMAND --help` prints.\n"]
    for path, command in commands(typer.main.get_command(alchemy), "alchemy"):
        text = command.get_help(command.context_class(command, info_name=path, terminal_width=88, max_content_width=88))
        parts.append(f"## {path}\n\n```text\n{text}\n```\n")
    return "\n".join(parts)


def settings_page():
    about = "These are the general defaults. A preset lays its own values over them."
    return f"# Training settings\n\n{about}\n\n```toml\n{DEFAULTS_FILE.read_text('utf-8')}```\n"


def generate(app):
    pages = {f"{title}.rst": api_page(app, title, modules) for title, modules in api_pages().items()}
    pages |= {"commands.md": commands_page(), "settings.md": settings_page()}
    for stale in (GENERATED / "api").glob("*"):
        if stale.name not in pages:
            stale.unlink()
    for name, text in pages.items():
        write(GENERATED / "api" / name, text)


def list_pages(_app, name, text):
    if name == "reference":
        names = [f"generated/api/{each}" for each in (*api_pages(), "commands", "settings")]
        text[0] += "\n## All pages\n" + toctree(names).replace(":hidden:", ":maxdepth: 1")


def as_rst(text):
    """Docstrings are plain text with `code`, so nothing else in them may count as markup."""
    pieces = text.split("`")
    plain = [re.sub(r"([^\w\s]|_)", r"\\\1", piece) for piece in pieces]
    return "".join(f"\\ ``{pieces[i]}``\\ " if i % 2 and pieces[i].strip() else plain[i] for i in range(len(pieces)))


def is_stable(path):
    """A method is also stable if it overrides one that is."""
    owner, _, member = path.rpartition(".")
    kind = pydoc.locate(owner) if path not in STABLE else None
    bases = kind.__mro__ if inspect.isclass(kind) else ()
    return path in STABLE or any(f"{owner.rpartition('.')[0]}.{base.__name__}.{member}" in STABLE for base in bases)


def describe(_app, what, name, thing, _options, lines):
    text = "" if what == "class" and lines and lines[0].startswith(f"{thing.__name__}(") else "\n".join(lines)
    blocks = [] if is_stable(name) else ["**Provisional.**"]
    for block in filter(str.strip, text.split("\n\n")):
        is_code = block.startswith((" ", ">>>"))
        blocks.append(f"::\n\n{textwrap.indent(block, '   ')}" if is_code else as_rst(" ".join(block.split())))
    if what == "class":  # a field is explained, with its shape, by the comment beside it
        with suppress(OSError, TypeError, ValueError):
            kinds = dict.fromkeys(inspect.signature(thing).parameters, "param")
            fields = _FIELD.findall(inspect.getsource(thing))
            blocks.append("\n".join(f":{kinds.get(key, 'ivar')} {key}: {as_rst(about)}" for key, about in fields))
    lines[:] = [*"\n\n".join(blocks).split("\n"), ""]


def readable(kind):
    """An annotation, with NumPy's long way to say "any array" cut short."""
    if kind == Array:
        return np.ndarray
    return reduce(or_, map(readable, get_args(kind))) if isinstance(kind, UnionType) else kind


def shorten_types(thing):
    for each in (inspect.unwrap(thing), thing.__init__, thing.__new__):
        annotations = getattr(each, "__annotations__", {})
        annotations.update({name: readable(kind) for name, kind in annotations.items()})


def setup(app):
    app.connect("autodoc-before-process-signature", lambda _app, function, _is_bound: shorten_types(function))
    app.connect("builder-inited", generate)
    app.connect("source-read", list_pages)
    app.connect("autodoc-process-docstring", describe)
