"""Measure how fair a Duel card set is. The same as `alchemy balance`; see --help."""

import sys

from alchemy_agents.cli import main

if __name__ == "__main__":
    sys.exit(main(["balance", *sys.argv[1:]]))
