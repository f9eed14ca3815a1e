"""Measure Duel's gap between seen and unseen card sets. The same as `alchemy generalize`; see --help."""

import sys

from alchemy_agents.cli import main

if __name__ == "__main__":
    sys.exit(main(["generalize", *sys.argv[1:]]))
