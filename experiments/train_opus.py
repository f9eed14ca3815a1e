"""Train a PPO agent for Opus. The same as `alchemy train opus`; see --help."""

import sys

from alchemy_agents.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", "opus", *sys.argv[1:]]))
