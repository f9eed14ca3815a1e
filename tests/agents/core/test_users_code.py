"""Whatever a user's policy does ends in one line that names it."""

import sys
from pathlib import Path

import gymnasium
import pytest

from alchemy_agents import Agent, AgentError, evaluate, make_agent
from alchemy_agents.core.user_code import import_named
from alchemy_env import InputError
from support import alchemy, small_env


@pytest.mark.parametrize(
    ("source", "status", "said"),
    [
        ("def policy(decisions:", 2, "SyntaxError: '(' was never closed (FILE, line 1)"),
        ("\nimport not_installed", 2, "'not_installed' (FILE, line 2)"),
        ("raise SystemExit", 2, "sys.exit(None) (FILE, line 1)"),
        ("import json\njson.loads('{')", 2, "(FILE, line 2)"),
        ("polcy = 1", 2, "no attribute 'policy'"),
        ("import sys\ndef policy(d): sys.exit(0)", 1, "sys.exit(0) (FILE, line 2)"),
        ("def policy(d): raise ValueError('two\\nlines')", 1, "ValueError: two lines (FILE, line 1)"),
        ("def policy(d): return policy(d)", 1, "RecursionError"),
        ("def policy(d): pass", 1, "must have shape"),
        ("def policy(d): return [float('nan')] * len(d)", 1, "must be integers"),
        ("def policy(d): return [-2] * len(d)", 1, "played illegally"),
    ],
)
def test_a_command_says_one_line(source, status, said, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delitem(sys.modules, "faulty", raising=False)
    Path("faulty.py").write_text(source)
    assert alchemy("evaluate", "duel", "faulty:policy", "random", "--games", 2) == status
    (line,) = [line for line in capsys.readouterr().err.splitlines() if not line.startswith("Compiling")]
    assert "faulty:policy" in line
    assert said.replace("FILE", str(tmp_path / "faulty.py")) in line
    sys.modules.pop("faulty", None)


def test_importing_leaves_the_path_as_it_was(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("answers.py").write_text("class Held: answer = 42")
    before = list(sys.path)
    assert (import_named("answers:Held.answer", "policy"), sys.path) == (42, before)
    with pytest.raises(InputError, match="write answers:Held"):
        import_named("answers.py:Held", "policy")


def test_an_agent_class_that_returns_nonsense_is_named():
    class Mine(Agent):
        def choose(self, request):
            return "left"

    with pytest.raises(AgentError, match=r"'mine'.*must have shape"):
        evaluate("duel", [Mine("mine", small_env("duel").game, 0), "random"], 2)


def test_outside_a_match_too():
    def quits(_decisions):
        sys.exit(0)

    def cheats(decisions):
        return decisions.action_mask.argmin(axis=1)

    env = small_env("duel")
    with pytest.raises(AgentError, match=r"'quits'.*sys.exit"):
        make_agent(quits, env).act_legally(env)
    with pytest.raises(AgentError, match="'cheats' played illegally"):
        gymnasium.make("alchemy/Duel-v0", opponent=cheats, seat=1).reset(seed=0)
