"""An Opus agent against the whole panel of rivals:  python experiments/opus_panel.py AGENT [GAMES]"""

import sys

from alchemy_agents.studies.panel import opus_panel

if __name__ == "__main__":
    agent, *games = sys.argv[1:] or ["ppo"]
    panel = opus_panel(agent, int(games[0]) if games else 200, on_row=lambda row: print(row, file=sys.stderr))
    print(panel.round(3).to_string(index=False))
