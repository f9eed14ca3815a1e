"""The run folders that a study is given."""

import os
from collections.abc import Sequence

from alchemy_agents.training.config import Config
from alchemy_agents.training.run_folder import CONFIG_FILE
from alchemy_agents.training.settings import load_config
from alchemy_env import InputError
from alchemy_env.formats.files import FilePath, read_toml, user_path


def run_configs(runs: Sequence[FilePath]) -> dict[str, Config]:
    """Each run's settings, by its folder. A sweep's folder stands for all its runs."""
    if isinstance(runs, str | os.PathLike) or not runs:
        raise InputError("give a list of one or more run folders")
    configs = {}
    for given in map(user_path, runs):
        swept = (
            sorted(file.parent for file in given.glob(f"*/{CONFIG_FILE}")) if (given / "sweep.json").exists() else []
        )
        for run in swept or [given]:
            if not (run / CONFIG_FILE).is_file():
                raise InputError(f"{run} is not a run folder: it has no {CONFIG_FILE}")
            configs[str(run)] = load_config(str(read_toml(run / CONFIG_FILE).get("game")), run / CONFIG_FILE)
    return configs
