import importlib
import re
import runpy
import tomllib

import pytest

from alchemy_agents.training.presets import DEFAULTS_FILE
from support import ROOT, samples_in

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_tables_are_current_links_resolve_and_samples_run(page, tmp_path, monkeypatch):
    text = page.read_text("utf-8")
    assert runpy.run_path(ROOT / "docs" / "generate.py")["with_tables"](text) == text, "run `make docs`"
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / (target or page.name)
        assert linked.exists()
        headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
    monkeypatch.chdir(tmp_path)
    names = {}
    for sample in samples_in(page):
        exec(compile(sample, str(page), "exec"), names)


@pytest.mark.parametrize("path", ["alchemy_env", "alchemy_env.duel_v0", "alchemy_env.opus_v0", "alchemy_agents"])
def test_every_exported_name_is_described_and_listed_as_stable_or_as_provisional(path):
    module, lists = importlib.import_module(path), tomllib.loads((ROOT / "docs" / "api.toml").read_text("utf-8"))
    listed = [name for each in lists.values() for name in each.get(path, ()) if "." not in name]
    assert sorted(listed) == sorted(module.__all__), "list it in docs/api.toml"
    assert [name for name in listed if not getattr(module, name).__doc__] == []


def test_every_setting_has_a_description():
    assert re.findall(r"^[^#\n]+$", DEFAULTS_FILE.read_text("utf-8"), re.MULTILINE) == []
