import re
import runpy
from pathlib import Path

import pytest

from alchemy_agents.training.presets import DEFAULTS_FILE

ROOT = Path(__file__).parents[1]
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
    for sample in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(compile(sample, str(page), "exec"), names)


def test_the_reference_is_current():
    reference = runpy.run_path(ROOT / "docs" / "reference.py")
    assert reference["page"]() == reference["PAGE"].read_text("utf-8"), "run `make docs`"


def test_every_row_of_the_reference_has_a_description():
    assert re.findall(r"^\| `(.*?)`.*\|  \|$", (ROOT / "docs" / "reference.md").read_text("utf-8"), re.MULTILINE) == []


def test_every_setting_has_a_description():
    assert re.findall(r"^[^#\n]+$", DEFAULTS_FILE.read_text("utf-8"), re.MULTILINE) == []
