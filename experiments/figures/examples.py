"""What the examples print. `make examples` installs the two environments that some of them need."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

from alchemy_agents import save_agent
from figures.common import Rows, figure, wins

ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENTS = {"tianshou": ".venv-examples", "torchrl": ".venv-examples", "rllib": ".venv-rllib"}
NUMBER = r"\s+(-?\d\S*)"


def printed(script: str, *flags: str, library: str = "") -> str:
    python = ROOT / ENVIRONMENTS[library] / "bin" / "python" if library in ENVIRONMENTS else sys.executable
    command = [str(python), str(ROOT / "examples" / script), *flags]
    if library == "rllib":
        command = runpy.run_path(str(ROOT / "tests" / "loopback.py"))["on_loopback_only"](command)
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def trainers(_folder: Path) -> Rows:
    for library in ("sb3", "rollouts", *ENVIRONMENTS):
        script = f"with_{library}.py"
        (rate,) = re.findall(r"(?:trained|play)" + 3 * NUMBER, printed(script, library=library))
        yield {"script": script, **figure("wins against random", *map(float, rate))}


def single_file(folder: Path) -> Rows:
    example, file = runpy.run_path(str(ROOT / "examples" / "ppo_duel.py")), folder / "weights.safetensors"
    save_agent(example["train"](example["Settings"]()), "duel", file)
    yield {"script": "ppo_duel.py"} | wins("against ppo-v0", "duel", file, "ppo-v0", 2000)[0]


def equal_time(_folder: Path) -> Rows:
    rows = re.findall(r"(\S+:\w+)" + 7 * NUMBER, printed("openspiel_mcts.py", "--games", "6"))
    for ours, bot in zip(rows[::2], rows[1::2], strict=True):
        paces = {"CPU ms a move": round(1000 * float(ours[-1])), "the bot's": round(1000 * float(bot[-1]))}
        yield {"agent": ours[0], "rival": bot[0], "games": ours[-2], **figure("wins", *map(float, ours[1:4])), **paces}


def exact(_folder: Path) -> Rows:
    for agent, value, *found in re.findall(r"(random|greedy|PPO run)" + 4 * NUMBER, printed("openspiel_cfr.py")):
        yield {"agent": agent, "exact": float(value), **figure("mean return", *map(float, found))}


TABLES = {
    "other-trainers": trainers,
    "duel-ppo-example": single_file,
    "openspiel-mcts": equal_time,
    "openspiel-exact": exact,
}
