import os
import subprocess
import sys

import pytest

from alchemy_env.jit.compiled import kernel

CALLEE = """
from alchemy_env.jit.compiled import jitable
from game.limits import BONUS

@jitable
def score(points):
    return points * {factor} + BONUS
"""
CALLER = """
from alchemy_env.jit.compiled import kernel
{statement}

@kernel
def total(points):
    return {call}(points)

print(total(10), sum(total.stats.cache_hits.values()))
"""


@pytest.mark.parametrize(
    ("statement", "call"), [("from game.rules import score", "score"), ("import game.rules", "game.rules.score")]
)
def test_an_edit_inside_a_package_is_never_answered_from_the_cache(statement, call, tmp_path):
    (tmp_path / "game" / "rules").mkdir(parents=True)
    (tmp_path / "caller.py").write_text(CALLER.format(statement=statement, call=call))

    def run(factor, bonus):
        (tmp_path / "game" / "rules" / "__init__.py").write_text(CALLEE.format(factor=factor))
        (tmp_path / "game" / "limits.py").write_text(f"BONUS = {bonus}")
        variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.check_output([sys.executable, tmp_path / "caller.py"], env=variables, text=True).split()

    assert [run(2, 1), run(2, 1), run(3, 1), run(3, 2)] == [["21", "0"], ["21", "1"], ["31", "0"], ["32", "0"]]


def test_a_callee_that_cannot_be_followed_yet_is_refused():
    def early():
        return defined_later()  # noqa: F821

    with pytest.raises(NameError, match="defined_later"):
        kernel(early)
