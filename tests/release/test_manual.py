"""Programs that follow the last release's manual keep working. `manual.json` has its samples and its reference."""

import importlib
import inspect
import json
import re
import sys
import tomllib
from itertools import takewhile

import pytest
import typer

from alchemy_agents.cli import app
from alchemy_agents.training.presets import DEFAULTS_FILE, general_settings
from alchemy_env.formats.files import read_toml
from support import ROOT, TESTS, alchemy

RELEASED = json.loads((TESTS / "data" / "manual.json").read_text())
STABLE = tomllib.loads((ROOT / "docs" / "api.toml").read_text("utf-8"))["stable"]
TODAY = "".join(page.read_text("utf-8") for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")))
# The samples that today's manual still has are run there.
CHANGED = [page for page, samples in RELEASED["samples"].items() if not all(each in TODAY for each in samples)]


@pytest.mark.parametrize("page", CHANGED)
def test_the_samples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delitem(sys.modules, "my_net", raising=False)
    names = {}
    for sample in RELEASED["samples"][page]:
        exec(compile(sample, page, "exec"), names)


def parameters(call):
    """Those that go by position, and all."""
    names = re.findall(r"(?:^|, )(\*{0,2}\w*)(?==|,|$)", re.sub(r"\(.*?\)", "()", call.partition("(")[2][:-1]))
    return [name for name in takewhile(lambda name: "*" not in name, names) if name], set(names) - {"*", ""}


def parameters_now(function):
    found = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    stars = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    in_order = [each.name for each in found if each.kind <= each.POSITIONAL_OR_KEYWORD]
    return in_order, {stars.get(each.kind, "") + each.name for each in found}


@pytest.mark.parametrize("path", RELEASED["names"])
def test_every_name_takes_its_arguments(path):
    module = importlib.import_module(path)
    for call in RELEASED["names"][path]:
        name, *member = call.partition("(")[0].split(".")
        assert ".".join([name, *member]) in STABLE[path]
        thing = getattr(module, name)
        if member:
            thing = getattr(thing, member[0])
        if "(" in call and not (name == "Kit" and member):  # those functions are the user's
            function = thing if inspect.isfunction(thing) or hasattr(thing, "_fields") else thing.__init__
            (in_order, every), (in_order_now, every_now) = parameters(call), parameters_now(function)
            assert in_order_now[: len(in_order)] == in_order, call
            assert every <= every_now, call


def commands(command, path):
    yield path, command
    for name, each in getattr(command, "commands", {}).items():
        yield from commands(each, f"{path} {name}")


def test_every_setting_and_flag_is_still_there():
    sections = {f"{name}.*" for name, each in read_toml(DEFAULTS_FILE).items() if isinstance(each, dict)}
    assert set(RELEASED["settings"]) <= general_settings().keys() | sections
    flags = {
        name: {flag for each in command.params for flag in each.opts + each.secondary_opts}
        for name, command in commands(typer.main.get_command(app), "alchemy")
    }
    for command, released in RELEASED["flags"].items():
        assert {each for each in released if each.startswith("-")} <= flags[command], command


@pytest.mark.parametrize("game", RELEASED["presets"])
def test_every_preset_is_still_there(game, tmp_path):
    for preset in RELEASED["presets"][game]:
        assert not alchemy("train", game, "--preset", preset, "--out", tmp_path / preset, "--dry-run"), preset
