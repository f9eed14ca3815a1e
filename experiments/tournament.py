"""Play a round robin and rate the agents. The same as `alchemy tournament`; see --help."""

import sys

from alchemy_agents.cli import main

if __name__ == "__main__":
    sys.exit(main(["tournament", *sys.argv[1:]]))
