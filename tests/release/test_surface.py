"""Programs written against the release keep working. `surface.json` is the release's, and is never rewritten."""

import importlib
import inspect
import json

import pytest

from release.surface import FILE, command_flags, parameters

RELEASED = json.loads(FILE.read_text())


def assert_takes_the_same_calls(function, released):
    now = {name: rest for name, *rest in parameters(function)}
    by_position = [name for name, kind, *_ in released if kind.startswith("POSITIONAL")]
    assert list(now)[: len(by_position)] == by_position
    for name, kind, *default in released:
        assert now[name][0] in (kind, "POSITIONAL_OR_KEYWORD")
        assert not default or now.pop(name)[1:] == default
    known = {name for name, *_ in released}
    assert [
        name for name, (kind, *default) in now.items() if name not in known and not default and "VAR" not in kind
    ] == []


@pytest.mark.parametrize("path", RELEASED["modules"])
def test_every_module_imports_under_its_released_path(path):
    assert importlib.import_module(path).__name__.partition(".")[0] == path.partition(".")[0]


@pytest.mark.parametrize("entry", RELEASED["names"])
def test_every_name_takes_its_released_arguments(entry):
    (path, name), about = entry.split(":"), RELEASED["names"][entry]
    thing = getattr(importlib.import_module(path), name)
    # A pydantic model's signature changes when it is first used.
    if "parameters" in about and not hasattr(thing, "model_fields"):
        assert_takes_the_same_calls(thing, about["parameters"])
    # A stored model.zip only constructs this class; the manual never offered its members.
    members = {} if name == "LeanPolicy" else about.get("members", {})
    for member, released in members.items():
        found = inspect.getattr_static(thing, member)
        if released is not None:
            assert_takes_the_same_calls(found, released)


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_every_command_keeps_its_flags(command):
    assert set(RELEASED["flags"][command]) <= set(command_flags()[command])
