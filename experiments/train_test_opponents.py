"""Train a test opponent of the benchmark for each config in games/GAME/weights/heldout that has no weights beside it.

The shipped ones are frozen, so this is for a new version of a task. It prints the fingerprints that the task must list.
"""

import shutil
import tempfile
from pathlib import Path

import alchemy_agents.games
from alchemy_agents import make_agent, train
from alchemy_agents.core.provenance import fingerprint
from alchemy_agents.networks.history import WEIGHTS_FILE
from alchemy_env import make_game
from alchemy_env.formats.files import read_toml

UNMEASURED = {"threads": 1, "keep_every": 0, "evaluation.opponents": [], "evaluation.curve_points": 0}

if __name__ == "__main__":
    for config in sorted(Path(alchemy_agents.games.__file__).parent.glob("*/weights/heldout/*.toml")):
        game, weights = config.parents[2].name, config.with_suffix(".safetensors")
        if not weights.exists():
            with tempfile.TemporaryDirectory() as folder:
                train(game, Path(folder, "run"), config, UNMEASURED)
                shutil.copy(Path(folder, "run", WEIGHTS_FILE), weights)
        played = make_game(game, **read_toml(config).get("options", {}))
        print(game, config.stem, fingerprint(make_agent(weights, played)), flush=True)
