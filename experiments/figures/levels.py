"""The levels that the app offers in Duel, each against the one below, and the first against greedy."""

from itertools import pairwise
from pathlib import Path

from alchemy_app.guides.duel import DuelGuide
from figures.common import Rows, wins

GAMES = 300


def levels(_folder: Path) -> Rows:
    for below, agent in pairwise(["greedy-v0", *DuelGuide.levels]):
        names = {"level": DuelGuide.levels[agent], "agent": agent, "the level below": below, "games": GAMES}
        yield names | wins("wins", "duel", agent, below, GAMES)[0]


TABLES = {"duel-levels": levels}
