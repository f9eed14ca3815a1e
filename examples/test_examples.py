import re
import subprocess
import sys
from pathlib import Path

import pytest

from loopback import on_loopback_only


@pytest.mark.parametrize("game", ["duel", "opus"])
@pytest.mark.parametrize("library", ["sb3", "tianshou", "torchrl", "rllib"])
def test_example_trains_and_plays_legally(library, game, tmp_path):
    script = Path(__file__).with_name(f"with_{library}.py")
    command = [sys.executable, str(script), game, "--steps", "2000", "--games", "20"]
    if library == "rllib":
        command = on_loopback_only(command)
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr[-3000:]
    assert re.search(r"trained .* 20\n", done.stdout)
