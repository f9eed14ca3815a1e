"""Train a PPO agent for Duel. The same as `alchemy train duel`; see --help."""

import sys

from alchemy_agents.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", "duel", *sys.argv[1:]]))
