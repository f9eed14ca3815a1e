"""Each tutorial's commands and code, in order and at a small size."""

import re
import shlex
import sys

import pytest

from support import ROOT, alchemy

SMALLER = {
    r"--steps \d+": "--steps 1024 --set ppo.games=32 --set evaluation.curve_points=1",
    r"--games \d+": "--games 8",
    r"--iterations \d+": "--iterations 1",
    r"^(alchemy (?:psro|tournament))": r"\1 --workers 0",
    r"^alchemy report": "alchemy report --quick",
    r"games=(?:300|1000)\b": "games=4",
    r"quick=True\)": "games=4, workers=0)",
    r'split="test"\)': 'split="test", games=4, workers=0)',
    r"\b1_000_000\b": "1",
    r"range\(3\)": "range(2)",
}


@pytest.mark.parametrize("page", sorted((ROOT / "docs").glob("tutorial-*.md")), ids=lambda page: page.stem)
def test_a_tutorial_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    names = {}
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        for usual, small in SMALLER.items():
            code = re.sub(usual, small, code, flags=re.MULTILINE)
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
        for line in code.splitlines() if language == "sh" else ():
            assert alchemy(*shlex.split(line)[1:]) == 0, line
    assert list(tmp_path.glob("runs/*/*"))
